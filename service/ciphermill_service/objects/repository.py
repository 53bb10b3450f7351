"""Queries on objects and blobs. A caller reads only through `_OWNED` and `_THEIRS`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, delete, exists, insert, select

from ciphermill_service.ledger import paging
from ciphermill_service.ledger.database import chunks, upsert
from ciphermill_service.ledger.schema import blobs, garbage, objects, task_inputs, tasks
from ciphermill_service.ledger.statements import Prepared, one_of
from ciphermill_service.problems import ProblemError
from ciphermill_service.store.interface import Location
from ciphermill_service.store.operands import StoredObject
from ciphermill_service.tenants import repository as tenants

_OWNED = select(objects).where(objects.c.tenant_id == bindparam("tenant"))
# The `|| ''` keeps SQLite from walking the tenant's index when it has no statistics.
_THEIRS = objects.c.tenant_id.concat("") == bindparam("tenant")
_NAMED = _THEIRS & one_of(objects.c.id, "ids")
_NEEDED = exists().where(task_inputs.c.object_id == objects.c.id)
# See pending.py. Nobody has been told the id of such an object.
_PENDING = objects.c.blob.in_(select(blobs.c.name).where(blobs.c.pending_until.is_not(None)))
_BY_IDS = Prepared(select(objects).where(_NAMED))
_PRESENT = Prepared(select(objects.c.id).where(one_of(objects.c.id, "ids")))
_FIRST_USE = Prepared(select(task_inputs).join(objects).where(_NAMED).limit(1))
_INSERT_BLOBS = Prepared(insert(blobs))
_INSERT_OBJECTS = Prepared(insert(objects))
_DELETE = Prepared(delete(objects).where(_NAMED, ~_NEEDED).returning(objects.c.blob))
_DELETE_EMPTY = Prepared(
    delete(blobs)
    .where(one_of(blobs.c.name, "names"), ~exists().where(objects.c.blob == blobs.c.name))
    .returning(blobs.c.name, blobs.c.size)
)


class NewObject(NamedTuple):
    id: str
    stored: StoredObject
    sha256: str | None
    created_at: float
    expires_at: float | None


def stored(row: Row[Any]) -> StoredObject:
    location = Location(row.blob, row.start, row.size, row.checksum)
    return StoredObject(location, row.kind, row.summary)


def blob_sizes(new: Sequence[NewObject]) -> dict[str, int]:
    """The size of each blob that these objects, in the order written, lie in."""
    locations = (each.stored.location for each in new)
    return {location.blob: location.start + location.size for location in locations}


def add(
    db: Connection, tenant: str, new: Sequence[NewObject], quota: int, *, open_jobs: int = 0
) -> None:
    """Record objects and their blobs, and charge the tenant. `open_jobs` is charged with them."""
    sizes = blob_sizes(new)
    more_bytes = sum(sizes.values())
    usage = tenants.charge(db, tenant, stored_bytes=more_bytes, rows=len(new), open_jobs=open_jobs)
    if new:
        tenants.check_quota(usage, quota)
    insert_blobs(db, tenant, sizes)
    insert_objects(db, tenant, new)


def insert_blobs(
    db: Connection, tenant: str, sizes: Mapping[str, int], pending_until: float | None = None
) -> None:
    common = {"tenant_id": tenant, "pending_until": pending_until}
    _INSERT_BLOBS.many(db, [{"name": name, "size": size, **common} for name, size in sizes.items()])


def insert_objects(db: Connection, tenant: str, new: Sequence[NewObject]) -> None:
    rows = [
        {
            "id": each.id,
            "tenant_id": tenant,
            **each.stored.location._asdict(),
            "sha256": each.sha256,
            "kind": each.stored.kind,
            "summary": each.stored.summary,
            "created_at": each.created_at,
            "expires_at": each.expires_at,
        }
        for each in new
    ]
    _INSERT_OBJECTS.many(db, rows)


def find(db: Connection, tenant: str, ids: Sequence[str]) -> dict[str, Row[Any]]:
    return {row.id: row for row in _BY_IDS(db, tenant=tenant, ids=list(ids))}


def absent(db: Connection, ids: Sequence[str]) -> set[str]:
    """Those of a caller's ids that have been deleted since `find` returned them."""
    return set(ids).difference(row.id for row in _PRESENT(db, ids=list(ids)))


def page(
    db: Connection, tenant: str, filters: paging.Filters, wanted: paging.PageRequest
) -> tuple[Sequence[Row[Any]], str | None]:
    return paging.page(db, objects, _OWNED.where(~_PENDING).params(tenant=tenant), filters, wanted)


def check_unused(db: Connection, tenant: str, ids: Sequence[str]) -> None:
    for use in _FIRST_USE(db, tenant=tenant, ids=list(ids)):
        detail = f"the job {use.job_id} needs this object; wait for it to end, or cancel it"
        raise ProblemError(409, "object-in-use", detail, object=use.object_id)


def remove(db: Connection, tenant: str, ids: Sequence[str]) -> tuple[int, list[str]]:
    """Delete those of the objects that exist. Returns their number, and the blobs set free."""
    tenants.lock(db, tenant)
    check_unused(db, tenant, ids)
    return remove_unused(db, tenant, ids)


def remove_unused(db: Connection, tenant: str, ids: Sequence[str]) -> tuple[int, list[str]]:
    """Like `remove`, but it leaves those that a job needs. The caller holds the tenant's lock."""
    rows = _DELETE(db, tenant=tenant, ids=list(ids))
    return len(rows), free_if_empty(db, tenant, list({row.blob for row in rows}), len(rows))


def free_if_empty(db: Connection, tenant: str, names: list[str], removed: int = 0) -> list[str]:
    """Credit the tenant with `removed` objects, and with those of the blobs that now hold none."""
    freed = _DELETE_EMPTY(db, names=names)
    tenants.charge(db, tenant, stored_bytes=-sum(blob.size for blob in freed), rows=-removed)
    return mark_for_deletion(db, [blob.name for blob in freed])


def expired(db: Connection, now: float) -> Sequence[Sequence[str]]:
    """The tenant and id of some objects that are due to be deleted."""
    due = select(objects.c.tenant_id, objects.c.id).where(objects.c.expires_at <= now)
    return db.execute(due.where(~_NEEDED, ~_PENDING).limit(paging.CHORE_ROWS)).all()


def mark_for_deletion(db: Connection, names: Sequence[str]) -> list[str]:
    """Note blobs that are to be removed from the store, so that a crash cannot forget them."""
    if names:
        db.execute(upsert(db, garbage).on_conflict_do_nothing(), [{"name": n} for n in names])
    return list(names)


def marked_for_deletion(db: Connection) -> list[str]:
    return list(db.scalars(select(garbage.c.name).limit(paging.CHORE_ROWS)))


def forget_deleted(db: Connection, names: Sequence[str]) -> None:
    db.execute(delete(garbage).where(garbage.c.name.in_(names)))


def unknown_blobs(db: Connection, names: Sequence[str]) -> list[str]:
    """Those of the names that neither an object nor an open job lies in."""
    unknown = set(names)
    for chunk in chunks(names):
        unknown -= set(db.scalars(select(blobs.c.name).where(blobs.c.name.in_(chunk))))
    if unknown:
        secrets = select(tasks.c.secret_blob).where(tasks.c.secret_blob.is_not(None))
        unknown -= set(db.scalars(secrets))
    return sorted(unknown)
