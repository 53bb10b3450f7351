"""One try at a claim's jobs, from the choice of backend to the record of what came of it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Connection

from ciphermill_core.backends.names import (
    AUTO_ORDER,
    BACKENDS,
    PROCESSORS,
    BackendName,
    BackendState,
    Fallback,
)
from ciphermill_core.limits import MIB
from ciphermill_service.compute.messages import Member, Order, Reply, Result
from ciphermill_service.fleet.service import Fleet, offering
from ciphermill_service.jobs import endings, parts, planning, tasks
from ciphermill_service.jobs.aftermath import follow_up
from ciphermill_service.jobs.endings import Changes
from ciphermill_service.jobs.planning import Verdict
from ciphermill_service.jobs.tasks import Claim
from ciphermill_service.jobs.work import Terms
from ciphermill_service.ledger.database import LedgerUnavailableError
from ciphermill_service.objects.service import erase
from ciphermill_service.problems import Problem, ProblemError
from ciphermill_service.queue.interface import ANY_PROCESSOR, lane_backend, lane_length, lane_name
from ciphermill_service.runtime import Runtime
from ciphermill_service.store.interface import StoreError
from ciphermill_service.worker import results
from ciphermill_service.worker.child import Child, CrashError, OverrunError
from ciphermill_service.worker.timings import Timings

log = logging.getLogger(__name__)

_WATCH_S = 0.25
_RAREST_S = 5
_RETRY_S = 0.25
# While the store is down or full, a job waits twice as long each time up to this, for an hour.
_LONGEST_POSTPONEMENT_S = 15
_MOST_POSTPONEMENTS = 240
# A disk with this much room is not full: it is the job that does not fit.
_SOME_ROOM_BYTES = 4 * MIB
# Between two lots of jobs whose circuit was planned before, which is all the event loop's work.
_PLANNED_PAUSE_S = 0.005

#: What is left of an attempt once its child is free for other work.
Conclusion = Callable[[], Awaitable[object]]


class Site(NamedTuple):
    """What all of a worker's attempts share. `host` is the kind that its times are kept under."""

    runtime: Runtime
    fleet: Fleet
    timings: Timings
    host: str


class _StoppedError(Exception):
    """The attempt goes no further than this."""

    def __init__(self, conclusion: Conclusion) -> None:
        self.conclusion = conclusion


