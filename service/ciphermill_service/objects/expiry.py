"""Removes the objects that have expired, and those of abandoned uploads."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from sqlalchemy import Connection

from ciphermill_service.ledger.database import Ledger
from ciphermill_service.objects import pending, repository
from ciphermill_service.tenants import metering
from ciphermill_service.tenants import repository as tenants


async def remove_due(ledger: Ledger, now: float) -> None:
    """One round of the chore."""
    for tenant, name in await ledger.read(pending.overdue, now):
        await ledger.write(pending.abandon, tenant, [name])
    due = await ledger.read(
        lambda db: [*repository.expired(db, now), *pending.abandoned_objects(db)]
    )
    await remove_slowly(ledger, due, _remove)


async def remove_slowly(
    ledger: Ledger,
    due: Iterable[Sequence[str]],
    remove: Callable[..., None],
) -> None:
    """`due` has tenants and ids. No request pays for this, so it leaves most of the time free."""
    by_tenant = defaultdict[str, list[str]](list)
    for tenant, name in due:
        by_tenant[tenant].append(name)
    for tenant, ids in by_tenant.items():
        async for some in metering.slices(ids):
            start = time.monotonic()
            await ledger.write_inline(len(some), partial(remove, tenant=tenant, ids=some))
            await asyncio.sleep(2 * (time.monotonic() - start))


def _remove(db: Connection, tenant: str, ids: Sequence[str]) -> None:
    tenants.lock(db, tenant)
    repository.remove_unused(db, tenant, ids)
