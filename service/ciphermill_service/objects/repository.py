"""Queries on objects and blobs. A caller reads only through `_OWNED` and `_THEIRS`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, delete, exists, insert, select

from ciphermill_service.ledger import paging
from ciphermill_service.ledger.database import chunks, upsert
from ciphermill_service.ledger.schema import blobs, garbage, objects, task_inputs, tasks
from ciphermill_service.problems import ProblemError
from ciphermill_service.store.interface import Location
from ciphermill_service.store.operands import StoredObject
from ciphermill_service.tenants import repository as tenants

_OWNED = select(objects).where(objects.c.tenant_id == bindparam("tenant"))
# The `|| ''` keeps SQLite from walking the tenant's index when it has no statistics.
_THEIRS = objects.c.tenant_id.concat("") == bindparam("tenant")
_NAMED = _THEIRS & objects.c.id.in_(bindparam("ids", expanding=True))
_BY_IDS = select(objects).where(_NAMED)
_FIRST_USE = select(task_inputs).join(objects).where(_NAMED).limit(1)
_DELETE = delete(objects).where(_NAMED).returning(objects.c.blob)
_DELETE_EMPTY = (
    delete(blobs)
    .where(blobs.c.name.in_(bindparam("names", expanding=True)))
    .where(~exists().where(objects.c.blob == blobs.c.name))
    .returning(blobs.c.name, blobs.c.size)
)
_PRESENT = select(objects.c.id).where(objects.c.id.in_(bindparam("ids", expanding=True)))
_INSERT_BLOBS = insert(blobs)
_INSERT_OBJECTS = insert(objects)
_NEEDED = exists().where(task_inputs.c.object_id == objects.c.id)


class NewObject(NamedTuple):
    id: str
    stored: StoredObject
    sha256: str | None
    created_at: float
    expires_at: float | None


def stored(row: Row[Any]) -> StoredObject:
    location = Location(row.blob, row.start, row.size, row.checksum)
    return StoredObject(location, row.kind, row.summary)


def storage_quota_error(limit: int) -> ProblemError:
    detail = f"this would take your stored objects past {limit:,} bytes; delete some first"
    return ProblemError(413, "storage-quota", detail)


def blob_sizes(new: Sequence[NewObject]) -> dict[str, int]:
    """The size of each blob that these objects, in the order written, lie in."""
    locations = (each.stored.location for each in new)
    return {location.blob: location.start + location.size for location in locations}


def insert_objects(db: Connection, tenant: str, new: Sequence[NewObject]) -> None:
    """Record objects and their blobs. The caller charges the tenant."""
    if not new:
        return
    sizes = blob_sizes(new).items()
    db.execute(_INSERT_BLOBS, [{"name": n, "tenant_id": tenant, "size": s} for n, s in sizes])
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
    db.execute(_INSERT_OBJECTS, rows)


def add_uploads(db: Connection, tenant: str, new: Sequence[NewObject], quota: int) -> None:
    usage = tenants.charge(db, tenant, stored_bytes=sum(blob_sizes(new).values()))
    if usage.stored_bytes > quota:
        raise storage_quota_error(quota)
    insert_objects(db, tenant, new)


def find(db: Connection, tenant: str, ids: Sequence[str]) -> dict[str, Row[Any]]:
    return {
        row.id: row
        for chunk in chunks(ids)
        for row in db.execute(_BY_IDS, {"tenant": tenant, "ids": chunk}).all()
    }


def absent(db: Connection, ids: Sequence[str]) -> set[str]:
    """Those of a caller's ids that have been deleted since `find` returned them."""
    return set(ids).difference(*(db.scalars(_PRESENT, {"ids": chunk}) for chunk in chunks(ids)))


def page(
    db: Connection, tenant: str, filters: paging.Filters, wanted: paging.PageRequest
) -> tuple[Sequence[Row[Any]], str | None]:
    return paging.page(db, objects, _OWNED.params(tenant=tenant), filters, wanted)


def check_unused(db: Connection, tenant: str, ids: Sequence[str]) -> None:
    for chunk in chunks(ids):
        if use := db.execute(_FIRST_USE, {"tenant": tenant, "ids": chunk}).first():
            detail = f"the job {use.job_id} needs this object; wait for it to end, or cancel it"
            raise ProblemError(409, "object-in-use", detail, object=use.object_id)


def remove(db: Connection, tenant: str, ids: Sequence[str]) -> tuple[int, list[str]]:
    """Delete those of the objects that exist. Returns their number, and the blobs set free."""
    tenants.lock(db, tenant)
    check_unused(db, tenant, ids)
    rows = [
        row
        for chunk in chunks(ids)
        for row in db.execute(_DELETE, {"tenant": tenant, "ids": chunk})
    ]
    return len(rows), _free(db, tenant, [row.blob for row in rows])


def tenants_with_expired(db: Connection, now: float) -> list[str]:
    expired = select(objects.c.tenant_id).where(objects.c.expires_at <= now, ~_NEEDED)
    return list(set(db.scalars(expired.limit(paging.CHORE_ROWS))))


def remove_expired(db: Connection, tenant: str, now: float) -> None:
    tenants.lock(db, tenant)
    expired = select(objects.c.id).where(_THEIRS, objects.c.expires_at <= now, ~_NEEDED)
    remove(db, tenant, db.scalars(expired.limit(paging.CHORE_ROWS), {"tenant": tenant}).all())


def _free(db: Connection, tenant: str, left: Sequence[str]) -> list[str]:
    """`left` has the blob of each deleted object. Those that hold no other are set free."""
    freed: list[Row[Any]] = []
    for names in chunks(list(set(left))):
        freed += db.execute(_DELETE_EMPTY, {"names": names})
    tenants.charge(db, tenant, stored_bytes=-sum(blob.size for blob in freed))
    return condemn(db, [blob.name for blob in freed])


def condemn(db: Connection, names: Sequence[str]) -> list[str]:
    """Note blobs that are to be removed from the store, so that a crash cannot forget them."""
    if names:
        db.execute(upsert(db, garbage).on_conflict_do_nothing(), [{"name": n} for n in names])
    return list(names)


def condemned(db: Connection) -> list[str]:
    return list(db.scalars(select(garbage.c.name).limit(paging.CHORE_ROWS)))


def forget_condemned(db: Connection, names: Sequence[str]) -> None:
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
