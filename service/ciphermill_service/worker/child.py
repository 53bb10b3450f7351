"""The worker's end of a child process."""

import asyncio
import mmap
import os
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ciphermill_core.backends.names import BackendName, BackendState
from ciphermill_core.control import Control
from ciphermill_service.compute.messages import Order, Reply, Setup
from ciphermill_service.runtime import Runtime

# It leads a process group, so that Ctrl-C reaches only the worker. The working directory is kept
# off the module path, where a user's files would shadow modules.
_PROGRAM = (
    "import os, sys; os.setpgid(0, 0); sys.path[:] = filter(None, sys.path); "
    "from ciphermill_service.compute.process import main; main()"
)
_LINE_BYTES = 1 << 30
# How long cancelled work has to stop by itself.
_GRACE_S = 0.6


class CrashError(Exception):
    """The child died. The message says how."""


class Child:
    """Carries out one order at a time. The process starts when needed, and again after a crash."""

    def __init__(
        self,
        runtime: Runtime,
        backends: Sequence[BackendName],
        eager: Sequence[BackendName],
        cache_bytes: int,
    ) -> None:
        self.states: dict[BackendName, BackendState] = {}
        self._control_file = tempfile.TemporaryFile(dir=runtime.store.staging)  # noqa: SIM115
        self._control_file.write(bytes(4 * Control.WORDS))
        self._control_file.flush()
        descriptor = self._control_file.fileno()
        self.control = Control(np.frombuffer(mmap.mmap(descriptor, 0), np.uint32))
        self._setup = Setup(
            backends=list(backends),
            eager=list(eager),
            threads=runtime.settings.threads,
            cache_bytes=cache_bytes,
            store=runtime.store.config,
            control_fd=descriptor,
            log_level=runtime.settings.log_level,
        )
        self._process: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()
        self._busy = self._cancelled = False
        self._deadline: asyncio.TimerHandle | None = None

    async def start(self) -> None:
        async with self._turn:
            await self._start()

    async def carry_out(self, order: Order) -> Reply:
        async with self._turn:
            self.control.words[:] = 0
            self._busy, self._cancelled = True, False
            try:
                await self._start()
                return await self._exchange(order)
            except CrashError:
                if self._cancelled:
                    return Reply(outcome="cancelled")
                raise
            finally:
                self._busy = False
                if self._deadline is not None:
                    self._deadline.cancel()
                    self._deadline = None

    def cancel(self) -> None:
        """Stop the order in hand, by force if it does not stop soon."""
        if self._busy and not self._cancelled:
            self._cancelled = True
            self.control.cancel()
            self._deadline = asyncio.get_running_loop().call_later(_GRACE_S, self._kill)

    async def close(self) -> None:
        self._kill()
        if self._process is not None:
            await self._process.wait()
        self._control_file.close()

    async def _start(self) -> None:
        if self._process is not None and self._process.returncode is None:
            return
        self._process = await asyncio.create_subprocess_exec(
            sys.executable,
            "-c",
            _PROGRAM,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            limit=_LINE_BYTES,
            pass_fds=[self._setup.control_fd],
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
        )
        await self._exchange(self._setup)

    async def _exchange(self, message: Setup | Order) -> Reply:
        process = self._process
        assert process is not None
        assert process.stdin is not None
        assert process.stdout is not None
        line = b""
        with suppress(OSError, RuntimeError):  # uvloop raises RuntimeError for a closed pipe
            process.stdin.write(message.model_dump_json().encode() + b"\n")
            line = await process.stdout.readline()
        if not line.endswith(b"\n"):
            status = await process.wait()
            how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise CrashError(f"the process that computes ended with: {how}")
        reply = Reply.model_validate_json(line)
        self.states = reply.backends
        return reply

    def _kill(self) -> None:
        if self._process is not None and self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)  # a simulator's build goes with it
            with suppress(ProcessLookupError):
                self._process.kill()  # it may not have made its group yet
