"""A worker: its lease, and the loops that keep its children busy.

The main child runs jobs, one claim at a time. While it is busy, spare children take the short jobs
that would otherwise wait for it: other tenants', or anyone's once its job is long. A tenant has at
most one spare, and a job that turns out long there moves to the long lane. The first spare also
times baselines while all are idle.
"""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

from ciphermill_core.backends.names import (
    AUTO_ORDER,
    BACKENDS,
    NOT_OFFERED,
    PROCESSORS,
    BackendName,
    BackendState,
)
from ciphermill_service.fleet import repository as fleet
from ciphermill_service.fleet.service import Fleet
from ciphermill_service.ids import new_id
from ciphermill_service.jobs import endings, tasks
from ciphermill_service.jobs.aftermath import follow_up
from ciphermill_service.jobs.tasks import Claim
from ciphermill_service.jobs.work import SHORT_S
from ciphermill_service.ledger.database import LedgerUnavailableError
from ciphermill_service.queue.interface import ANY_PROCESSOR, Length, Ticket, lane_length, lane_name
from ciphermill_service.runtime import Runtime
from ciphermill_service.settings import StartupError
from ciphermill_service.worker.attempt import Attempt, Conclusion, Site
from ciphermill_service.worker.calls import run_call
from ciphermill_service.worker.child import Child, CrashError
from ciphermill_service.worker.timings import Timings, host_kind

log = logging.getLogger(__name__)

_SPARES = 2
# A short job counts as long after this time on the main child, or this processor time on a spare.
_OVERDUE_S = 2 * SHORT_S
_SPARE_CPU_S = 2
# The most that a turn is charged in advance, which keeps other workers from all serving its tenant.
_ADVANCE_S = 1.0
_TAKE_S = 0.25
_BACK_OFF_S = 0.25
_IDLE_S = 0.1


class _Turn(NamedTuple):
    """What a child is doing."""

    ticket: Ticket
    since: float

    @property
    def is_long(self) -> bool:
        return lane_length(self.ticket.lane) == "long" or time.monotonic() - self.since > _OVERDUE_S


