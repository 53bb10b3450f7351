"""A store that is a directory, on a disk that really fills."""

import os

import pytest

from tests.faults.disk import small_disk
from tests.faults.flight import Flight, hooks_environment
from tests.faults.workload import Workload
from tests.support.servers import wait_for
from tests.support.service import Service


@pytest.fixture
def disk(tmp_path_factory):
    with small_disk(tmp_path_factory.mktemp("disk"), 32) as path:
        yield path


def test_jobs_wait_while_the_disk_is_full(tmp_path, disk):
    settings = {"store_url": disk.as_uri(), "min_free_bytes": 0, "backends": "native"}
    with Service(tmp_path, hooks_environment(tmp_path), threads=1, **settings) as service:
        work = Workload([service.url])
        with Flight(service, work, workers=1) as flight:
            room = os.statvfs(disk)
            (disk / "filler").write_bytes(bytes(room.f_bavail * room.f_frsize))
        wait_for(lambda: service.api.logged("jobs put back"), "a job to be put back")
        refused = service.http.post("/v1/objects", content=bytes(1 << 20))
        assert (refused.status_code, refused.json()["code"]) == (507, "store-full")
        assert int(refused.headers["retry-after"]) > 0

        (disk / "filler").unlink()
        flight.finish()
        assert work.audit([service.api]) == {}
