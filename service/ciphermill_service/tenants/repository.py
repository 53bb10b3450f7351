"""Queries on tenants and API keys."""

import hashlib
import secrets
import time
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, func, insert, select, update

from ciphermill_service.ledger.database import upsert
from ciphermill_service.ledger.schema import api_keys, tenants
from ciphermill_service.ledger.statements import Prepared
from ciphermill_service.problems import ProblemError

DEFAULT_TENANT = "default"
_ROW_BYTES = 1024  # about twice what an object's row takes, with its indexes
_LEAST_ROWS = 1024


class Usage(NamedTuple):
    stored_bytes: int
    open_jobs: int
    stored_rows: int


class Caller(NamedTuple):
    """An operator may also see figures that cover every tenant."""

    tenant: str
    operator: bool


_TOTALS = (tenants.c.stored_bytes, tenants.c.open_jobs, tenants.c.stored_rows)
_CHARGE = Prepared(
    update(tenants)
    .where(tenants.c.id == bindparam("tenant"))
    .values(
        stored_bytes=tenants.c.stored_bytes + bindparam("more_bytes"),
        open_jobs=tenants.c.open_jobs + bindparam("more_jobs"),
        stored_rows=tenants.c.stored_rows + bindparam("more_rows"),
    )
    .returning(*_TOTALS)
)
_USAGE = Prepared(select(*_TOTALS).where(tenants.c.id == bindparam("tenant")))


def charge(
    db: Connection, tenant: str, *, stored_bytes: int = 0, open_jobs: int = 0, rows: int = 0
) -> Usage:
    """Add to the tenant's usage and return the new totals."""
    more = {"more_bytes": stored_bytes, "more_jobs": open_jobs, "more_rows": rows}
    return Usage(*_CHARGE(db, tenant=tenant, **more)[0])


def check_quota(usage: Usage, quota: int) -> None:
    """Refuse a usage that is past the tenant's storage quota, in bytes or in rows."""
    if usage.stored_bytes > quota:
        raise storage_quota_error(quota)
    if usage.stored_rows > most_rows(quota):
        raise row_quota_error(quota)


def most_rows(quota: int) -> int:
    """Even an empty object or an ended job takes room in the ledger, so the quota limits them."""
    return max(_LEAST_ROWS, quota // _ROW_BYTES)


def storage_quota_error(quota: int) -> ProblemError:
    detail = f"this would take your stored objects past {quota:,} bytes; delete some first"
    return ProblemError(413, "storage-quota", detail)


def row_quota_error(quota: int) -> ProblemError:
    detail = (
        f"this would take you past {most_rows(quota):,} records of objects and jobs, which is what "
        f"a quota of {quota:,} bytes allows; delete some first, or give them an `expires_in`"
    )
    return ProblemError(413, "storage-quota", detail)


def lock(db: Connection, tenant: str) -> None:
    """Hold the tenant's row until the commit, as `charge` does too.

    Every transaction that adds or removes a tenant's objects or jobs takes this lock first, so
    they cannot race or deadlock. SQLite has only one writer anyway.
    """
    if db.dialect.name != "sqlite":
        charge(db, tenant)


def usage(db: Connection, tenant: str) -> Usage:
    return Usage(*_USAGE(db, tenant=tenant)[0])


def stored_bytes(db: Connection) -> int:
    return int(db.scalar(select(func.sum(tenants.c.stored_bytes))) or 0)


def ensure(db: Connection, tenant: str) -> None:
    row = upsert(db, tenants).values(id=tenant, stored_bytes=0, open_jobs=0)
    db.execute(row.on_conflict_do_nothing())


def key_hash(key: str) -> str:
    """A key is 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(key.encode()).hexdigest()


def create_key(db: Connection, tenant: str, label: str, operator: bool) -> tuple[str, str]:
    """The new key's id, and the key, which is not kept."""
    ensure(db, tenant)
    key_id, key = f"key_{secrets.token_hex(6)}", f"cmk_{secrets.token_hex(32)}"
    db.execute(
        insert(api_keys).values(
            id=key_id,
            tenant_id=tenant,
            sha256=key_hash(key),
            label=label,
            operator=operator,
            created_at=time.time(),
        )
    )
    return key_id, key


def revoke_key(db: Connection, key_id: str) -> bool:
    revoked_at = func.coalesce(api_keys.c.revoked_at, time.time())
    change = update(api_keys).where(api_keys.c.id == key_id).values(revoked_at=revoked_at)
    return db.execute(change).rowcount == 1


def list_keys(db: Connection) -> list[Row[Any]]:
    return list(db.execute(select(api_keys).order_by(api_keys.c.created_at)))


def any_key(db: Connection) -> bool:
    """Revoked keys count, so that revoking the last one does not throw the service open."""
    return db.scalar(select(api_keys.c.id).limit(1)) is not None


def key_holder(db: Connection, sha256: str) -> Caller | None:
    row = db.execute(
        select(api_keys.c.tenant_id, api_keys.c.operator).where(
            api_keys.c.sha256 == sha256, api_keys.c.revoked_at.is_(None)
        )
    ).first()
    return Caller(*row) if row else None
