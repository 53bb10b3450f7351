"""Starts a run in a child process, and copies its progress into the ledger."""

import asyncio
import logging
import os
import signal
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from ciphermill_bench import runner
from ciphermill_bench.environment import isolated_environment
from ciphermill_bench.options import Options
from ciphermill_bench.report import Report
from ciphermill_core.errors import BadInputError
from ciphermill_service.benchmarks import repository
from ciphermill_service.ids import new_id
from ciphermill_service.ledger.database import Ledger, LedgerUnavailableError
from ciphermill_service.problems import ProblemError, refusal

log = logging.getLogger(__name__)

_VOUCH_S = 0.5
_MOST_S = 3600
_MOST_REPORT_BYTES = 16 << 20

# The event loop holds tasks only weakly.
_supervisors: set[asyncio.Task[None]] = set()


class _RunError(Exception):
    """The run cannot go on. The message is for its `error`."""


async def start(ledger: Ledger, options: Options) -> str:
    try:
        chosen = await asyncio.to_thread(runner.choose, options)
    except BadInputError as error:
        raise refusal(error) from error
    run_id = new_id("run")
    if not await ledger.write(repository.start, run_id, options, len(chosen)):
        detail = "another benchmark is running: wait for it, or cancel it"
        raise ProblemError(409, "benchmark-running", detail, retry_after=10)
    task = asyncio.create_task(_supervise(ledger, run_id, options))
    _supervisors.add(task)
    task.add_done_callback(_supervisors.discard)
    return run_id


async def _supervise(ledger: Ledger, run_id: str, options: Options) -> None:
    """If the ledger is down at the end, the run is found abandoned once it is back."""
    with suppress(LedgerUnavailableError):
        try:
            async with _child(options) as process:
                await _follow(ledger, run_id, process)
        except (_RunError, OSError) as error:
            log.warning("a benchmark failed", extra={"run_id": run_id, "error": str(error)})
            await ledger.write(repository.end, run_id, "failed", str(error))
        else:
            await ledger.write(repository.end, run_id, "succeeded")


@asynccontextmanager
async def _child(options: Options) -> AsyncIterator[asyncio.subprocess.Process]:
    with tempfile.TemporaryDirectory("-ciphermill", ignore_cleanup_errors=True) as scratch:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "ciphermill_bench.child"),
            *(options.model_dump_json(), scratch),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            cwd=scratch,
            env=isolated_environment() | {"TMPDIR": scratch},
            start_new_session=True,
            limit=_MOST_REPORT_BYTES,
        )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()


async def _follow(ledger: Ledger, run_id: str, process: asyncio.subprocess.Process) -> None:
    """Returns when the run is complete, cancelled or deleted."""
    assert process.stdout
    deadline, failed = time.monotonic() + _MOST_S, []
    while time.monotonic() < deadline:
        report = None
        with suppress(asyncio.TimeoutError):
            line = await asyncio.wait_for(process.stdout.readline(), _VOUCH_S)
            if not line.endswith(b"\n"):
                break
            report = Report.model_validate_json(line)
            failed = [f"{case.title}: {case.error}" for case in report.cases if case.error]
        if not await ledger.write(repository.vouch, run_id, report):
            return
    else:
        raise _RunError(f"it passed the limit of {_MOST_S:,} seconds")
    if status := await process.wait():
        raise _RunError(f"its process exited with status {status}")
    if failed:
        raise _RunError(failed[0])
