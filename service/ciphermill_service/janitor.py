"""Chores that keep the queue and the store true to the ledger. Any process may do any of them."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from ciphermill_core.backends.names import BACKENDS
from ciphermill_service import telemetry
from ciphermill_service.fleet import repository as fleet
from ciphermill_service.fleet.service import offering
from ciphermill_service.jobs import endings, entries, planning, tasks
from ciphermill_service.jobs import repository as jobs
from ciphermill_service.jobs.aftermath import follow_up
from ciphermill_service.jobs.recorder import remove_pending
from ciphermill_service.ledger.database import LedgerUnavailableError
from ciphermill_service.objects import expiry
from ciphermill_service.objects import repository as objects
from ciphermill_service.queue.interface import LANES
from ciphermill_service.runtime import Runtime
from ciphermill_service.store.interface import BLOB_FOLDERS, SECRETS_FOLDER, StoreError
from ciphermill_service.tenants import repository as tenants

log = logging.getLogger(__name__)

# How old an unrecorded file must be before it cannot belong to a request that is under way.
_STRAY_PLAIN_S = 600
_STRAY_BLOB_S = 86_400
_STALLED_BATCH_S = 60
_GAUGES_S = 2


class Janitor:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._ledger = runtime.ledger
        self._ledger_down_at = -float("inf")

    async def recover(self) -> None:
        """Clear up after the last run of a service that is one process, before it starts again."""
        await self._ledger.write(fleet.remove_all_workers)
        await self._recover_jobs()
        await self._remove_stalled_batches(silent_s=0)
        await self._refill_queue()
        await self._remove_strays([SECRETS_FOLDER], time.time())
        await asyncio.to_thread(self._runtime.store.clear_staging, time.time())

    async def run(self) -> None:
        await asyncio.gather(
            self._every(1, self._refill_queue),
            self._every(1, self._recover_jobs),
            self._every(1, self._expire),
            self._every(1, self._empty_garbage),
            self._every(_STALLED_BATCH_S / 6, self._remove_stalled_batches),
            self._every(3600, self._forget_verdicts),
            self._every(_STRAY_PLAIN_S / 2, self._remove_stray_plain),
            self._every(_STRAY_BLOB_S / 4, self._remove_stray_blobs),
            self._every(_STRAY_BLOB_S / 4, self._clear_staging, shared=False),
        )

    async def keep_gauges(self) -> None:
        await self._every(_GAUGES_S, self._read_gauges, shared=False)

    async def _every(
        self, seconds: float, chore: Callable[[], Awaitable[None]], *, shared: bool = True
    ) -> None:
        while True:
            try:
                if not shared or await self._runtime.queue.take_turn(chore.__name__, 0.9 * seconds):
                    with suppress(StoreError):
                        await chore()
            except LedgerUnavailableError:
                self._ledger_down_at = time.monotonic()
            except Exception:
                log.exception("a chore failed")
            await asyncio.sleep(seconds)

    async def _refill_queue(self) -> None:
        await self._runtime.queue.offer(await self._ledger.read(tasks.waiting))

    async def _recover_jobs(self) -> None:
        """Put back the jobs of dead workers. No lease can be renewed while the ledger is down."""
        settled = time.monotonic() - self._ledger_down_at > self._runtime.settings.lease_s
        # An embedded worker lives as long as this process, even if its lease lapses in a suspend.
        if settled and not self._runtime.embedded and await self._ledger.read(fleet.any_lapsed):
            await self._ledger.write(fleet.remove_lapsed)
        for tenant, claim_id in await self._ledger.read(tasks.abandoned_claims):
            cause = "it was killed, or lost its connection"
            changes = await self._ledger.write(endings.release_crashed, tenant, claim_id, cause)
            await follow_up(self._runtime, changes, backend="none", cause="worker-lost")

    async def _expire(self) -> None:
        now = time.time()
        for find, remove in (
            (jobs.expired, jobs.remove_ended),
            (jobs.expired_keys, jobs.remove_keys),
        ):
            await expiry.remove_slowly(self._ledger, await self._ledger.read(find, now), remove)
        await expiry.remove_due(self._ledger, now)

    async def _remove_stalled_batches(self, silent_s: float = _STALLED_BATCH_S) -> None:
        stalled = await self._ledger.read(entries.stalled_batches, time.time() - silent_s)
        for tenant, batch_id in stalled:
            await remove_pending(self._ledger, tenant, batch_id)

    async def _forget_verdicts(self) -> None:
        await self._ledger.write(planning.remove_expired, time.time())

    async def _empty_garbage(self) -> None:
        if names := await self._ledger.read(objects.marked_for_deletion):
            await asyncio.to_thread(self._runtime.store.delete, names)
            await self._ledger.write_unsynced(objects.forget_deleted, names)

    async def _remove_stray_plain(self) -> None:
        await self._remove_strays([SECRETS_FOLDER], time.time() - _STRAY_PLAIN_S)

    async def _remove_stray_blobs(self) -> None:
        # A running job records its outputs only when it ends.
        since = await self._ledger.read(tasks.earliest_start) or time.time()
        await self._remove_strays(BLOB_FOLDERS, since - _STRAY_BLOB_S)

    async def _clear_staging(self) -> None:
        since = await self._ledger.read(tasks.earliest_start) or time.time()
        await asyncio.to_thread(self._runtime.store.clear_staging, since - _STRAY_BLOB_S)

    async def _remove_strays(self, folders: Sequence[str], before: float) -> None:
        """Remove what a process wrote and then died before recording."""
        store = self._runtime.store
        for folder in folders:
            found = await asyncio.to_thread(list, store.scan(folder))
            old = [name for name, written_at in found if written_at < before]
            if old and (strays := await self._ledger.read(objects.unknown_blobs, old)):
                await asyncio.to_thread(store.delete, strays)
                log.info("removed stray blobs", extra={"count": len(strays)})

    async def _read_gauges(self) -> None:
        depth: Counter[str] = Counter()
        for ticket, count in (await self._ledger.read(tasks.waiting)).items():
            depth[ticket.lane] += count
        running = Counter(ticket.lane for ticket in await self._ledger.read(tasks.running))
        queued = Counter(await self._ledger.read(tasks.open_jobs)) - running
        for lane in LANES:
            telemetry.QUEUE_DEPTH.labels(lane).set(depth[lane])
            telemetry.OPEN_JOBS.labels(lane, "queued").set(queued[lane])
            telemetry.OPEN_JOBS.labels(lane, "running").set(running[lane])
        workers = await self._ledger.read(fleet.live_workers)
        for name in BACKENDS:
            telemetry.WORKERS.labels(name).set(len(offering(workers, name)))
        telemetry.STORED_BYTES.set(await self._ledger.read(tenants.stored_bytes))
