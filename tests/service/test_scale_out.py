"""Two API processes and two workers, on real Redis, PostgreSQL and S3."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.work import Cnt, Fv, cancel, problem, run_batch, under_way
from tests.support.servers import S3, Postgres, Redis, wait_for
from tests.support.service import Http, Service


@pytest.fixture(scope="module")
def real_parts():
    """Makes the settings of a new service."""
    with Redis() as redis, Postgres() as postgres, S3() as s3:
        yield lambda: {
            "queue_url": redis.url,
            "ledger_url": postgres.new_database(),
            "store_url": s3.url,
            "environment": s3.environment,
        }


def jobs_run_by(worker):
    return {record["job_id"] for record in worker.logged("job succeeded")}


def test_jobs_pass_between_processes_and_workers_take_only_what_they_can_run(tmp_path, real_parts):
    with Service(tmp_path, **real_parts()) as service:
        other = Http(base_url=service.add_api().url, timeout=300)
        fv, cnt = Fv(service), Cnt(other)
        long = os.urandom(17 << 20)
        assert other.download(service.upload(long, kind="integer")) == long

        # With no worker at all, jobs are accepted and wait.
        for_native = service.submit(fv.request(backend="native"))
        too_large = service.submit(fv.request(backend="gmpy2"))
        fitting = service.submit(cnt.request("101", backend="gmpy2"))
        small = service.add_worker(backends="gmpy2", memory_bytes=4_000_000)
        assert cnt.decrypt(other.wait(fitting)) == "101"
        assert [other.job(job)["attempts"] for job in (for_native, too_large)] == [0, 0]
        problem(
            other.post("/v1/jobs", json=fv.request(backend="native")), 422, "backend-unavailable"
        )
        problem(other.post("/v1/jobs", json=fv.request()), 422, "needs-too-much-memory")

        full = service.add_worker(drain_s=280)
        fv.check(other.wait(for_native)), fv.check(other.wait(too_large))

        def work(number):
            http, word = (service.http, other)[number % 2], format(number, "b")
            job = http.run(cnt.request(word))
            assert (cnt.decrypt(job), job["attempts"]) == (word, 1)
            return job["id"]

        with ThreadPoolExecutor(8) as pool:
            ids = set(pool.map(work, range(32)))
        wait_for(lambda: ids <= jobs_run_by(small) | jobs_run_by(full))
        assert not jobs_run_by(small) & jobs_run_by(full)
        stats = other.get("/v1/stats").json()
        assert (stats["total"]["succeeded"], stats["workers"], stats["queued"]) == (35, 2, 0)

        # A cancellation through one process stops a worker that only Redis connects it to.
        endless = under_way(other, service.submit(fv.endless()))
        assert cancel(other, endless)["status"] == "cancelled"

        # SIGTERM lets the job in hand finish, and leaves the next for another worker.
        in_hand = under_way(other, service.submit(fv.request(48, backend="gmpy2")))
        left = service.submit(fv.endless())
        assert full.stop() == 0
        fv.check(service.job(in_hand))
        assert [service.job(job)["attempts"] for job in (in_hand, left)] == [1, 0]
        assert other.get("/v1/stats").json()["workers"] == 1


def test_a_backup_moves_a_live_service_to_postgresql_and_s3_and_back(tmp_path, real_parts):
    def copy(service, command, folder):
        result = service.command(command, folder, "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    with Service(tmp_path / "first", api_key="a key that is long enough") as first:
        fv = Fv(first)
        done = run_batch(first.http, [fv.request(2)] * 2)
        running = under_way(first, first.submit(fv.endless()))
        queued = first.submit(fv.request(6, backend="gmpy2"))
        bits = first.submit(Cnt(first).request("10" * 500, backend="gmpy2"))
        report = copy(first, "backup", tmp_path / "one")
        assert (report["objects"], report["jobs_failed"], report["damaged"]) == (9, 1, [])
        assert not list(tmp_path.glob("one/objects/*/plain/*"))

    second = Service(tmp_path / "second", **real_parts())
    copy(second, "restore", tmp_path / "one")
    with second:
        fv.http = second
        assert second.job(running)["status"] == "queued"
        assert second.job(bits)["error"]["code"] == "lost-in-backup"
        cancel(second.http, running)
        added = second.submit(fv.request())
        assert "already has" in second.command("restore", tmp_path / "one").stderr
        copy(second, "backup", tmp_path / "two")

    # A backup is a data directory.
    with Service(tmp_path / "third", data_dir=tmp_path / "two") as third:
        fv.http = third
        for job in (*done, queued, added):
            fv.check(third.wait(job))
        assert third.http.get("/v1/usage").json()["open_jobs"] == 0
