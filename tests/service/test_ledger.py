"""What the ledger holds of jobs at each moment, and what of that is on the disk."""

import asyncio
import json
import shutil
import sqlite3
import time
from contextlib import closing
from unittest.mock import patch

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, NullPool, create_engine, insert, select

from ciphermill_core.evaluator.operation import Estimate
from ciphermill_service.backup import service as backup
from ciphermill_service.janitor import Janitor
from ciphermill_service.jobs import endings, entries, planning, repository, tasks
from ciphermill_service.jobs import parts as job_parts
from ciphermill_service.jobs.parsing import Submitted
from ciphermill_service.jobs.planning import Verdict
from ciphermill_service.jobs.submission import Accepted
from ciphermill_service.jobs.work import Placement
from ciphermill_service.ledger.database import Ledger, LedgerUnavailableError
from ciphermill_service.ledger.paging import PageRequest
from ciphermill_service.problems import ProblemError
from ciphermill_service.queue.interface import Ticket
from ciphermill_service.runtime import LEDGER_FILE, open_ledger, open_runtime
from ciphermill_service.settings import Settings
from ciphermill_service.tenants import repository as tenants
from ciphermill_service.worker.timings import host_kind
from tests.service.keep_format import KEPT
from tests.service.test_in_process import TENANT, TICKET, Parts, with_parts
from tests.support.servers import Postgres

QUOTA = 1 << 20


async def listed(parts):
    page = parts.jobs.page(TENANT, {}, repository.Window(), PageRequest(500, None), outputs=False)
    return (await page).items


@with_parts
async def test_no_client_learns_of_a_job_before_a_synced_commit_has_followed_it(parts):
    submitted, commits = Submitted([await parts.request()], {}), []

    def attempt(self, connection, work, mode, real=Ledger._attempt):
        driver = connection.connection.driver_connection
        before = driver.total_changes
        result = real(self, connection, work, mode)
        if driver.total_changes > before:
            commits.append(driver.execute("PRAGMA synchronous").fetchone()[0] == 2)
        return result

    async def accept(key=None, waits=True):
        return await parts.jobs.accept(TENANT, submitted, key, batch=False, waits=waits)

    with patch.object(Ledger, "_attempt", attempt):
        assert (await accept(waits=False)).synced
        assert commits == [True]
        first = await accept("key")
        assert (first.synced, commits[1:]) == (False, [False])
        assert (await accept("key", waits=False)) == (first.target, True)
        assert commits[2:] == [True]
        assert (await parts.jobs.acknowledge(TENANT, await accept(), 0.01)).status == "queued"
        assert commits[3:] == [False, True]
    with pytest.raises(LedgerUnavailableError):  # as when PostgreSQL restarted and lost it
        await parts.jobs.acknowledge(TENANT, first._replace(target="job_lost"), 0.01)


@with_parts
async def test_the_event_loop_does_not_wait_for_another_process_to_finish_writing(parts):
    path = parts.runtime.settings.data_dir / LEDGER_FILE
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        charge = parts.ledger.write_inline(1, lambda db: tenants.charge(db, TENANT, rows=1))
        charging = asyncio.create_task(charge)
        await asyncio.sleep(0.05)
        assert not charging.done()
        other.execute("COMMIT")
    assert (await charging).stored_rows == 1


@with_parts
async def test_jobs_and_keys_are_charged_until_they_are_removed(parts):
    parts.runtime.settings.max_storage_bytes = QUOTA
    request = await parts.request(expires_in=0.001)
    before = await parts.usage()
    batch_id = await parts.jobs.submit(TENANT, [request] * 1000, "key", batch=True)
    assert (await parts.usage()).stored_rows == before.stored_rows + 1001
    await parts.jobs.cancel_batch(TENANT, batch_id)
    with pytest.raises(ProblemError, match="1,024 records"):
        await parts.jobs.submit(TENANT, [request] * 100, None, batch=True)
    with patch.object(repository, "IDEMPOTENCY_S", 0):
        await Janitor(parts.runtime)._expire()
    assert await parts.usage() == before


