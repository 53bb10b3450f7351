"""Keeps the long lists of steps that were cut from a request, for as long as its jobs need them.

Each is an object of the tenant's, so it counts against the quota and is backed up. An expired
object stays while a job needs it, which is all that removes these.
"""

import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from sqlalchemy import Connection, update

from ciphermill_core.summary import Summary
from ciphermill_service.ids import new_id
from ciphermill_service.jobs.admission import circuit_id
from ciphermill_service.jobs.parsing import Submitted
from ciphermill_service.ledger.database import LedgerUnavailableError
from ciphermill_service.ledger.schema import objects
from ciphermill_service.objects import repository as object_repository
from ciphermill_service.objects.repository import NewObject
from ciphermill_service.problems import ProblemError
from ciphermill_service.runtime import Runtime
from ciphermill_service.store.operands import stored_object
from ciphermill_service.store.packs import PackWriter
from ciphermill_service.tenants import metering
from ciphermill_service.tenants import repository as tenants

# Longer than any request takes to record its jobs.
_UNNEEDED_S = 3600


@asynccontextmanager
async def stored(
    runtime: Runtime, tenant: str, submitted: Submitted
) -> AsyncIterator[dict[str, str]]:
    """Store the steps, and make the requests name them by id. Yields the old name of each id.

    Record the jobs within the block.
    """
    if not submitted.steps:
        yield {}
        return
    ledger, writer = runtime.ledger, PackWriter(runtime.store)
    new = await metering.run(_write, writer, submitted.steps)
    try:
        quota = runtime.settings.max_storage_bytes
        await ledger.write_unsynced(object_repository.add, tenant, list(new.values()), quota)
    except LedgerUnavailableError:
        raise  # it may have been committed, so the blobs stay until the janitor can tell
    except ProblemError:
        await metering.run(writer.abort)
        raise
    for index, request in enumerate(submitted.requests):
        if (name := circuit_id(request)) in new:
            submitted.requests[index] = request.model_copy(update={"circuit": new[name].id})
    try:
        yield {each.id: name for name, each in new.items()}
    finally:
        with suppress(LedgerUnavailableError):
            await ledger.write_unsynced(_expire, tenant, [each.id for each in new.values()])


def _write(writer: PackWriter, steps: Mapping[str, memoryview]) -> dict[str, NewObject]:
    new, now = {}, time.time()
    with writer:
        for name, text in steps.items():
            writer.write(text)
            written = stored_object(writer.end_object(), Summary(kind="circuit"))
            new[name] = NewObject(new_id("obj"), written, None, now, now + _UNNEEDED_S)
        writer.commit()
    return new


def _expire(db: Connection, tenant: str, ids: list[str]) -> None:
    tenants.lock(db, tenant)
    db.execute(update(objects).where(objects.c.id.in_(ids)).values(expires_at=time.time()))
