"""Stores, returns and removes a tenant's objects."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterable, AsyncIterator, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from sqlalchemy import Row

from ciphermill_core.buffers import Buffer
from ciphermill_core.frames import HEADER as FRAME_HEADER
from ciphermill_core.summary import budgets_of
from ciphermill_service.ids import well_formed
from ciphermill_service.ledger.database import Ledger, LedgerUnavailableError
from ciphermill_service.ledger.paging import Filters, PageRequest
from ciphermill_service.objects import pending, repository
from ciphermill_service.objects.intake import Declared, FramedIntake, Intake
from ciphermill_service.objects.repository import NewObject
from ciphermill_service.objects.schemas import ObjectInfo, ObjectPage
from ciphermill_service.problems import not_found, too_large
from ciphermill_service.runtime import Runtime
from ciphermill_service.store.interface import DamagedError, Store, StoreError
from ciphermill_service.store.operands import StoredObject, parse_summary
from ciphermill_service.store.packs import PackWriter, stream_objects
from ciphermill_service.tenants import metering
from ciphermill_service.tenants import repository as tenants

# How many bytes pass between the event loop and a thread at a time.
_HANDOVER_BYTES = 2 << 20
# Pieces of a download that are shorter than this are joined, since each costs the loop a write.
_SHORT_BYTES = 32 << 10


class ObjectService:
    def __init__(self, runtime: Runtime) -> None:
        self._settings = runtime.settings
        self._ledger = runtime.ledger
        self._store = runtime.store
        self._arriving: defaultdict[str, set[Intake]] = defaultdict(set)

    async def upload(
        self,
        tenant: str,
        body: AsyncIterable[bytes],
        *,
        declared_bytes: int | None,
        framed: bool,
        kind: str | None,
        expires_in: float | None,
        declared: Sequence[Declared] = (),
    ) -> list[ObjectInfo]:
        quota = self._settings.max_storage_bytes
        room = quota - (await self._ledger.read_inline(1, tenants.usage, tenant)).stored_bytes
        writer = PackWriter(self._store)
        expires_in = expires_in or self._settings.object_expiry_s
        intake = (FramedIntake if framed else Intake)(
            writer, self._settings, room, kind, expires_in, declared
        )
        intake.expect(declared_bytes or 0)
        self._arriving[tenant].add(intake)
        try:
            new = await self._take_in(tenant, body, intake, room)
            await self._record(tenant, new)
        except LedgerUnavailableError:
            raise  # it may have been committed, so the blobs stay until the janitor can tell
        except Exception:
            await asyncio.to_thread(writer.abort)
            raise
        finally:
            self._arriving[tenant].remove(intake)
        return _infos(new) if metering.fits_one_slice(new) else await metering.run(_infos, new)

    async def _take_in(
        self, tenant: str, body: AsyncIterable[bytes], intake: Intake, room: int
    ) -> list[NewObject]:
        """Uploads that are under way together share the room that the quota leaves."""
        chunks: list[bytes] = []
        held = 0
        async for chunk in body:
            chunks.append(chunk)
            held += len(chunk)
            if held >= _HANDOVER_BYTES:
                await metering.run(intake.feed, chunks)
                chunks, held = [], 0
                if sum(each.taken_bytes for each in self._arriving[tenant]) > room:
                    raise tenants.storage_quota_error(self._settings.max_storage_bytes)
        return await metering.run(intake.finish, chunks)

    async def _record(self, tenant: str, new: Sequence[NewObject]) -> None:
        ledger, quota = self._ledger, self._settings.max_storage_bytes
        if metering.fits_one_slice(new):
            add = partial(repository.add, tenant=tenant, new=new, quota=quota)
            return await ledger.write_inline(len(new), add)
        sizes = await metering.run(repository.blob_sizes, new)
        async with metering.large_request():
            await ledger.write(pending.begin, tenant, sizes, len(new), quota)
            try:
                async for some in metering.slices(new):
                    add = partial(pending.add, tenant=tenant, new=some, quota=quota)
                    await ledger.write_inline(len(some), add)
                await ledger.write(pending.finish, tenant, list(sizes))
            except Exception:
                await ledger.write(pending.abandon, tenant, list(sizes))
                raise

    async def info(self, tenant: str, object_id: str) -> ObjectInfo:
        (row,) = await self._rows(tenant, [object_id])
        return _info(row, repository.stored(row))

    async def page(self, tenant: str, filters: Filters, wanted: PageRequest) -> ObjectPage:
        rows, cursor = await self._ledger.read(repository.page, tenant, filters, wanted)
        return ObjectPage(items=[_info(row, repository.stored(row)) for row in rows], next=cursor)

    async def budgets(self, tenant: str, ids: Sequence[str]) -> list[float] | None:
        """Each object's noise estimate, if they all have one."""
        return budgets_of([parse_summary(row.summary) for row in await self._rows(tenant, ids)])

    async def download(
        self, tenant: str, ids: Sequence[str], *, framed: bool
    ) -> tuple[int, AsyncIterator[memoryview]]:
        """The length and the bytes. Damage raises here if it is near the start, else mid-stream."""
        rows = await self._rows(tenant, ids)
        pieces = _pieces(self._store, rows, framed)
        first = await metering.run(_next_pieces, pieces)

        async def stream(ready: list[Buffer]) -> AsyncIterator[memoryview]:
            while ready:
                for piece in ready:
                    yield memoryview(piece)
                more = sum(map(len, ready)) >= _HANDOVER_BYTES
                ready = await metering.run(_next_pieces, pieces) if more else []

        headers = len(rows) * FRAME_HEADER.size if framed else 0
        return headers + sum(row.size for row in rows), stream(first)

    async def delete(self, tenant: str, ids: Sequence[str]) -> int:
        """Delete those of the objects that exist, and return their number."""
        self._check_count(ids)
        if not metering.fits_one_slice(ids):  # so that a refusal comes before any deletion
            async for some in metering.slices(ids):
                await self._ledger.read_inline(
                    len(some), repository.check_unused, tenant, _plausible(some)
                )
        deleted = 0
        async for some in metering.slices(ids):
            remove = partial(repository.remove, tenant=tenant, ids=_plausible(some))
            count, freed = await self._ledger.write_inline(len(some), remove)
            deleted += count
            await erase(self._store, freed)
        return deleted

    async def _rows(self, tenant: str, ids: Sequence[str]) -> list[Row[Any]]:
        self._check_count(ids)
        rows = []
        async for some in metering.slices(ids):
            found = await self._ledger.read_inline(
                len(some), repository.find, tenant, _plausible(some)
            )
            for object_id in some:
                if object_id not in found:
                    raise not_found("object", object_id)
                rows.append(found[object_id])
        return rows

    def _check_count(self, ids: Sequence[str]) -> None:
        if len(ids) > self._settings.max_request_objects:
            raise too_large("the request", self._settings.max_request_objects, "objects")


