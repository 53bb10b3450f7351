"""One stored run. Given `Options` and a temporary folder, it prints a `Report` after each case.

It leads a process group, and the folder is its own. When its input closes, the API has gone, and
it removes both.
"""

import os
import shutil
import signal
import sys
import threading
from pathlib import Path

from ciphermill_bench import runner
from ciphermill_bench.options import Options

# Tenants' jobs come first. On an idle host this changes no figure.
_NICENESS = 10


def _follow_parent(scratch: Path) -> None:
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)


def main(options: Options, scratch: Path) -> None:
    os.nice(_NICENESS)
    threading.Thread(target=_follow_parent, args=[scratch], daemon=True).start()
    # Whatever a library prints goes to the log, and not among the reports.
    with os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8") as reports:
        os.dup2(2, 1)
        chosen = runner.choose(options)
        runner.run(chosen, options, lambda report: print(report.model_dump_json(), file=reports))


if __name__ == "__main__":
    main(Options.model_validate_json(sys.argv[1]), Path(sys.argv[2]))
