"""Jobs through the real service: the integer schemes on `fpga-sim`, and a board that fails."""

import os
import random
from pathlib import Path

import pytest

import ciphermill
from ciphermill_core.evaluator.cache import Cache
from ciphermill_core.evaluator.inputs import InMemory, Inputs
from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_core.integer import formats
from ciphermill_core.uploads import summarize
from ciphermill_service.jobs.admission import Admission
from ciphermill_service.settings import Settings
from tests.support.integers import bits_of, bristol_text, keys, number
from tests.support.overlay import bitstream
from tests.support.service import Service

# Runs in each of the service's processes. `auto` must not go by a simulated board's time.
SITE = """
from ciphermill_overlay import backend
from ciphermill_service.worker import timings
from tests.support.overlay import plug_in_board

timings._CLEARLY_FASTER = 0
start = backend.FpgaBackend.__init__
backend.FpgaBackend.__init__ = lambda self: plug_in_board() or start(self)
"""


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    return tmp_path_factory.mktemp("board")


@pytest.fixture(scope="module")
def service(board):
    (board / "sitecustomize.py").write_text(SITE)
    paths = os.pathsep.join([str(board), str(Path(__file__).parents[2])])
    variables = {"PYTHONPATH": paths, "CIPHERMILL_SIM_PROFILES": "narrow16"}
    with Service(board, variables, bitstream=bitstream(board)) as service:
        yield service


def public_key(service, scheme="cnt"):
    return service.upload(formats.save_public_key(keys(scheme)[1]))


def simulated(service, request):
    job = service.run(request | {"backend": "fpga-sim"})
    metrics = job["metrics"]
    assert metrics["backend"] == "fpga-sim"
    assert metrics["projected_s"] == pytest.approx(metrics["cycles"] / 83.333e6, rel=0.01)
    assert metrics["cycles"] > 100_000
    assert metrics["profile"] == "narrow16"
    assert 0 < metrics["host_s"] < metrics["compute_s"]
    return [service.download(output) for output in job["outputs"]]


@pytest.mark.parametrize(
    ("scheme", "bits", "more"), [("cnt", "10", {"low_weight": True}), ("cmnt", "1", {})]
)
def test_encryption(service, scheme, bits, more):
    request = {"op": f"{scheme}.encrypt", "public_key": public_key(service, scheme), "bits": bits}
    assert bits_of(keys(scheme)[0], simulated(service, request | more)) == list(map(int, bits))


@pytest.mark.parametrize(
    ("depth", "expected"), [(1, [0, 1]), pytest.param(7, [0, 1], marks=pytest.mark.long)]
)
def test_a_circuit(service, depth, expected):
    """Under the secret key, bits start with so little noise that only the deep one recrypts."""
    secret, public = keys()
    inputs = [service.upload(formats.save_ciphertext(secret.encrypt(1, public.x0))) for _ in "ab"]
    gates = [("XOR", 0, 1), ("AND", 0, 1), *[("AND", 3 + i, 3 + i) for i in range(depth - 1)]]
    circuit = service.upload(bristol_text(2, gates, [2, 2 + depth]).encode())
    request = {"op": "cnt.evaluate", "public_key": public_key(service), "circuit": circuit}
    assert bits_of(secret, simulated(service, request | {"inputs": inputs})) == expected


@pytest.mark.parametrize(("bits", "reduced"), [(1_000_000, False), (100_000, True)])
def test_long_products(service, bits, reduced):
    rng = random.Random(bits)
    a, b, modulus = b"\xff" * (bits // 8), rng.randbytes(bits // 8), rng.randbytes(bits // 8)
    request = {"op": "int.multiply", "a": service.upload(a), "b": service.upload(b)}
    request["profile"] = "narrow16"
    expected = number(a) * number(b)
    if reduced:
        request["modulus"], expected = service.upload(modulus), expected % number(modulus)
    assert list(map(number, simulated(service, request))) == [expected]


def test_jobs_run_as_one_only_on_one_profile(service):
    request = {"op": "cnt.encrypt", "public_key": public_key(service), "bits": "1"}
    parse = OPERATIONS["cnt.encrypt"].request_type.model_validate
    data = formats.save_public_key(keys()[1])
    inputs = Inputs({request["public_key"]: InMemory(data, summarize(data, None))}, Cache(1 << 24))
    judge = Admission(Settings(), [], inputs, Cache(1 << 24))
    batch_keys = [
        judge.admit(parse(request | {"backend": "fpga-sim", "profile": profile}), []).batch_key
        for profile in (None, "narrow16", "wide16", "wide16")
    ]
    assert len(set(batch_keys)) == 3
    assert batch_keys[2] == batch_keys[3]


@pytest.mark.parametrize(
    ("backend", "code", "cause"),
    [
        ("fpga", "invalid-request", "only fpga-sim takes a profile"),
        ("fpga-sim", "backend-unavailable", "'narrow32' is not among those offered (narrow16)"),
    ],
)
def test_a_profile_that_is_refused(service, backend, code, cause):
    a = service.upload(b"\x07")
    request = {"op": "int.multiply", "a": a, "b": a, "backend": backend, "profile": "narrow32"}
    problem = service.http.post("/v1/jobs", json=request).json()
    assert (problem["status"], problem["code"], problem["field"]) == (422, code, "profile")
    assert cause in problem["detail"]


def test_a_short_job_after_a_long_one_gets_the_board(service):
    a = service.upload(random.Random(1).randbytes(400))
    request = {"op": "int.multiply", "a": a, "b": a}
    for _ in range(8):
        service.run(request | {"backend": "fpga-sim"})
        assert service.run(request)["metrics"]["backend"] == "fpga"


@pytest.mark.parametrize(
    ("fault", "cause"), [("HANG", "hung"), ("READ_ERROR", "bus error"), ("FLIPPED_BIT", "residue")]
)
def test_auto_leaves_a_failing_board_and_comes_back(service, board, fault, cause):
    a = random.Random(0).randbytes(4000)
    request = {"op": "int.multiply", "a": service.upload(a), "b": service.upload(a)}

    def metrics():
        job = service.run(request)
        assert number(service.download(job["outputs"][0])) == number(a) ** 2
        return job["metrics"]

    assert metrics()["backend"] == "fpga"
    downloads = int((board / "downloads").read_text())
    (board / fault).touch()
    failed = metrics()
    [fallback] = failed["fallbacks"]
    assert (failed["backend"], fallback["backend"]) == ("native", "fpga")
    assert cause in fallback["reason"]
    assert int((board / "downloads").read_text()) > downloads
    assert metrics()["backend"] == "fpga"


@pytest.mark.parametrize("kind", [ciphermill.BgvKeys, ciphermill.CkksKeys])
def test_bgv_and_ckks_give_the_processors_bytes_on_the_simulator(kind):
    keys, results = kind.generate("overlay-4096"), []
    x = keys.encrypt([1, 2, -1])
    for backend in ("native", "fpga-sim"):
        local = ciphermill.Local(backend, threads=1)
        session = (local.bgv if kind is ciphermill.BgvKeys else local.ckks)(keys)
        handle = session.input(x)
        results.append(session.evaluate(2 * handle * handle + handle * [3, 2, 1] + 1))
    assert results[0] == results[1]
    assert keys.decrypt(results[1]) == pytest.approx([6, 13, 2], abs=0.01)
    assert local.last_job.metrics.cycles > 0
