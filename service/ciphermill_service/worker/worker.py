"""A worker: its lease, and the loops that keep its two children busy.

The main child runs jobs, one claim at a time. The spare takes short jobs while the main one has a
long job, and times baselines while both are idle, so that neither delays a short job.
"""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from ciphermill_core.backends.names import (
    AUTO_ORDER,
    BACKENDS,
    NOT_OFFERED,
    PROCESSORS,
    BackendName,
    BackendState,
)
from ciphermill_service.fleet import repository as fleet
from ciphermill_service.ids import new_id
from ciphermill_service.jobs import endings, tasks
from ciphermill_service.jobs.aftermath import follow_up
from ciphermill_service.ledger.database import LedgerUnavailableError
from ciphermill_service.queue.interface import ANY_PROCESSOR, Length, Ticket, lane_length, lane_name
from ciphermill_service.runtime import Runtime
from ciphermill_service.settings import StartupError
from ciphermill_service.worker.attempt import Attempt
from ciphermill_service.worker.child import Child, CrashError
from ciphermill_service.worker.timings import Timings, Wanted, host_name

log = logging.getLogger(__name__)

_TAKE_S = 0.25
_BACK_OFF_S = 0.25
_IDLE_S = 0.1


class Worker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._settings = settings = runtime.settings
        self._id, self._host = new_id("worker"), host_name()
        self._offered = settings.backends or list(BACKENDS)
        self._timings = Timings(runtime, self._host)
        eager = [name for name in self._offered if name in AUTO_ORDER]
        self._main = Child(runtime, self._offered, eager, settings.cache_bytes * 3 // 4)
        self._spare = Child(runtime, PROCESSORS, [], settings.cache_bytes // 4)
        self._claims: set[str] = set()
        self._served_at: dict[str, float] = {}
        self._published: dict[BackendName, BackendState] = {}
        self._long_job = asyncio.Event()
        self._idle_since = -math.inf
        self._measuring = False
        self._draining = False
        self._loops: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        try:
            await self._main.start()
        except CrashError as error:
            raise StartupError(f"the worker did not start: {error}") from error
        for name, state in self._main.states.items():
            level = logging.WARNING if name in PROCESSORS and state.reason else logging.INFO
            text = state.description if state.available else f"not available: {state.reason}"
            log.log(level, f"{name}: {text}", extra={"backend": name})
        await self._renew_lease()
        self._loops = [
            asyncio.create_task(self._repeat(step))
            for step in (self._serve_main, self._serve_spare, self._measure, self._keep_lease)
        ]
        log.info("worker ready", extra={"worker_id": self._id})

    async def drain(self, hurry: asyncio.Event) -> None:
        """Take no more jobs, and wait for those in hand for `drain_s` or until `hurry`."""
        self._draining = True
        deadline = time.monotonic() + self._settings.drain_s
        while self._claims and time.monotonic() < deadline and not hurry.is_set():
            await asyncio.sleep(0.02)

    async def close(self) -> None:
        """Stop at once, and put back what was running."""
        for loop in self._loops:
            loop.cancel()
        await asyncio.gather(*self._loops, return_exceptions=True)
        await self._main.close()
        await self._spare.close()
        with suppress(LedgerUnavailableError):  # then the lease runs out instead
            await self._release_strays("drain")
            await self._runtime.ledger.write(fleet.remove_worker, self._id)

    async def _repeat(self, step: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await step()
            except LedgerUnavailableError:
                await asyncio.sleep(_BACK_OFF_S)
            except Exception:
                log.exception("the worker met an error")
                await asyncio.sleep(4 * _BACK_OFF_S)

    async def _serve_main(self) -> None:
        await self._main.start()
        if self._main.states != self._published:
            await self._renew_lease()
        await self._serve(self._main, self._offered, ("short", "long"))

    async def _serve_spare(self) -> None:
        await self._long_job.wait()
        if self._measuring:
            self._spare.cancel()
        await self._spare.start()
        if self._long_job.is_set():
            offered = [name for name in self._offered if name in PROCESSORS]
            await self._serve(self._spare, offered, ("short",))

    async def _serve(
        self, child: Child, offered: Sequence[BackendName], lengths: Sequence[Length]
    ) -> None:
        working = [name for name in offered if child.states[name].available]
        # With no other worker to wait for, a job whose backend has gone is taken, to be failed.
        alone = self._runtime.embedded and child is self._main
        lanes = self._lanes(BACKENDS if alone else working, lengths)
        if self._draining or not lanes:
            await asyncio.sleep(_TAKE_S)
        elif ticket := await self._runtime.queue.take(lanes, _TAKE_S):
            # The long job may have ended meanwhile, and the main child has the board and the keys.
            if self._draining or (child is self._spare and not self._long_job.is_set()):
                await self._runtime.queue.offer([ticket])
            else:
                await self._redeem(ticket, child, offered)

    def _lanes(self, working: Sequence[BackendName], lengths: Sequence[Length]) -> list[str]:
        """The lane that was served longest ago comes first, so that none starves."""
        kinds: list[str] = [*working]
        kinds += ["auto"] if set(working) & set(AUTO_ORDER) else []
        kinds += [ANY_PROCESSOR] if set(working) & set(PROCESSORS) else []
        lanes = [lane_name(kind, length) for length in lengths for kind in kinds]
        now = time.monotonic()
        lanes = [lane for lane in lanes if self._served_at.get(lane, 0) <= now]
        return sorted(lanes, key=lambda lane: self._served_at.get(lane, 0))

    async def _redeem(self, ticket: Ticket, child: Child, offered: Sequence[BackendName]) -> None:
        runtime, claim_id = self._runtime, new_id("claim")
        self._claims.add(claim_id)
        try:
            claim, more = await runtime.ledger.write_unsynced(
                tasks.claim, ticket, claim_id, self._id, self._settings.memory_bytes
            )
            # Jobs that are too large for this worker are left to others for a while.
            self._served_at[ticket.lane] = time.monotonic() + _BACK_OFF_S * (more and not claim)
            if more:
                await runtime.queue.offer([ticket])
            if claim is not None:
                if lane_length(ticket.lane) == "long":
                    self._long_job.set()
                await Attempt(runtime, claim, child, offered, self._timings, self._host).run()
        except LedgerUnavailableError:
            raise
        except Exception as error:
            # It counts as a try, so that a job that breaks the worker's own code ends.
            log.exception("the worker met an error")
            cause = type(error).__name__
            changes = await runtime.ledger.write(
                endings.release_crashed, ticket.tenant, claim_id, cause
            )
            await follow_up(runtime, changes, backend="none", cause="crash")
        finally:
            self._claims.remove(claim_id)
            self._idle_since = time.monotonic()
            if child is self._main:
                self._long_job.clear()

    async def _measure(self) -> None:
        await asyncio.sleep(_IDLE_S)
        while not self._claims and time.monotonic() - self._idle_since >= _IDLE_S:
            if wanted := self._timings.next_wanted(PROCESSORS):
                await self._measure_on_spare(wanted)
            elif wanted := self._timings.next_wanted(["fpga"]):
                await self._timings.measure(wanted, self._main)  # only it may open the board
            else:
                return

    async def _measure_on_spare(self, wanted: Wanted) -> None:
        self._measuring = True
        try:
            await self._timings.measure(wanted, self._spare)
        finally:
            self._measuring = False

    async def _keep_lease(self) -> None:
        await self._renew_lease()
        await self._release_strays("lost-claim")
        await asyncio.sleep(self._settings.lease_s / 5)

    async def _renew_lease(self) -> None:
        states = self._main.states
        backends = {name: states.get(name, NOT_OFFERED) for name in BACKENDS}
        me = fleet.WorkerInfo(self._id, self._host, self._settings.memory_bytes, backends)
        await self._runtime.ledger.write_unsynced(fleet.renew_lease, me, self._settings.lease_s)
        self._published = states

    async def _release_strays(self, cause: str) -> None:
        """Put back what the ledger says this worker runs but it does not, as after a lost reply."""
        ledger = self._runtime.ledger
        for tenant, claim_id in await ledger.read(tasks.claims_of, self._id):
            if claim_id not in self._claims:
                changes = await ledger.write(endings.release, tenant, claim_id)
                await follow_up(self._runtime, changes, backend="none", cause=cause)