class Worker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._settings = settings = runtime.settings
        self._id = new_id("worker")
        self._offered = settings.backends or list(BACKENDS)
        self._processors = [name for name in self._offered if name in PROCESSORS]
        eager = [name for name in self._offered if name in AUTO_ORDER]
        self._main = Child(runtime, self._offered, eager, settings.cache_bytes * 3 // 4)
        self._spares = [
            Child(runtime, PROCESSORS, [], settings.cache_bytes // (4 * _SPARES), _SPARE_CPU_S)
            for _ in range(_SPARES)
        ]
        self._turns: dict[Child, _Turn] = {}
        self._claims: set[str] = set()
        self._served_at: dict[str, float] = {}
        self._too_large: dict[Ticket, float] = {}  # each with when to look at it again
        self._published: dict[BackendName, BackendState] = {}
        self._main_busy = asyncio.Event()
        self._spare_freed = asyncio.Event()
        self._idle_since = -math.inf
        self._draining = False
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        try:
            await self._main.start()
        except CrashError as error:
            raise StartupError(f"the worker did not start: {error}") from error
        for name, state in self._main.states.items():
            level = logging.WARNING if name in PROCESSORS and state.reason else logging.INFO
            text = state.description if state.available else f"not available: {state.reason}"
            log.log(level, f"{name}: {text}", extra={"backend": name})
        runtime, host = (
            self._runtime,
            host_kind(self._main.states.get("fpga", NOT_OFFERED).description),
        )
        self._site = Site(runtime, Fleet(runtime.ledger), Timings(runtime, host), host)
        await self._renew_lease()
        for step in (self._serve_main, self._serve_spares, self._measure, self._keep_lease):
            self._spawn(self._repeat(step))
        log.info("worker ready", extra={"worker_id": self._id})

    async def drain(self, hurry: asyncio.Event) -> None:
        """Take no more jobs, and wait for those in hand for `drain_s` or until `hurry`."""
        self._draining = True
        deadline = time.monotonic() + self._settings.drain_s
        while (self._claims or self._turns) and time.monotonic() < deadline and not hurry.is_set():
            await asyncio.sleep(0.02)

    async def close(self) -> None:
        """Stop at once, and put back what was running."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for child in (self._main, *self._spares):
            await child.close()
        with suppress(LedgerUnavailableError):  # then the lease runs out instead
            await self._release_strays("drain")
            await self._runtime.ledger.write(fleet.remove_worker, self._id)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _repeat(self, step: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await step()
            except LedgerUnavailableError:
                await asyncio.sleep(_BACK_OFF_S)
            except CrashError as error:  # of a child that was starting
                log.error(str(error))
                await asyncio.sleep(4 * _BACK_OFF_S)
            except Exception:
                log.exception("the worker met an error")
                await asyncio.sleep(4 * _BACK_OFF_S)

    async def _serve_main(self) -> None:
        main = self._main
        if not main.started:
            self._main_busy.set()  # the spares stand in
            await main.start()
        if main.states != self._published:
            await self._renew_lease()
        self._main_busy.clear()
        # With no other worker to wait for, a job whose backend has gone is taken, to be failed.
        working = BACKENDS if self._runtime.embedded else self._working(main, self._offered)
        if ticket := await self._take(working, ("short", "long"), []):
            self._begin_turn(main, ticket)
            self._main_busy.set()
            await self._redeem(ticket, main, self._offered)

    async def _serve_spares(self) -> None:
        await self._main_busy.wait()
        free = [spare for spare in self._spares if spare not in self._turns]
        if not free:
            self._spare_freed.clear()
            await self._spare_freed.wait()
            return
        spare = next((each for each in free if each.started), free[0])
        turn = self._turns.get(self._main)
        # A start takes a second, so the first spare does not wait until a job needs it.
        if spare is self._spares[0] and turn and (turn.is_long or not spare.started):
            await self._make_ready(spare)
        working = self._working(spare if spare.started else self._main, self._processors)
        ticket = await self._take(working, ("short",), self._kept_from_spares())
        if ticket is None:
            return
        # The main child may be free by now, and it has the board and the keys.
        wanted = self._main_busy.is_set() and ticket.tenant not in self._kept_from_spares()
        if wanted and spare.started and not spare.busy:
            self._begin_turn(spare, ticket)
            self._spawn(self._redeem(ticket, spare, self._processors))
        else:
            await self._runtime.queue.offer([ticket])
            if wanted:
                await self._make_ready(spare)
            await asyncio.sleep(0)

    async def _make_ready(self, spare: Child) -> None:
        spare.cancel()  # a measurement, if any
        await spare.start()

    def _kept_from_spares(self) -> list[str]:
        """The tenants whose short jobs already have a child."""
        return [
            turn.ticket.tenant
            for child, turn in self._turns.items()
            if not (child is self._main and turn.is_long)
        ]

    def _working(self, child: Child, offered: Sequence[BackendName]) -> tuple[BackendName, ...]:
        return tuple(name for name in offered if child.states[name].available)

    async def _take(
        self, working: tuple[BackendName, ...], lengths: tuple[Length, ...], but: Sequence[str]
    ) -> Ticket | None:
        """The next ticket for these backends, of any tenant `but` those."""
        # The lane that was served longest ago comes first, so that none starves.
        lanes = sorted(_lanes(working, lengths), key=lambda lane: self._served_at.get(lane, 0))
        if self._draining or not lanes:
            await asyncio.sleep(_TAKE_S)
            return None
        now = time.monotonic()
        self._too_large = {key: at for key, at in self._too_large.items() if at > now}
        passing = [*self._too_large, *(Ticket(lane, tenant) for lane in lanes for tenant in but)]
        ticket = await self._runtime.queue.take(lanes, _TAKE_S, passing)
        if ticket and self._draining:
            await self._runtime.queue.offer([ticket])
            return None
        return ticket

    def _begin_turn(self, child: Child, ticket: Ticket) -> None:
        now = self._served_at[ticket.lane] = time.monotonic()
        self._turns[child] = _Turn(ticket, now)
        self._runtime.queue.interrupt()

    async def _redeem(self, ticket: Ticket, child: Child, offered: Sequence[BackendName]) -> None:
        """Give the child to the ticket's tenant for one claim or call, and charge it the time."""
        queue, claim_id, advance = self._runtime.queue, new_id("claim"), 0.0
        conclusion: Conclusion | None = None
        self._claims.add(claim_id)
        try:
            if call := queue.calls.take(ticket):
                await queue.offer([ticket])  # for the jobs that may wait behind it too
                await run_call(self._site, call, child, offered)
            elif claim := await self._claim(ticket, claim_id):
                advance = min(claim.estimate_s, _ADVANCE_S)
                await queue.charge(ticket, advance)
                conclusion = await Attempt(self._site, claim, child, offered).run()
            else:
                await asyncio.sleep(0)
        except LedgerUnavailableError:
            await asyncio.sleep(_BACK_OFF_S)
        except Exception as error:
            conclusion = partial(self._count_as_crash, ticket, claim_id, error)
        finally:
            turn, self._idle_since = self._turns.pop(child), time.monotonic()
            if conclusion is None:
                self._claims.remove(claim_id)
            else:  # the child takes its next job meanwhile
                self._spawn(self._conclude(ticket, claim_id, conclusion))
            if child is not self._main:
                self._spare_freed.set()
                queue.interrupt()
        await queue.charge(ticket, self._idle_since - turn.since - advance)

    async def _claim(self, ticket: Ticket, claim_id: str) -> Claim | None:
        ledger, claim = self._runtime.ledger, None
        choice = await ledger.read_inline(1, tasks.choose, ticket, self._settings.memory_bytes)
        if choice.job_ids:
            take = partial(tasks.claim, choice=choice, claim_id=claim_id, worker=self._id)
            claim = await ledger.write_inline(choice.ledger_rows, take, synced=False)
        elif choice.more:  # they are left to other workers for a while
            self._too_large[ticket] = time.monotonic() + _BACK_OFF_S
        if choice.more or ticket in self._runtime.queue.calls:
            await self._runtime.queue.offer([ticket])
        return claim

    async def _conclude(self, ticket: Ticket, claim_id: str, conclusion: Conclusion) -> None:
        try:
            await conclusion()
        except LedgerUnavailableError:
            pass  # `_release_strays` puts the jobs back
        except Exception as error:
            with suppress(LedgerUnavailableError):
                await self._count_as_crash(ticket, claim_id, error)
        finally:
            self._claims.remove(claim_id)

    async def _count_as_crash(self, ticket: Ticket, claim_id: str, error: Exception) -> None:
        """It counts as a try, so that a job that breaks the worker's own code ends."""
        log.error("the worker met an error", exc_info=error)
        runtime, cause = self._runtime, type(error).__name__
        changes = await runtime.ledger.write(
            endings.release_crashed, ticket.tenant, claim_id, cause
        )
        await follow_up(runtime, changes, backend="none", cause="crash")

    async def _measure(self) -> None:
        await asyncio.sleep(_IDLE_S)
        timings = self._site.timings
        while not self._turns and time.monotonic() - self._idle_since >= _IDLE_S:
            if wanted := timings.next_wanted(PROCESSORS):
                await timings.measure(wanted, self._spares[0])
            elif wanted := timings.next_wanted(["fpga"]):
                await timings.measure(wanted, self._main)  # only it may open the board
            else:
                return

    async def _keep_lease(self) -> None:
        await self._renew_lease()
        await self._release_strays("lost-claim")
        await asyncio.sleep(self._settings.lease_s / 5)

    async def _renew_lease(self) -> None:
        states = self._main.states
        backends = {name: states.get(name, NOT_OFFERED) for name in BACKENDS}
        me = fleet.WorkerInfo(self._id, self._site.host, self._settings.memory_bytes, backends)
        await self._runtime.ledger.write_unsynced(fleet.renew_lease, me, self._settings.lease_s)
        self._published = states

    async def _release_strays(self, cause: str) -> None:
        """Put back what the ledger says this worker runs but it does not, as after a lost reply."""
        ledger = self._runtime.ledger
        for tenant, claim_id in await ledger.read(tasks.claims_of, self._id):
            if claim_id not in self._claims:
                changes = await ledger.write(endings.release, tenant, claim_id)
                await follow_up(self._runtime, changes, backend="none", cause=cause)


@cache
def _lanes(working: tuple[BackendName, ...], lengths: tuple[Length, ...]) -> list[str]:
    kinds: list[str] = [*working]
    kinds += ["auto"] if set(working) & set(AUTO_ORDER) else []
    kinds += [ANY_PROCESSOR] if set(working) & set(PROCESSORS) else []
    return [lane_name(kind, length) for length in lengths for kind in kinds]
