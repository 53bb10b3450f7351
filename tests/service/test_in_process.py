"""Orders of events that a real process cannot be made to show, on a real ledger and store."""

import asyncio
import json
import os
from contextlib import suppress
from unittest.mock import Mock, patch

import pytest

from ciphermill_core.evaluator.operation import Unit
from ciphermill_service.backup import service as backup
from ciphermill_service.compute.messages import Reply
from ciphermill_service.fleet import repository as fleet
from ciphermill_service.fleet.service import Fleet
from ciphermill_service.janitor import Janitor
from ciphermill_service.jobs import endings, tasks
from ciphermill_service.jobs.admission import unit_key
from ciphermill_service.jobs.parsing import parse_job
from ciphermill_service.jobs.service import JobService
from ciphermill_service.objects.repository import NewObject
from ciphermill_service.objects.service import ObjectService
from ciphermill_service.problems import ProblemError
from ciphermill_service.queue.interface import Ticket
from ciphermill_service.runtime import open_runtime
from ciphermill_service.settings import Settings
from ciphermill_service.store.operands import StoredObject
from ciphermill_service.store.packs import PackWriter
from ciphermill_service.tenants import repository as tenants
from ciphermill_service.worker.attempt import Attempt, Site
from ciphermill_service.worker.timings import Timings

TENANT = "default"
TICKET = Ticket("auto:short", TENANT)


class Parts:
    def __init__(self, runtime):
        self.runtime, self.ledger, self.store = runtime, runtime.ledger, runtime.store
        self.objects, self.jobs = ObjectService(runtime), JobService(runtime, Fleet(self.ledger))

    async def upload(self, data):
        async def body():
            yield data

        options = {"declared_bytes": None, "framed": False, "kind": None, "expires_in": None}
        return (await self.objects.upload(TENANT, body(), **options))[0].id

    async def submit(self, operand=None):
        return await self.jobs.submit(TENANT, [await self.request(operand)], None, batch=False)

    async def request(self, operand=None, **fields):
        operand = operand or await self.upload(b"\x07")
        return parse_job(json.dumps({"op": "int.multiply", "a": operand, "b": operand, **fields}))

    async def usage(self):
        return await self.ledger.read(tenants.usage, TENANT)

    async def claim(self, name):
        choice = await self.ledger.read(tasks.choose, TICKET, 1 << 30)
        return await self.ledger.write(tasks.claim, choice, name, "worker")

    def write(self, data):
        writer = PackWriter(self.store)
        writer.write(data)
        location = writer.end_object()
        writer.commit()
        return location

    def result(self, claim, data):
        output = NewObject(
            f"obj_{claim.id}", StoredObject(self.write(data), None, "{}"), None, 0, None
        )
        times = dict.fromkeys(("queue_s", "load_s", "compute_s", "store_s", "total_s"), 1)
        metrics = {"backend": "native", "fallbacks": [], "threads": 1, "ran_with": 1, **times}
        return {claim.job_ids[0]: endings.Success([output], metrics, [], "host", [])}

    def blobs(self):
        return set(self.runtime.settings.data_dir.glob("objects/*/??/*"))


def with_parts(test):
    """Runs an asynchronous test, whose argument is the opened parts."""

    def run(tmp_path, **settings):
        async def opened():
            async with open_runtime(
                Settings(data_dir=tmp_path / "data", threads=1, **settings)
            ) as runtime:
                await test(Parts(runtime))

        asyncio.run(opened())

    return run


@with_parts
async def test_an_ended_attempt_does_not_stop_the_childs_next_job(parts):
    """Redis's client can swallow a cancellation, since `wait_for` does before Python 3.12."""
    await parts.submit()
    runtime, announcing, watchers = parts.runtime, asyncio.Event(), []

    async def announce(*_, **__):
        watchers.append(asyncio.current_task())
        announcing.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()

    async def carry_out(_):
        await announcing.wait()
        return Reply(outcome="cancelled")

    child = Mock(carry_out=carry_out, control=Mock(progress=0.5))
    site = Site(runtime, Fleet(parts.ledger), Timings(runtime, "here"), "here")
    with patch.object(runtime.queue, "announce", announce):
        conclude = await Attempt(site, await parts.claim("first"), child, ["native"]).run()
    await conclude()
    await watchers[0]
    child.cancel.assert_not_called()


@with_parts
async def test_only_the_latest_attempt_commits_and_only_once(parts):
    job_id = await parts.submit()
    stale = await parts.claim("stale")
    assert await parts.claim("rival") is None
    await parts.ledger.write(endings.release_crashed, TENANT, "stale", "presumed dead")
    latest = await parts.claim("latest")

    refused = await parts.ledger.write(endings.succeed, stale, parts.result(stale, b"old"), 100)
    assert (refused.ended, len(refused.unwanted)) == ({}, 1)
    result = parts.result(latest, b"new")
    assert list((await parts.ledger.write(endings.succeed, latest, result, 100)).ended) == [job_id]
    # As when the reply to the commit is lost, and the tenant has since gone past its quota.
    assert await parts.ledger.write(endings.succeed, latest, result, 0) == endings.Changes()
    job = await parts.jobs.get(TENANT, job_id)
    assert (job.status, job.outputs, job.attempts) == ("succeeded", ["obj_latest"], 2)


