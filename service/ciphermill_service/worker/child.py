"""The worker's end of a child process."""

import asyncio
import math
import mmap
import os
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import psutil

from ciphermill_core.backends.names import BackendName, BackendState
from ciphermill_core.control import Control
from ciphermill_service.compute import exchange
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
_LOOK_S = 0.25
# A child is frozen once so many looks in a row find no heartbeat and no processor time used.
_FROZEN_LOOKS = 16


class CrashError(Exception):
    """The child died. The message says how."""


class OverrunError(Exception):
    """The order was stopped, for using more processor time than its child allows."""


class Child:
    """Carries out one order at a time. The process starts when needed, and again after a crash.

    One that freezes is killed. With `most_cpu_s`, so much processor time stops a job.
    """

    def __init__(
        self,
        runtime: Runtime,
        backends: Sequence[BackendName],
        eager: Sequence[BackendName],
        cache_bytes: int,
        most_cpu_s: float = math.inf,
    ) -> None:
        self.states: dict[BackendName, BackendState] = {}
        self._control_file = tempfile.TemporaryFile(dir=runtime.store.staging)  # noqa: SIM115
        self._control_file.write(bytes(4 * (Control.WORDS + 1)))
        self._control_file.flush()
        descriptor = self._control_file.fileno()
        words = np.frombuffer(mmap.mmap(descriptor, 0), np.uint32)
        self.control, self._heartbeats = Control(words[: Control.WORDS]), words[Control.WORDS :]
        self._exchange_file = exchange.new_file(runtime.settings.max_compute_bytes)
        self.exchange = exchange.Exchange(self._exchange_file.fileno())
        self._setup = Setup(
            backends=list(backends),
            eager=list(eager),
            threads=runtime.settings.threads,
            cache_bytes=cache_bytes,
            store=runtime.store.config,
            control_fd=descriptor,
            exchange_fd=self._exchange_file.fileno(),
            log_level=runtime.settings.log_level,
        )
        self._process: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()
        self.busy = self._cancelled = self._frozen = False
        self._most_cpu_s = most_cpu_s
        self._cpu_s: float | None = None  # used by the job in hand, from the first look at it
        self._limited = False
        self._watchdog: asyncio.Task[None] | None = None
        self._deadline: asyncio.TimerHandle | None = None

    @property
    def started(self) -> bool:
        return bool(self.states) and self._process is not None and self._process.returncode is None

    async def start(self) -> None:
        async with self._turn:
            await self._start()

    async def carry_out(self, order: Order) -> Reply:
        async with self._turn:
            self.control.words[:] = 0
            self.busy, self._cancelled = True, False
            try:
                await self._start()
                self._limited, self._cpu_s = order.unit is None, None
                reply = await self._ask(order)
            except CrashError:
                if not self._cancelled:
                    raise
                reply = Reply(outcome="cancelled")
            finally:
                overran = self._limited and (self._cpu_s or 0) > self._most_cpu_s
                self.busy = self._limited = False
                if self._deadline is not None:
                    self._deadline.cancel()
                    self._deadline = None
            if overran and reply.outcome == "cancelled":
                raise OverrunError
            return reply

    def cancel(self) -> None:
        """Stop the order in hand, by force if it does not stop soon."""
        if self.busy and not self._cancelled:
            self._cancelled = True
            self.control.cancel()
            self._deadline = asyncio.get_running_loop().call_later(_GRACE_S, self._kill)

    async def close(self) -> None:
        self._kill()
        if self._process is not None:
            await self._process.wait()
        if self._watchdog is not None:
            self._watchdog.cancel()
        self._control_file.close()
        self._exchange_file.close()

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
            pass_fds=[self._setup.control_fd, self._exchange_file.fileno()],
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
        )
        if self._watchdog is not None:
            self._watchdog.cancel()
        self._frozen, self._watchdog = False, asyncio.create_task(self._watch(self._process.pid))
        await self._ask(self._setup)

    async def _watch(self, pid: int) -> None:
        """Arithmetic can hold up the heartbeat and waiting uses no time, but frozen is neither.

        It counts looks rather than seconds, so a machine that was suspended kills nothing.
        """
        with suppress(psutil.Error):
            process, beats, used, still = psutil.Process(pid), 0, 0.0, 0
            # An idle one goes sooner, so that a job does not spend its tries on one after another.
            while still < (_FROZEN_LOOKS if self._turn.locked() else _FROZEN_LOOKS // 2):
                await asyncio.sleep(_LOOK_S)
                earlier = beats, used
                beats, used = int(self._heartbeats[0]), sum(process.cpu_times()[:2])
                idle = (beats, used) == earlier and process.status() != psutil.STATUS_RUNNING
                still = still + 1 if idle else 0
                if self._limited:
                    self._cpu_s = 0 if self._cpu_s is None else self._cpu_s + used - earlier[1]
                    if self._cpu_s > self._most_cpu_s:
                        self.cancel()
            self._frozen = True
            self._kill()

    async def _ask(self, message: Setup | Order) -> Reply:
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
            end = "froze, and was killed" if self._frozen else f"ended with: {how}"
            raise CrashError(f"the process that computes {end}")
        reply = Reply.model_validate_json(line)
        self.states = reply.backends or self.states
        return reply

    def _kill(self) -> None:
        if self._process is not None and self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)  # a simulator's build goes with it
            with suppress(ProcessLookupError):
                self._process.kill()  # it may not have made its group yet
