"""A job that goes wrong in time or space ends, and holds up no other."""

import json
import os

import pytest

from tests.faults.disk import small_disk
from tests.service.work import Fv, cancel, patched_python, under_way
from tests.support.servers import wait_for
from tests.support.service import Service

# A job of two pairs is estimated to be short, and computes until it is stopped.
HOOKS = """
from ciphermill_core.evaluator.operations.fv_multiply import FvMultiply
from ciphermill_service.worker import child, worker

child._FROZEN_LOOKS = 8
worker._SPARE_CPU_S = 1

def run(self, request, run, real=FvMultiply.run):
    run.control.begin(2)
    while len(request.pairs) == 2:
        run.control.words[1] = 1
        run.control.check()
    return real(self, request, run)

FvMultiply.run = run
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stalls")
    environment = patched_python(folder, HOOKS)
    with small_disk(tmp_path_factory.mktemp("disk"), 24) as disk:
        settings = {"store_url": disk.as_uri(), "min_free_bytes": 0, "backends": "native"}
        with Service(folder, environment, api_key="k" * 16, threads=1, **settings) as service:
            service.disk = disk
            made = service.command("keys", "create", "--tenant", "other", "--json")
            service.other = Fv(service.client(json.loads(made.stdout)["key"]))
            yield service


@pytest.fixture(scope="module")
def fv(service):
    return Fv(service)


def test_misjudged_jobs_do_not_hold_the_short_lane(service, fv):
    other = service.other
    on_main = under_way(service, service.submit(fv.request(2)))
    on_spare = under_way(service, service.submit(fv.request(2)))
    other.check(other.http.run(other.request()))
    # The tenant's own short job waits only until its spare has given the misjudged one up.
    fv.check(service.run(fv.request()))
    assert [service.job(job)["status"] for job in (on_main, on_spare)] == ["running", "queued"]
    assert [record["cause"] for record in service.api.logged("jobs put back")] == ["misjudged"]
    cancel(service, on_spare), cancel(service, on_main)


def test_a_job_whose_outputs_do_not_fit_fails_and_later_ones_run(service, fv):
    room = os.statvfs(service.disk)
    too_large = service.submit(fv.request(400))
    later = service.run(fv.request(100))
    too_large = service.wait(too_large)
    assert (too_large["error"]["code"], too_large["attempts"]) == ("store-full", 3)
    assert "outputs do not fit" in too_large["error"]["detail"]
    assert later["started_at"] < too_large["ended_at"]
    service.http.post("/v1/objects/delete", json={"ids": later["outputs"]})
    assert os.statvfs(service.disk).f_bavail == room.f_bavail


def test_frozen_children_are_replaced_and_the_job_is_tried_again(service, fv):
    fv.check(service.run(fv.request()))
    frozen = service.api.children()
    for child in frozen:
        child.suspend()
    job = service.run(fv.request())
    fv.check(job)
    assert job["attempts"] == 2
    wait_for(lambda: not set(frozen) & set(service.api.children()), "every one to be replaced")