@with_parts
async def test_outputs_past_the_quota_are_not_recorded(parts):
    job_id, claim = await parts.submit(), await parts.claim("claim")
    with pytest.raises(ProblemError, match="past 10 bytes"):
        await parts.ledger.write(endings.succeed, claim, parts.result(claim, bytes(10)), 10)
    assert (await parts.jobs.get(TENANT, job_id)).status == "running"


@with_parts
async def test_one_refusal_does_not_spoil_a_commit_that_requests_share(parts):
    parts.runtime.settings.max_open_jobs = 5
    operand = await parts.upload(b"\x07")
    outcomes = await asyncio.gather(
        *(parts.submit(operand) for _ in range(8)), return_exceptions=True
    )
    assert [each.problem.code for each in outcomes if not isinstance(each, str)] == [
        "queue-full"
    ] * 3
    assert await parts.ledger.read(tasks.waiting) == {TICKET: 5}


@with_parts
async def test_the_janitor_removes_only_old_blobs_that_nothing_names(parts):
    await parts.upload(b"recorded")
    recorded = parts.blobs()
    parts.write(b"left by a crash")
    for path in parts.blobs():
        os.utime(path, (0, 0))
    old = parts.blobs()
    parts.write(b"about to be recorded")
    fresh = parts.blobs() - old
    await Janitor(parts.runtime)._remove_stray_blobs()
    assert parts.blobs() == recorded | fresh


@with_parts
async def test_auto_prefers_the_backend_that_measured_clearly_faster(parts):
    await parts.submit()
    claim, order = await parts.claim("claim"), ["fpga", "native", "gmpy2"]
    for number, (seconds, expected) in enumerate(
        [
            ({"native×1": 1}, order),
            ({"fpga": 1.1, "native×1": 1, "gmpy2": 9}, order),
            ({"fpga": 3, "native×1": 1, "gmpy2": 9}, ["native", "fpga", "gmpy2"]),
            ({"fpga": 3, "native×1": 2, "gmpy2": 1}, ["gmpy2", "fpga", "native"]),
        ]
    ):
        unit = Unit(args={"case": number}, count=2)
        for backend, value in seconds.items():
            key = unit_key(claim.op, unit)
            await parts.ledger.write(fleet.store_measurement, "here", key, backend, value)
        assert await Timings(parts.runtime, "here").fastest_first(claim, [unit], order) == expected
        assert (
            await Timings(parts.runtime, "elsewhere").fastest_first(claim, [unit], order) == order
        )


@with_parts
async def test_a_backup_tells_what_was_deleted_meanwhile_from_what_is_damaged(parts):
    sound, damaged = await parts.upload(b"sound"), await parts.upload(b"damaged")
    next(path for path in parts.blobs() if path.read_bytes() == b"damaged").write_bytes(b"DAMAGED")
    passing = await parts.upload(b"\x01")
    job_id, copy_blobs = await parts.submit(passing), backup._copy_blobs

    async def after_a_deletion(*arguments):
        await parts.jobs.cancel(TENANT, job_id)
        await parts.objects.delete(TENANT, [passing])
        return await copy_blobs(*arguments)

    folder = parts.runtime.settings.data_dir.with_name("backup")
    with patch.object(backup, "_copy_blobs", after_a_deletion):
        report = await backup.back_up(parts.runtime.settings, folder, lambda _: None)
    assert (report.damaged, report.jobs_failed) == ([damaged], 0)
    async with open_runtime(Settings(data_dir=folder)) as runtime:
        copy = Parts(runtime)
        assert (await copy.objects.info(TENANT, sound)).size == 5
        assert (await copy.jobs.get(TENANT, job_id)).status == "cancelled"
        with pytest.raises(ProblemError, match="no object"):
            await copy.objects.info(TENANT, passing)


@with_parts
async def test_a_backup_keeps_the_result_of_a_job_whose_input_went_meanwhile(parts):
    passing, copy_blobs = await parts.upload(b"\x03"), backup._copy_blobs
    finished, forgotten = await parts.submit(passing), await parts.submit(passing)
    waiting = await parts.submit()

    async def after_the_jobs(*arguments):
        await parts.jobs.cancel(TENANT, forgotten)
        await parts.jobs.delete(TENANT, forgotten)
        claim = await parts.claim("claim")
        await parts.ledger.write(endings.succeed, claim, parts.result(claim, b"\x09"), 100)
        await parts.objects.delete(TENANT, [passing])
        return await copy_blobs(*arguments)

    folder = parts.runtime.settings.data_dir.with_name("backup")
    with patch.object(backup, "_copy_blobs", after_the_jobs):
        report = await backup.back_up(parts.runtime.settings, folder, lambda _: None)
    assert (report.damaged, report.jobs_failed) == ([], 0)
    async with open_runtime(Settings(data_dir=folder)) as runtime:
        copy = Parts(runtime)
        job = await copy.jobs.get(TENANT, finished)
        assert (job.status, job) == ("succeeded", await parts.jobs.get(TENANT, finished))
        _, pieces = await copy.objects.download(TENANT, job.outputs, framed=False)
        assert [bytes(piece) async for piece in pieces] == [b"\x09"]
        assert (await copy.jobs.get(TENANT, waiting)).status == "queued"
        with pytest.raises(ProblemError, match="no job"):
            await copy.jobs.get(TENANT, forgotten)
        usages = [await each.ledger.read(tenants.usage, TENANT) for each in (copy, parts)]
        assert usages[0] == usages[1]