@with_parts
async def test_a_long_batch_is_hidden_until_it_is_whole_and_leaves_nothing_if_it_is_not(parts):
    doomed = await parts.upload(b"\x01")
    requests = [await parts.request()] * 250 + [await parts.request(doomed)]
    write = parts.ledger.write_inline

    async def between_slices(rows, change, **options):
        if change.func is entries.add_slice and (await parts.usage()).open_jobs == 100:
            assert (await listed(parts), await parts.claim("early")) == ([], None)
            await parts.objects.delete(TENANT, [doomed])
        return await write(rows, change, **options)

    with (
        patch.object(parts.ledger, "write_inline", between_slices),
        pytest.raises(ProblemError, match="no object"),
    ):
        await parts.jobs.submit(TENANT, requests, None, batch=True)
    assert await parts.usage() == (1, 0, 1)

    # As when the API is killed before it accepts the batch.
    with (
        patch.object(entries, "accept_batch", side_effect=asyncio.CancelledError),
        pytest.raises(asyncio.CancelledError),
    ):
        await parts.jobs.submit(TENANT, requests[:250], None, batch=True)
    assert (await parts.usage()).open_jobs == 250
    await Janitor(parts.runtime).recover()
    assert await parts.usage() == (1, 0, 1)

    twice = (parts.jobs.submit(TENANT, requests[:250], "key", batch=True) for _ in range(2))
    assert len(set(await asyncio.gather(*twice))) == 1
    assert (len(await listed(parts)), await parts.usage()) == (250, (1, 250, 252))


async def in_two_parts(parts):
    job_id, whole = await parts.submit(), await parts.claim("first")
    await parts.submit()  # which is older than the second part, and yet waits for it
    first = await parts.ledger.write(job_parts.split, whole, 2, 2)
    return job_id, first, await parts.claim("second")


async def finish(parts, claim, data, quota=QUOTA):
    (result,) = parts.result(claim, data).values()
    changes = await parts.ledger.write(job_parts.finish, claim, result, quota)
    # As when the reply to the commit is lost.
    assert not (await parts.ledger.write(job_parts.finish, claim, result, quota)).ended
    return changes


@with_parts
async def test_a_part_whose_lease_is_lost_is_run_again_alone(parts):
    job_id, first, stale = await in_two_parts(parts)
    assert stale.job_ids == [job_id]
    await parts.ledger.write(endings.release_crashed, TENANT, stale.id, "presumed dead")
    latest = await parts.claim("latest")
    assert (await finish(parts, latest, b"second")) == endings.Changes()
    assert await parts.ledger.read(tasks.abandoned_claims) == {(TENANT, "first")}
    assert len((await finish(parts, stale, b"late")).unwanted) == 1
    assert (await parts.jobs.get(TENANT, job_id)).progress == 0.5

    with pytest.raises(ProblemError, match="past 10 bytes"):  # which neither part is by itself
        await finish(parts, first, b"first", quota=10)
    assert list((await finish(parts, first, b"first")).ended) == [job_id]
    job = await parts.jobs.get(TENANT, job_id)
    assert (job.outputs, job.attempts) == (["obj_first", "obj_latest"], 2)
    assert (job.metrics.parts, job.metrics.compute_s, job.metrics.total_s) == (2, 2, 1)


@with_parts
async def test_a_backup_runs_every_part_again(parts):
    job_id, first, _ = await in_two_parts(parts)
    await finish(parts, first, b"not in the backup")
    folder = parts.runtime.settings.data_dir.with_name("backup")
    await backup.back_up(parts.runtime.settings, folder, lambda _: None)
    async with open_runtime(Settings(data_dir=folder)) as runtime:
        copy = Parts(runtime)
        assert (await copy.jobs.get(TENANT, job_id)).status == "queued"
        again = [await copy.claim(name) for name in ("one", "two")]
        assert [claim.tasks[0].part for claim in again] == [(0, 2), (1, 2)]


@with_parts
async def test_a_postponed_job_lets_later_ones_by_until_its_time(parts):
    first, second = await parts.submit(), await parts.submit()
    assert (await parts.jobs.acknowledge(TENANT, Accepted(first, False), 0.01)).status == "queued"
    await parts.ledger.write(endings.postpone, await parts.claim("one"), 60)
    assert (await parts.claim("two")).job_ids == [second]
    assert not (await parts.ledger.read(tasks.choose, TICKET, 1 << 30)).more
    with patch.object(time, "time", return_value=time.time() + 61):
        assert (await parts.claim("three")).job_ids == [first]


