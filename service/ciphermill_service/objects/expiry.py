"""Removes the objects that have expired, and those of abandoned uploads."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from sqlalchemy import Connection

from ciphermill_service.ledger.database import Ledger
from ciphermill_service.objects import pending, repository
from ciphermill_service.tenants import metering
from ciphermill_service.tenants import repository as tenants


async def remove_due(ledger: Ledger, now: float) -> None:
    """One round of the chore. No request pays for it, so it leaves two thirds of the time free."""
    for tenant, name in await ledger.read(pending.overdue, now):
        await ledger.write(pending.abandon, tenant, [name])
    due = defaultdict[str, list[str]](list)
    for tenant, object_id in await ledger.read(
        lambda db: [*repository.expired(db, now), *pending.abandoned_objects(db)]
    ):
        due[tenant].append(object_id)
    for tenant, ids in due.items():
        async for some in metering.slices(ids):
            start = time.monotonic()
            await ledger.write_inline(len(some), partial(_remove, tenant=tenant, ids=some))
            await asyncio.sleep(2 * (time.monotonic() - start))


def _remove(db: Connection, tenant: str, ids: Sequence[str]) -> None:
    tenants.lock(db, tenant)
    repository.remove_unused(db, tenant, ids)
