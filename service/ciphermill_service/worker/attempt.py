"""One try at a claim's jobs, from the choice of backend to the record of what came of it."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from ciphermill_core.backends.names import AUTO_ORDER, BACKENDS, PROCESSORS, BackendName, Fallback
from ciphermill_service.compute.messages import Member, Order, Reply, Result
from ciphermill_service.jobs import endings, tasks
from ciphermill_service.jobs.aftermath import follow_up
from ciphermill_service.jobs.endings import Changes
from ciphermill_service.jobs.tasks import Claim
from ciphermill_service.ledger.database import LedgerUnavailableError
from ciphermill_service.objects.service import erase
from ciphermill_service.problems import Problem, ProblemError
from ciphermill_service.queue.interface import ANY_PROCESSOR, lane_backend, lane_length, lane_name
from ciphermill_service.runtime import Runtime
from ciphermill_service.worker import results
from ciphermill_service.worker.child import Child, CrashError
from ciphermill_service.worker.timings import Timings

log = logging.getLogger(__name__)

_WATCH_S = 0.25
_RAREST_S = 5
_RETRY_S = 0.25
_STORE_RETRY_S = 1.0


class Attempt:
    def __init__(
        self,
        runtime: Runtime,
        claim: Claim,
        child: Child,
        offered: Sequence[BackendName],
        timings: Timings,
        host: str,
    ) -> None:
        self._runtime = runtime
        self._claim = claim
        self._child = child
        self._offered = offered
        self._timings = timings
        self._host = host
        self._tenant = claim.ticket.tenant
        self._asked = lane_backend(claim.ticket.lane)

    async def run(self) -> None:
        backends, skipped = await self._choose()
        watcher = asyncio.create_task(self._watch())
        try:
            reply = await self._child.carry_out(self._order(backends))
        except CrashError as error:
            log.error(str(error), extra={"job_ids": self._claim.job_ids})
            await self._record(endings.release_crashed, self._tenant, self._claim.id, str(error))
        else:
            watcher.cancel()
            await self._conclude(reply, backends, skipped)
        finally:
            watcher.cancel()

    async def _choose(self) -> tuple[list[BackendName], list[Fallback]]:
        """The backends to try in turn, and those that `auto` has ruled out beforehand.

        One that is missing stays in the list, for the child to say why. A board that this
        machine never had is no fallback.
        """
        units = [unit for task in self._claim.tasks for unit in task.work.units]
        if self._asked in BACKENDS:
            return await self._timings.fastest_first(self._claim, units, [self._asked]), []
        states = self._child.states
        wanted = PROCESSORS if self._asked == ANY_PROCESSOR else AUTO_ORDER
        names = [name for name in wanted if name in self._offered]
        names = [name for name in names if name != "fpga" or states[name].installed]
        names = names or [wanted[-1]]
        backends = await self._timings.fastest_first(self._claim, units, names)
        if self._claim.tasks[0].crashes == endings.MAX_TRIES - 1 and len(backends) > 1:
            reason = "the worker died in each earlier try"
            return backends[1:], [Fallback(backend=backends[0], reason=reason)]
        return backends, []

    def _order(self, backends: list[BackendName]) -> Order:
        members = [
            Member(
                job_id=task.job_id,
                request=task.work.request,
                secret=(task.secret_blob, task.work.secret_bytes) if task.secret_blob else None,
            )
            for task in self._claim.tasks
        ]
        return Order(
            op=self._claim.op, backends=backends, objects=self._claim.objects, members=members
        )

    async def _watch(self) -> None:
        """Publish progress, and stop the child once every job is cancelled or taken away."""
        ledger, claim = self._runtime.ledger, self._claim
        published, due = 0.0, 0.0
        while True:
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

    async def _conclude(
        self, reply: Reply, backends: Sequence[BackendName], skipped: Sequence[Fallback]
    ) -> None:
        if reply.result is not None:
            await self._succeed(reply.result, skipped)
        elif reply.outcome == "failed" and reply.problem is not None:
            await self._fail(reply.problem, backends)
        elif reply.outcome == "postponed":
            await asyncio.sleep(_STORE_RETRY_S)
            await self._release("store")
        else:
            await self._release("cancelled")

    async def _succeed(self, result: Result, skipped: Sequence[Fallback]) -> None:
        claim = self._claim
        divided = results.divide(claim, result, skipped, self._host)
        quota = self._runtime.settings.max_storage_bytes
        try:
            changes = await self._record(
                endings.succeed, claim, divided, quota, backend=result.backend
            )
        except ProblemError as error:
            await erase(self._runtime.store, list({each.location.blob for each in result.outputs}))
            await self._fail(error.problem, [result.backend])
        else:
            for job_id in changes.ended:
                results.observe(claim.op, divided[job_id].metrics)
            await self._timings.fastest_first(claim, result.units, [result.backend])

    async def _fail(self, problem: Problem, backends: Sequence[BackendName]) -> None:
        only_a_board = self._asked == "auto" and not set(backends) & set(PROCESSORS)
        if len(self._claim.tasks) > 1:  # each runs alone, so that only the one at fault fails
            await self._release("split", batch_key=None)
        elif only_a_board and not self._runtime.embedded and problem.code.startswith("backend-"):
            lane = lane_name(ANY_PROCESSOR, lane_length(self._claim.ticket.lane))
            await self._release("rerouted", lane=lane)
        else:
            await self._record(endings.fail, self._claim, problem)

    async def _release(self, cause: str, **values: Any) -> None:
        change = partial(endings.release, **values)
        await self._record(change, self._tenant, self._claim.id, cause=cause)

    async def _record(
        self,
        change: Callable[..., Changes],
        *args: Any,
        backend: str = "none",
        cause: str = "crash",
    ) -> Changes:
        """Keep trying while the ledger is down: the work is done, and each change can repeat."""
        while True:
            try:
                changes = await self._runtime.ledger.write(change, *args)
            except LedgerUnavailableError:
                await asyncio.sleep(_RETRY_S)
            else:
                await follow_up(self._runtime, changes, backend=backend, cause=cause)
                return changes
