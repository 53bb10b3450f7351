"""Real keys at medium and large, through the service. Large takes about five minutes."""

import re
from pathlib import Path

import pytest

from ciphermill_core.integer import formats
from tests.support.integers import bits_of, bristol_text, keys
from tests.support.service import Service

pytestmark = [pytest.mark.long, pytest.mark.parametrize("size", ["medium", "large"])]


def peak_bytes(service):
    """The sum of each process's own peak."""
    pids = [service.api.popen.pid, *(child.pid for child in service.api.children())]
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in pids)
    return sum(1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses)


def run(service, scheme, size, **request):
    secret, public = keys(scheme, size)
    job = service.submit({"public_key": service.upload(formats.save_public_key(public)), **request})
    while not job["ended_at"]:
        job = service.http.get(f"/v1/jobs/{job['id']}", headers={"Prefer": "wait=60"}).json()
    assert (job["status"], job["metrics"]["backend"]) == ("succeeded", "native"), job["error"]
    print(size, request["op"], f"{job['metrics']['compute_s']:.1f} s", peak_bytes(service), "bytes")
    return job["outputs"], bits_of(secret, map(service.download, job["outputs"]))


@pytest.fixture
def service(tmp_path):
    with Service(tmp_path, threads=2) as service:
        yield service


def test_cnt_encrypts_two_full_passes_in_under_a_gigabyte_and_multiplies(service, size):
    inputs, bits = run(service, "cnt", size, op="cnt.encrypt", bits="0110" * 32)
    assert bits == [0, 1, 1, 0] * 32
    assert peak_bytes(service) < 10**9
    circuit = service.upload(bristol_text(2, [("AND", 0, 1), ("AND", 1, 1)], [2, 3]).encode())
    _, bits = run(service, "cnt", size, op="cnt.evaluate", circuit=circuit, inputs=inputs[:2])
    assert bits == [0, 1]


def test_cmnt_encrypts(service, size):
    assert run(service, "cmnt", size, op="cmnt.encrypt", bits="01")[1] == [0, 1]
    assert peak_bytes(service) < 10**9
