"""Uploads and deletions that take many transactions, and the quota on the ledger's rows."""

import asyncio
import time
from unittest.mock import patch

import pytest

from ciphermill_service.ledger.paging import PageRequest
from ciphermill_service.objects import expiry, pending
from ciphermill_service.problems import ProblemError
from ciphermill_service.runtime import open_runtime
from ciphermill_service.settings import Settings
from ciphermill_service.tenants import repository as tenants
from tests.service.test_in_process import TENANT, Parts
from tests.support.frames import frames
from tests.support.servers import Postgres

MIB = 1 << 20
CONTENTS = [number.to_bytes(2, "big") for number in range(350)]


class Objects(Parts):
    async def upload_many(self, contents, expires_in=None):
        async def body():
            yield frames(contents)

        options = {"declared_bytes": None, "framed": True, "kind": None, "expires_in": expires_in}
        return [each.id for each in await self.objects.upload(TENANT, body(), **options)]

    async def listed(self):
        return (await self.objects.page(TENANT, {}, PageRequest(500, None))).items

    async def usage(self):
        usage = await self.ledger.read(tenants.usage, TENANT)
        return usage.stored_bytes, usage.stored_rows


def with_objects(test):
    def run(tmp_path, ledger_url):
        async def opened():
            settings = Settings(data_dir=tmp_path, ledger_url=ledger_url, max_storage_bytes=2 * MIB)
            async with open_runtime(settings) as runtime:
                await test(Objects(runtime))

        asyncio.run(opened())

    return run


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def ledger_url(request):
    on_postgres = request.param == "postgresql"
    return request.getfixturevalue("postgres").new_database() if on_postgres else None


@with_objects
async def test_many_objects_go_in_come_back_and_leave_no_charge(parts):
    ids = await parts.upload_many(CONTENTS)
    assert [each.id for each in await parts.listed()] == ids[::-1]
    assert await parts.usage() == (700, 350)
    size, pieces = await parts.objects.download(TENANT, ids, framed=True)
    assert (size, b"".join([piece async for piece in pieces])) == (3500, frames(CONTENTS))
    assert await parts.objects.delete(TENANT, ids) == 350
    assert (await parts.usage(), parts.blobs()) == ((0, 0), set())


@with_objects
async def test_none_of_many_is_deleted_if_a_job_needs_the_last(parts):
    ids = await parts.upload_many(CONTENTS)
    await parts.submit(ids[-1])
    with pytest.raises(ProblemError, match="needs this object"):
        await parts.objects.delete(TENANT, ids)
    assert len(await parts.listed()) == 350


@with_objects
async def test_empty_objects_count_against_the_quota(parts):
    with pytest.raises(ProblemError, match="past 2,048 records") as refused:
        await parts.upload_many([b""] * 64_000)
    assert (refused.value.problem.status, refused.value.problem.code) == (413, "storage-quota")
    ids = await parts.upload_many([b""] * 2000)
    for count in (49, 200):
        with pytest.raises(ProblemError, match="past 2,048 records"):
            await parts.upload_many([b""] * count)
    await parts.objects.delete(TENANT, ids[:1])
    await parts.upload_many([b""] * 49)
    assert await parts.usage() == (0, 2048)


@with_objects
async def test_an_upload_that_fails_or_dies_part_way_is_never_seen_and_is_removed(parts):
    for ending, removed_after_s in ((RuntimeError, 0), (asyncio.CancelledError, 601)):
        with patch.object(pending, "finish", side_effect=ending), pytest.raises(ending):
            await parts.upload_many(CONTENTS, expires_in=0.001)
        assert (await parts.listed(), await parts.usage()) == ([], (700, 350))
        if removed_after_s:  # it may yet be under way, so even its expired objects stay
            await expiry.remove_due(parts.ledger, time.time() + 1)
            assert await parts.usage() == (700, 350)
        await expiry.remove_due(parts.ledger, time.time() + removed_after_s)
        assert await parts.usage() == (0, 0)


@with_objects
async def test_uploads_under_way_together_share_the_quota(parts):
    parts.runtime.settings.max_storage_bytes = 5 * MIB
    paused, go_on = asyncio.Semaphore(0), asyncio.Event()

    async def body():
        yield bytes(3 * MIB)
        paused.release()
        await go_on.wait()

    options = {"declared_bytes": None, "framed": False, "kind": None, "expires_in": None}
    first = asyncio.create_task(parts.objects.upload(TENANT, body(), **options))
    await paused.acquire()
    with pytest.raises(ProblemError, match="past 5,242,880 bytes"):
        await asyncio.wait_for(parts.objects.upload(TENANT, body(), **options), 60)
    go_on.set()
    assert (await first)[0].size == 3 * MIB
