"""One large job on several workers is still one job."""

import pytest

import ciphermill
from tests.service.work import Cnt, Fv, cancel, patched_python, stored_files
from tests.support.servers import Redis, wait_for
from tests.support.service import Service

# Every job is long and worth cutting. A part waits while the file HOLD exists, unless its first
# pair is a square; one that finds the file CRASH removes it and dies.
HOOKS = """
import os, time
from contextlib import suppress
from ciphermill_core.evaluator.operations.fv_multiply import FvMultiply
from ciphermill_service.jobs import parts, work

work.SHORT_S = 0
parts._SHORTEST_S = 1e-9

def run(self, request, run, real=FvMultiply.run):
    while len(set(request.pairs[0])) == 2 and os.path.exists(os.environ["HOLD"]):
        run.control.check()
        time.sleep(0.02)
    with suppress(FileNotFoundError):
        os.remove(os.environ["CRASH"])
        os.kill(os.getpid(), 9)
    return real(self, request, run)

FvMultiply.run = run
"""


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    files = {"HOLD": f"{folder}/hold", "CRASH": f"{folder}/crash"}
    environment = patched_python(folder, HOOKS) | files
    settings = {"threads": 1, "backends": "native,gmpy2"}
    with Redis() as redis, Service(folder, environment, queue_url=redis.url, **settings) as service:
        service.workers = [service.add_worker(), service.add_worker()]
        service.fv = Fv(service)
        wait_for(lambda: service.run(service.fv.request(4))["metrics"]["parts"] == 4, "two workers")
        yield service


def half_done(fleet):
    """A job of four parts, of which the last two are held: one on each worker."""
    fv = fleet.fv
    (fleet.folder / "hold").touch()
    pairs = [[fv.a, fv.a], [fv.b, fv.b], [fv.a, fv.b], [fv.b, fv.a]]
    job = fleet.submit(fv.request(pairs=pairs))
    wait_for(lambda: fleet.job(job)["progress"] == 0.5, "two parts to be done")
    return job


def test_parts_give_one_job_with_its_outputs_in_order_though_one_crashes(fleet):
    fv, job = fleet.fv, half_done(fleet)
    assert (fleet.job(job)["status"], fleet.job(job)["outputs"]) == ("running", [])
    stats = fleet.http.get("/v1/stats").json()
    assert (stats["running"], stats["queued"]) == (1, 0)
    (fleet.folder / "crash").touch()
    (fleet.folder / "hold").unlink()
    job = fleet.wait(job)
    factors = [(fv.x, fv.x), (fv.y, fv.y), (fv.x, fv.y), (fv.y, fv.x)]
    assert list(map(fv.decrypt, job["outputs"])) == [fv.times(*pair) for pair in factors]
    assert (job["metrics"]["parts"], job["attempts"], job["progress"]) == (4, 2, 1)
    ends = [record for worker in fleet.workers for record in worker.logged("job succeeded")]
    assert [record["job_id"] for record in ends].count(job["id"]) <= 1
    assert fleet.http.get("/v1/usage").json()["open_jobs"] == 0


def test_cancelling_stops_every_part_and_removes_the_outputs_of_those_that_were_done(fleet):
    before, usage = stored_files(fleet), fleet.http.get("/v1/usage").json()
    job = half_done(fleet)
    assert len(stored_files(fleet) - before) == 2
    assert cancel(fleet.http, job)["status"] == "cancelled"
    assert stored_files(fleet) == before
    assert fleet.http.get("/v1/usage").json() == usage
    fv = fleet.fv
    assert len(fleet.run(fv.request(pairs=[[fv.a, fv.a]] * 4))["outputs"]) == 4
    (fleet.folder / "hold").unlink()


def test_bits_are_shared_and_then_erased(fleet):
    cnt, bits = Cnt(fleet), format(0x9E3779B97F4A7C15, "b") * 2
    job = fleet.run(cnt.request(bits))
    assert (cnt.decrypt(job), job["metrics"]["parts"]) == (bits, 4)
    assert [warning["code"] for warning in job["warnings"]] == ["low-security"]
    wait_for(lambda: not stored_files(fleet, "plain"))


def test_a_circuit_is_shared_by_its_independent_outputs(fleet):
    fv = fleet.fv
    steps = [{"out": f"{name}2", "op": "square", "args": [name]} for name in "ab"]
    request = {
        "op": "fv.evaluate",
        "params": fv.params,
        "relin_keys": fv.relin_keys,
        "inputs": {"a": fv.a, "b": fv.b},
        "circuit": steps,
        "outputs": ["b2", "a2"],
    }
    job = fleet.run(request)
    assert list(map(fv.decrypt, job["outputs"])) == [fv.times(fv.y, fv.y), fv.times(fv.x, fv.x)]
    assert job["metrics"]["parts"] == 2


def test_a_ckks_circuit_is_shared_and_reports_its_worst_part(fleet):
    keys, client = ciphermill.CkksKeys.generate("ckks-8192"), ciphermill.Client(fleet.url)
    ckks = client.ckks(keys)
    x = ckks.input(keys.encrypt([0.5]))
    ckks.evaluate(1024 * x * x + x * x * x)
    worst = client.last_job.metrics
    stored = ckks.store([x + 1, -x, 1024 * x * x + x * x * x, x * 3])
    metrics = client.last_job.metrics
    assert metrics.parts > 1
    assert (metrics.precision_bits, metrics.headroom_bits) == (worst.precision_bits, 18)
    found = [keys.decrypt(result)[0] for result in ckks.evaluate_many(stored)]
    assert found == pytest.approx([1.5, -0.5, 256.125, 1.5], abs=1e-4)