@with_parts
async def test_a_job_that_goes_back_after_its_planning_has_not_been_tried(parts):
    job_id, claim = await parts.submit(), await parts.claim("planner")
    verdict = Verdict(estimate=Estimate(100, 5000, 0, 9.0, [], warnings=[]))
    for _ in range(2):
        await parts.ledger.write(planning.keep, TENANT, "key", verdict)
    assert await parts.ledger.read(planning.find, TENANT, "key") == verdict
    assert await parts.ledger.read(planning.find, "another", "key") is None

    held = planning.planned(claim, verdict.estimate, Placement("auto:long", 9.0, 0))
    with pytest.raises(ProblemError, match="past 4,999 bytes"):
        await parts.ledger.write(planning.record, held, "auto:long", 4999, release=True)
    await parts.ledger.write(planning.record, held, "auto:long", QUOTA, release=True)
    job = await parts.jobs.get(TENANT, job_id)
    assert (job.status, job.attempts, job.output_count) == ("queued", 0, 100)
    assert await parts.ledger.read(tasks.waiting) == {TICKET._replace(lane="auto:long"): 1}
    await parts.jobs.cancel(TENANT, job_id)
    await parts.jobs.delete(TENANT, job_id)
    assert await parts.usage() == (1, 0, 1)


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as postgres:
        yield postgres


@pytest.mark.parametrize(
    "test",
    [
        test_jobs_and_keys_are_charged_until_they_are_removed,
        test_a_long_batch_is_hidden_until_it_is_whole_and_leaves_nothing_if_it_is_not,
        test_a_part_whose_lease_is_lost_is_run_again_alone,
        test_a_job_that_goes_back_after_its_planning_has_not_been_tried,
        test_a_postponed_job_lets_later_ones_by_until_its_time,
    ],
    ids=["charges", "batch", "parts", "planning", "postponed"],
)
def test_on_postgresql(tmp_path, postgres, test):
    test(tmp_path, ledger_url=postgres.new_database())


def test_open_jobs_of_the_first_format_come_through_on_postgresql_and_from_a_backup(
    tmp_path, postgres
):
    kept = shutil.copytree(KEPT / "0001" / "data", tmp_path / "kept")
    facts = json.loads((KEPT / "0001" / "facts.json").read_text())
    upgraded = Settings(data_dir=kept, ledger_url=postgres.new_database())
    restored = Settings(data_dir=tmp_path / "restored")

    def fill_as_the_first_release_would(db):
        config = Config(attributes={"connection": db})
        config.set_main_option("script_location", "ciphermill_service.ledger:migrations")
        command.upgrade(config, "0001")
        old = MetaData()
        with create_engine(f"sqlite:///{kept / LEDGER_FILE}", poolclass=NullPool).connect() as file:
            old.reflect(file, only=lambda name, _: name != "alembic_version")
            for table in old.sorted_tables:
                for row in file.execute(select(table)).mappings():
                    db.execute(insert(table), dict(row))

    async def open_jobs(settings):
        async with open_ledger(settings) as ledger:
            choice = await ledger.read(tasks.choose, Ticket("auto:short", "kept"), 1 << 40)
            claim = await ledger.write(tasks.claim, choice, "claim", "worker")
            assert (claim.job_ids, len(claim.objects)) == ([facts["queued_product"]], 4)
            usage = await ledger.read(tenants.usage, "kept")
            assert usage.stored_rows == 6 + 4 + 1  # objects, jobs and a key
            return usage.open_jobs

    async def both():
        with closing(Ledger(upgraded.ledger_url.get_secret_value())) as ledger:
            await ledger.write(fill_as_the_first_release_would)
        await backup.restore(restored, kept, lambda _: None)
        return await open_jobs(upgraded), await open_jobs(restored)

    assert asyncio.run(both()) == (2, 1)  # plain bits are not restored


def test_times_are_kept_by_hardware_and_not_by_name():
    with patch("platform.node", return_value="pynq"):
        assert "pynq" not in host_kind()
    assert host_kind("profile narrow16") != host_kind("profile wide8")
    with patch("platform.machine", return_value="armv7l"):
        other = host_kind()
    assert other != host_kind()
