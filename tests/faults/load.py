"""Times one tenant's small job while another strains the service: `python -m tests.faults.load`."""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import psutil
from rich.console import Console
from rich.table import Table

from tests.faults import probe
from tests.faults.disk import small_disk
from tests.faults.neighbour import Neighbour
from tests.service.work import Fv
from tests.support.service import Service

#: The most that the 95th percentile may be, as a multiple of the median on the idle service.
TARGET = 5
_API_KEY = "the-light-tenants-key"
_IDLE_S = 2

CASES = {
    "batches": Neighbour.abandon_batches,
    "circuit": Neighbour.submit_long_circuit,
    "upload": Neighbour.upload_many,
    "delete": Neighbour.delete_many,
    "jobs": Neighbour.post_many_jobs,
    "constants": Neighbour.add_many_constants,
    "quota": Neighbour.upload_past_quota,
    "disk": Neighbour.fill_the_disk,
    "terms": Neighbour.sum_terms_last,
    "frozen": None,  # no tenant can do this, and every job waits until the freeze is noticed
}


@contextmanager
def probing(service, request):
    """The times of the jobs that fell due within the block. One that failed took for ever."""
    arguments = json.dumps([httpx.URL(service.url).port, _API_KEY, request])
    command = [sys.executable, probe.__file__, arguments]
    times = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        yield times
        times += (each or math.inf for each in json.loads(process.communicate()[0]))


@contextmanager
def service_for(case):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="build"))).resolve()
        settings = {"api_key": _API_KEY, "backends": "native,gmpy2"}
        if case == "quota":  # the least that holds the light tenant's outputs until they expire
            settings["max_storage_bytes"] = 16 << 20
        if case == "disk":
            (folder / "disk").mkdir()
            disk = stack.enter_context(small_disk(folder / "disk", 48))
            settings |= {"store_url": disk.as_uri(), "min_free_bytes": 0}
        yield stack.enter_context(Service(folder, **settings))


def freeze(service, seconds):
    children = service.api.children()
    for child in children:
        child.suspend()
    time.sleep(seconds)
    return children


def measure(case, seconds):
    """The light tenant's times on the idle service and under the case, and the case's length."""
    with service_for(case) as service:
        neighbour = Neighbour(service, seconds)
        light = Fv(service.http)
        light.check(service.run(light.request()))
        if case == "delete":
            neighbour.upload_many()
        request = light.request(expires_in=1)
        with probing(service, request) as idle:
            time.sleep(_IDLE_S)
        frozen = []
        try:
            with probing(service, request) as loaded:
                start = time.monotonic()
                if act := CASES[case]:
                    act(neighbour)
                    # A short act is repeated, so that there are enough jobs for a percentile.
                    while case != "delete" and time.monotonic() - start < seconds:
                        act(neighbour)
                else:
                    frozen = freeze(service, seconds)
                took = time.monotonic() - start
        finally:
            for child in frozen:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
    return idle, loaded, took


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.load")
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; all by default")
    parser.add_argument("--seconds", type=float, default=10, help="the least time for a case")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case named {unknown.pop()}")
    Path("build").mkdir(exist_ok=True)
    names = ("case", "s", "jobs", "idle p50", "p50", "p95", "most", "p95 / idle", "")
    table = Table(*names, title=f"Milliseconds, on {os.cpu_count()} cores", box=None)
    for column in table.columns[1:]:
        column.justify = "right"
    missed = False
    for case in options.cases or CASES:
        idle, loaded, took = measure(case, options.seconds)
        times = [np.median(idle), *np.percentile(loaded, [50, 95, 100], method="higher")]
        ratio = times[2] / times[0]
        met = math.isfinite(times[3]) and (ratio <= TARGET or CASES[case] is None)
        missed |= not met
        shown = (f"{1000 * each:,.1f}" for each in times)
        verdict = "MISSED" if not met else "met" if CASES[case] else "recovered"
        row = (case, f"{took:.0f}", f"{len(loaded)}", *shown, f"{ratio:.1f}", verdict)
        print(*row, file=sys.stderr)
        table.add_row(*row)
    Console(width=100).print(table)
    sys.exit(missed)


if __name__ == "__main__":
    main()
