"""The placer's and the router's inner loops are C++ programs, compiled on their first use."""

import subprocess
from pathlib import Path
from typing import TextIO

from ciphermill_core.errors import UnavailableError
from ciphermill_overlay import tools

_HERE = Path(__file__).parent


def sources(package: Path) -> list[str]:
    """All the code that decides what the placer or the router in this folder does."""
    shared = (_HERE / name for name in ("connection.h", "delays.py", "netlist.py"))
    own = (path for path in sorted(package.iterdir()) if path.is_file())
    return [path.read_text("utf-8") for path in (*shared, *own)]


def run(source: Path, problem: str, log: TextIO | None, failure: str, *arguments: Path) -> str:
    """What the program prints, given `problem` to read. Its progress goes to `log`."""

    def make(_: Path, target: Path) -> None:
        need = "the open flow needs a C++17 compiler"
        tools.run("c++", "-std=c++17", "-O2", f"-I{_HERE}", source, "-o", target, need=need)

    texts = (path.read_text("utf-8") for path in (source, *sorted(_HERE.glob("**/*.h"))))
    command = [tools.cached(source.stem, texts, make), *arguments]
    done = subprocess.run(
        command, input=problem, stdout=subprocess.PIPE, stderr=log, text=True, check=False
    )
    if done.returncode:
        raise UnavailableError(f"{failure}: see {log.name}" if log else failure)
    return done.stdout