async def find_stored(ledger: Ledger, tenant: str, ids: Sequence[str]) -> dict[str, StoredObject]:
    """Those of the objects that the tenant has."""
    found = {}
    async for some in metering.slices(ids):
        rows = await ledger.read_inline(len(some), repository.find, tenant, some)
        found.update({name: repository.stored(row) for name, row in rows.items()})
    return found


async def erase(store: Store, names: Sequence[str]) -> None:
    """Remove blobs that are marked for deletion, if the store allows. The janitor makes sure."""
    if names:
        with suppress(StoreError):
            await asyncio.to_thread(store.delete, names)


def _plausible(ids: Sequence[str]) -> list[str]:
    return [object_id for object_id in set(ids) if well_formed(object_id)]


def _infos(new: Sequence[NewObject]) -> list[ObjectInfo]:
    return [_info(each, each.stored) for each in metering.checkpoints(new)]


def _info(record: NewObject | Row[Any], stored: StoredObject) -> ObjectInfo:
    fields = {"size": stored.location.size, "scheme": parse_summary(stored.summary).scheme}
    return ObjectInfo.model_validate({**record._asdict(), "kind": stored.kind, **fields})


def _pieces(store: Store, rows: Sequence[Row[Any]], framed: bool) -> Iterator[Buffer]:
    locations = (repository.stored(row).location for row in metering.checkpoints(rows))
    for row, pieces in zip(rows, stream_objects(store, locations), strict=True):
        if framed:
            yield FRAME_HEADER.pack(row.size)
        try:
            yield from pieces
        except DamagedError as error:
            error.name_object(row.id)
            raise


def _next_pieces(pieces: Iterator[Buffer]) -> list[Buffer]:
    taken: list[Buffer] = []
    size = 0
    for piece in metering.checkpoints(pieces):
        if len(piece) >= _SHORT_BYTES:
            taken.append(piece)
        elif taken and isinstance(taken[-1], bytearray):
            taken[-1] += piece
        else:
            taken.append(bytearray(piece))
        size += len(piece)
        if size >= _HANDOVER_BYTES:
            break
    return taken
