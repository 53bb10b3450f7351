"""Queries that record an upload of many objects over many short transactions.

One long transaction would hold up every tenant on SQLite. The upload is still all or nothing:
its objects are hidden while their blobs have a `pending_until`, which the last transaction clears.
If that time passes first, the upload is abandoned, and its objects are removed as if expired.
"""

import time
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, select, update

from ciphermill_service.ledger.paging import CHORE_ROWS
from ciphermill_service.ledger.schema import blobs, objects
from ciphermill_service.objects import repository
from ciphermill_service.objects.repository import NewObject
from ciphermill_service.problems import ProblemError
from ciphermill_service.tenants import repository as tenants

_PENDING_S = 600
_ABANDONED = 0


def begin(db: Connection, tenant: str, sizes: Mapping[str, int], count: int, quota: int) -> None:
    """Record the blobs of an upload of `count` objects."""
    usage = tenants.charge(db, tenant, stored_bytes=sum(sizes.values()))
    tenants.check_quota(usage._replace(stored_rows=usage.stored_rows + count), quota)
    repository.insert_blobs(db, tenant, sizes, time.time() + _PENDING_S)


def add(db: Connection, tenant: str, new: Sequence[NewObject], quota: int) -> None:
    tenants.check_quota(tenants.charge(db, tenant, rows=len(new)), quota)
    _move_deadline(db, list(repository.blob_sizes(new)), time.time() + _PENDING_S)
    repository.insert_objects(db, tenant, new)


def finish(db: Connection, tenant: str, names: Sequence[str]) -> None:
    tenants.lock(db, tenant)
    _move_deadline(db, names, None)


def _move_deadline(db: Connection, names: Sequence[str], deadline: float | None) -> None:
    live = update(blobs).where(blobs.c.name.in_(names), blobs.c.pending_until > _ABANDONED)
    if db.execute(live.values(pending_until=deadline)).rowcount < len(names):
        detail = f"recording the upload stalled for {_PENDING_S} s, so none of it was kept"
        raise ProblemError(503, "ledger-unavailable", detail, retry_after=1)


def abandon(db: Connection, tenant: str, names: Sequence[str]) -> None:
    """Give up those of the blobs that are still pending. Empty ones go at once."""
    tenants.lock(db, tenant)
    pending = update(blobs).where(blobs.c.name.in_(names), blobs.c.pending_until.is_not(None))
    abandoned = db.scalars(pending.values(pending_until=_ABANDONED).returning(blobs.c.name))
    repository.free_if_empty(db, tenant, list(abandoned))


def overdue(db: Connection, now: float) -> Sequence[Sequence[str]]:
    """The tenant and name of blobs whose upload has stalled, or died with its process."""
    late = (blobs.c.pending_until > _ABANDONED) & (blobs.c.pending_until <= now)
    return db.execute(select(blobs.c.tenant_id, blobs.c.name).where(late)).all()


def abandoned_objects(db: Connection) -> Sequence[Sequence[str]]:
    """The tenant and id of some of them."""
    left = select(objects.c.tenant_id, objects.c.id).join(blobs, objects.c.blob == blobs.c.name)
    return db.execute(left.where(blobs.c.pending_until == _ABANDONED).limit(CHORE_ROWS)).all()
