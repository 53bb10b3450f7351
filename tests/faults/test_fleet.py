"""Faults on Redis, PostgreSQL and S3. Each strikes while some jobs run and others wait."""

import signal
from contextlib import contextmanager

import psutil
import pytest

from tests.faults.fleet import Fleet, down, flip_a_bit
from tests.faults.flight import Flight
from tests.faults.workload import Workload
from tests.support.servers import wait_for


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("fleet"), apis=1, workers=2, lease_s=3) as fleet:
        yield fleet


@pytest.fixture(scope="module")
def workload(fleet):
    return Workload([fleet.service.url])


@pytest.fixture
def work(fleet, workload):
    fleet.revive()
    yield workload
    assert workload.audit(fleet.processes) == {}


@pytest.fixture
def flight(fleet, work):
    with Flight(fleet.service, work, len(fleet.workers)) as flight:
        yield flight


def assert_put_off(reply, code, status=503):
    assert (reply.status_code, reply.json()["code"]) == (status, code)
    assert int(reply.headers["retry-after"]) > 0


@contextmanager
def until_a_job_is_put_back(fleet):
    def count():
        records = (r for each in fleet.workers for r in each.logged("jobs put back"))
        return sum(record["cause"] == "store" for record in records)

    before = count()
    yield
    wait_for(lambda: count() > before, "a worker to find the store unusable")


def test_a_killed_workers_job_goes_to_another(fleet, work, flight):
    worker = fleet.worker_of(flight.jobs[0])
    orphans = worker.children()
    worker.kill()
    flight.finish()
    assert work.look(flight.jobs[0])["attempts"] >= 2

    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(gone, orphans)), "the worker's children to exit")


def test_a_worker_that_wakes_after_its_lease_cannot_end_the_job_again(fleet, work, flight):
    worker = fleet.worker_of(flight.jobs[0])
    worker.popen.send_signal(signal.SIGSTOP)
    try:
        flight.finish()
    finally:
        worker.popen.send_signal(signal.SIGCONT)
    assert work.look(flight.jobs[0])["attempts"] >= 2
    # It drains, so it has tried to record its own result by the time that it exits.
    assert worker.stop() == 0


def test_jobs_go_on_while_the_api_is_dead(fleet, work, flight):
    def ended():
        return {record["job_id"] for w in fleet.workers for record in w.logged("job succeeded")}

    fleet.service.api.kill()
    flight.release()
    wait_for(lambda: ended() >= {job["id"] for job in flight.jobs}, "the jobs to end")
    fleet.revive()
    flight.finish()


def test_redis_restarts_empty(fleet, work, flight):
    with down(fleet.redis):
        ready = fleet.service.http.get("/readyz")
        assert (ready.status_code, ready.json()) == (200, {"status": "degraded"})
        flight.submit()
    flight.finish()


def test_postgresql_restarts_as_jobs_finish(fleet, work, flight):
    with down(fleet.postgres):
        flight.release()
        refused = fleet.service.http.post("/v1/jobs", json=work.product(0))
        assert_put_off(refused, "ledger-unavailable")
        assert_put_off(fleet.service.http.get("/readyz"), "ledger-unavailable")
        assert fleet.service.http.get("/healthz").is_success
    flight.finish()


@pytest.mark.long
def test_jobs_wait_while_the_store_is_down(fleet, work, flight):
    with down(fleet.s3), until_a_job_is_put_back(fleet):
        flight.release()
        assert_put_off(fleet.service.http.post("/v1/objects", content=b"1"), "store-unavailable")
        assert_put_off(fleet.service.http.get("/readyz"), "store-unavailable")
    flight.finish()


def test_jobs_wait_while_the_bucket_is_full(fleet, work, flight):
    def refused():
        reply = fleet.service.http.post("/v1/objects", content=b"1")
        if reply.is_success:  # the S3 server has yet to hear of its quota
            work.call("DELETE", reply.headers["location"])
        return reply.is_error and reply

    with fleet.store_full(), until_a_job_is_put_back(fleet):
        assert_put_off(wait_for(refused, "the quota"), "store-full", 507)
        flight.release()
    flight.finish()


@pytest.mark.parametrize(
    "damage", [flip_a_bit, lambda data: data[:-1], lambda _: None], ids=["flipped", "cut", "gone"]
)
def test_a_corrupted_object_fails_its_own_job_alone(fleet, work, flight, damage):
    victim = work.fresh_operand()
    fleet.corrupt(victim, damage)
    job = work.submit(work.product_of(victim, victim))
    flight.submit()
    flight.finish()
    error = work.wait(job)["error"]
    assert (error["code"], error["object"]) == ("object-corrupt", victim)
    assert fleet.service.http.get(f"/v1/objects/{victim}").json()["code"] == "object-corrupt"


def test_a_job_that_crashes_its_worker_fails_after_three_tries(fleet, work, flight):
    operand = work.upload(b"crash the worker")
    job = work.submit({"op": "int.multiply", "a": operand, "b": operand})
    flight.release()

    def ended():
        fleet.revive()
        return work.look(job, wait=0.5)["ended_at"]

    wait_for(ended, "the job to fail", timeout=300)
    job = work.look(job)
    assert (job["status"], job["error"]["code"], job["attempts"]) == ("failed", "worker-crashed", 3)
    flight.submit()
    flight.finish()