class Attempt:
    def __init__(
        self, site: Site, claim: Claim, child: Child, offered: Sequence[BackendName]
    ) -> None:
        self._runtime, self._fleet, self._timings, self._host = site
        self._ledger = self._runtime.ledger
        self._claim = claim
        self._child = child
        self._offered = offered
        self._tenant = claim.ticket.tenant
        self._asked = lane_backend(claim.ticket.lane)
        self._has_child = True

    async def run(self) -> Conclusion:
        watcher = asyncio.create_task(self._watch())
        try:
            work = self._claim.tasks[0].work
            if work.plan_key and work.unplanned:
                await self._plan(work.plan_key, work.unplanned)
            if not self._runtime.embedded and lane_length(self._claim.ticket.lane) == "long":
                await self._share()
            backends, skipped = await self._choose()
            reply = await self._carry_out(self._order(backends=backends))
        except _StoppedError as stopped:
            return stopped.conclusion
        finally:
            # Redis's client may swallow the cancellation, and the child goes on to another job.
            self._has_child = False
            watcher.cancel()
        if reply.result is not None:
            return partial(self._succeed, reply.result, skipped)
        assert reply.problem is not None
        return partial(self._fail, reply.problem, backends)

    async def _carry_out(self, order: Order) -> Reply:
        """A reply that is `done` or `failed`."""
        conclusion: Conclusion
        try:
            reply = await self._child.carry_out(order)
        except CrashError as error:
            log.error(str(error), extra={"job_ids": self._claim.job_ids})
            crashed = partial(endings.release_crashed, tenant=self._tenant, cause=str(error))
            conclusion = partial(self._record, partial(crashed, claim_id=self._claim.id))
        except OverrunError:
            conclusion = partial(self._release, "misjudged", lane=lane_name(self._asked, "long"))
        else:
            if reply.outcome in ("done", "failed"):
                return reply
            if reply.problem is None:
                conclusion = partial(self._release, "cancelled")
            else:
                conclusion = partial(self._postpone, reply.problem)
        raise _StoppedError(conclusion)

    async def _plan(self, key: str, terms: Terms) -> None:
        """Go on only if the claim is one job, which belongs in this lane and fits this worker."""
        ledger, claim, settings = self._ledger, self._claim, self._runtime.settings
        verdict = await ledger.read_inline(1, planning.find, self._tenant, key)
        if verdict is not None:
            await asyncio.sleep(_PLANNED_PAUSE_S * (len(claim.tasks) > 1))
        else:
            order = self._order(action="plan")
            reply = await self._carry_out(order.model_copy(update={"members": order.members[:1]}))
            verdict = Verdict(estimate=reply.estimate, problem=reply.problem)
            if reply.problem and not _is_the_circuits(reply.problem, order.members[0]):
                raise _StoppedError(partial(self._fail, reply.problem, PROCESSORS))
            await ledger.write_unsynced(planning.keep, self._tenant, key, verdict)
        problem = verdict.problem
        if verdict.estimate is not None:
            try:
                placement = terms.place(verdict.estimate)
                held = planning.planned(claim, verdict.estimate, placement)
                lane = placement.lane if lane_length(claim.ticket.lane) == "short" else None
                leaves = lane not in (None, claim.ticket.lane) or len(claim.tasks) > 1
                leaves |= verdict.estimate.memory_bytes > settings.memory_bytes
                record = partial(
                    planning.record,
                    held=held,
                    lane=lane or claim.ticket.lane,
                    quota=settings.max_storage_bytes,
                    release=leaves,
                )
                changes = await ledger.write_inline(held.ledger_rows, record, synced=False)
            except LedgerUnavailableError:
                raise
            except ProblemError as error:
                problem = error.problem
            else:
                if leaves:
                    tickets = set(changes.requeued.values())
                    raise _StoppedError(partial(self._runtime.queue.offer, tickets))
                self._claim = held
                return
        assert problem is not None
        raise _StoppedError(
            partial(self._record, partial(endings.fail, held=claim, problem=problem))
        )

    async def _share(self) -> None:
        """Cut a large job into parts for the other workers, and go on with the first."""
        task, *others = self._claim.tasks
        if others or task.part:
            return
        workers = await self._fleet.workers()
        able = {
            worker.id
            for name in _wanted_backends(self._asked)
            for worker in offering(workers, name)
            if worker.memory_bytes >= task.memory_bytes
        }
        if (count := parts.count_for(task, max(1, len(able)))) == 1:
            return
        reply = await self._carry_out(self._order(action="split", split_count=count))
        if reply.parts > 1:
            first = await self._ledger.write_unsynced(parts.split, self._claim, count, reply.parts)
            if first is None:
                raise _StoppedError(partial(self._release, "cancelled"))
            self._claim = first
            await self._runtime.queue.offer([first.ticket])

    async def _choose(self) -> tuple[list[BackendName], list[Fallback]]:
        """The backends to try in turn, and those that `auto` has ruled out beforehand."""
        units = [unit for task in self._claim.tasks for unit in task.work.units]
        names = candidates(self._asked, self._offered, self._child.states)
        backends = await self._timings.fastest_first(self._claim, units, names)
        if self._claim.tasks[0].crashes == endings.MAX_TRIES - 1 and len(backends) > 1:
            reason = "the worker died in each earlier try"
            return backends[1:], [Fallback(backend=backends[0], reason=reason)]
        return backends, []

    def _order(self, **details: Any) -> Order:
        claim, part = self._claim, self._claim.tasks[0].part
        members = [
            Member(
                job_id=task.job_id,
                request=task.work.request,
                secret=(task.secret_blob, task.work.secret_bytes) if task.secret_blob else None,
                steps_stored=task.work.steps_stored,
                plan_key=task.work.plan_key,
            )
            for task in claim.tasks
        ]
        size = sum(task.work.output_bytes for task in claim.tasks)
        details["short"] = lane_length(claim.ticket.lane) == "short"
        if part:
            details |= {"part": part.number, "split_count": part.split_count}
            size //= part.split_count
        return Order(
            op=claim.op, objects=claim.objects, members=members, output_bytes=size, **details
        )

    async def _watch(self) -> None:
        """Publish progress, and stop the child once every job is cancelled or taken away."""
        ledger, claim = self._ledger, self._claim
        published, due = 0.0, 0.0
        while self._has_child:
            await asyncio.sleep(_WATCH_S)
            with suppress(LedgerUnavailableError):
                if not await ledger.read_inline(1, tasks.holds_any, claim):
                    self._child.cancel()
                    return
                progress, now = round(self._child.control.progress, 3), time.time()
                if progress != published and now >= due:
                    await ledger.write_unsynced(tasks.report_progress, claim, progress)
                    await self._runtime.queue.announce(claim.job_ids, ended=False)
                    # The longer a job has run, the less often it costs the ledger a write.
                    published, due = progress, now + min(_RAREST_S, (now - claim.started_at) / 10)

    async def _succeed(self, result: Result, skipped: Sequence[Fallback]) -> None:
        claim, quota = self._claim, self._runtime.settings.max_storage_bytes
        divided = results.divide(claim, result, skipped, self._host)
        if claim.tasks[0].part:
            end = partial(parts.finish, held=claim, result=divided[claim.job_ids[0]], quota=quota)
        else:
            end = partial(endings.succeed, held=claim, results=divided, quota=quota)
        try:
            await self._record(end, backend=result.backend)
        except ProblemError as error:
            await erase(self._runtime.store, list({each.location.blob for each in result.outputs}))
            await self._fail(error.problem, [result.backend])
        else:
            await self._timings.fastest_first(claim, result.units, [result.backend])

    async def _fail(self, problem: Problem, backends: Sequence[BackendName]) -> None:
        only_a_board = self._asked == "auto" and not set(backends) & set(PROCESSORS)
        if len(self._claim.tasks) > 1:  # each runs alone, so that only the one at fault fails
            await self._release("split", batch_key=None)
        elif only_a_board and not self._runtime.embedded and problem.code.startswith("backend-"):
            lane = lane_name(ANY_PROCESSOR, lane_length(self._claim.ticket.lane))
            await self._release("rerouted", lane=lane)
        else:
            await self._record(partial(endings.fail, held=self._claim, problem=problem))

    async def _postpone(self, problem: Problem) -> None:
        """The store failed the job. It waits for the store, but neither for ever nor in the way."""
        before = self._claim.tasks[0].postponements
        if (
            problem.code == "store-full"
            and before >= endings.MAX_TRIES - 1
            and await self._has_room()
        ):
            problem.detail = "the job's outputs do not fit in the room that the object store has"
        elif before >= _MOST_POSTPONEMENTS:
            problem.detail += ", and the job has waited an hour for it"
        else:
            seconds = min(2.0 ** (before - 1), _LONGEST_POSTPONEMENT_S)
            await self._record(
                partial(endings.postpone, held=self._claim, seconds=seconds), cause="store"
            )
            return
        await self._fail(problem, PROCESSORS)

    async def _has_room(self) -> bool:
        """Only a directory can tell."""
        store = self._runtime.store
        with suppress(StoreError):
            await asyncio.to_thread(store.check_room, _SOME_ROOM_BYTES)
            return store.publishes_in_place
        return False

    async def _release(self, cause: str, **values: Any) -> None:
        tenant, claim_id = self._tenant, self._claim.id
        await self._record(lambda db: endings.release(db, tenant, claim_id, **values), cause=cause)

    async def _record(
        self, change: Callable[[Connection], Changes], backend: str = "none", cause: str = "crash"
    ) -> None:
        """Keep trying while the ledger is down: the work is done, and each change can repeat."""
        while True:
            try:
                changes = await self._ledger.write_inline(self._claim.ledger_rows, change)
            except LedgerUnavailableError:
                await asyncio.sleep(_RETRY_S)
            else:
                await follow_up(self._runtime, changes, backend=backend, cause=cause)
                return


def candidates(
    asked: str, offered: Sequence[BackendName], states: Mapping[BackendName, BackendState]
) -> list[BackendName]:
    """The backends that may run a lane's work.

    One that is missing stays in the list, for the child to say why. A board that this machine never
    had is no fallback.
    """
    wanted = _wanted_backends(asked)
    names = [n for n in wanted if n in offered and (n != "fpga" or states[n].installed)]
    return names or [wanted[-1]]


def _wanted_backends(asked: str) -> Sequence[BackendName]:
    if asked in BACKENDS:
        return [asked]
    return PROCESSORS if asked == ANY_PROCESSOR else AUTO_ORDER


def _is_the_circuits(problem: Problem, member: Member) -> bool:
    """Whether the same circuit would meet this problem with other inputs of the same kinds."""
    shared = None if member.steps_stored else member.request["circuit"]
    return problem.status < 500 and problem.object in (None, shared)
