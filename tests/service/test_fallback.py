"""The child's choice among backends, with faults put into the real ones."""

import pytest

from ciphermill_core.backends.native import NativeBackend
from ciphermill_core.backends.native.ring import NativeRingEngine
from ciphermill_core.control import Control
from ciphermill_core.errors import UnsupportedError
from ciphermill_core.uploads import summarize
from ciphermill_service.compute.messages import Member, Order, Setup
from ciphermill_service.compute.runner import Runner
from ciphermill_service.store import open_store
from ciphermill_service.store.interface import StoreConfig
from ciphermill_service.store.operands import stored_object
from ciphermill_service.store.packs import PackWriter, read_object
from tests.service.work import Cnt, Fv, patched_python
from tests.support.servers import Redis, wait_for
from tests.support.service import Service

BOTH = ["native", "gmpy2"]


class Local:
    """A child's runner in this process, with the shorthands that `Fv` needs."""

    def __init__(self, folder):
        config = StoreConfig(
            url=folder.as_uri(), installation="t", scratch=folder, min_free_bytes=0
        )
        self.store, self.objects = open_store(config), {}
        setup = {"threads": 1, "cache_bytes": 1 << 26, "control_fd": -1, "log_level": "info"}
        self.runner = Runner(
            Setup(backends=BOTH, eager=["native"], store=config, **setup), Control()
        )

    def upload(self, data):
        writer, name = PackWriter(self.store), f"obj_{len(self.objects)}"
        writer.write(data)
        self.objects[name] = stored_object(writer.end_object(), summarize(data, None))
        writer.commit()
        return name

    def download(self, stored):
        return read_object(self.store, stored.location)

    def run(self, request, backends):
        members = [Member(job_id="job", request=request)]
        order = Order(op=request["op"], backends=backends, objects=self.objects, members=members)
        return self.runner.carry_out(order)


def break_native(monkeypatch, error, *, calls):
    """The native product raises on the calls with these numbers."""
    real, numbers = NativeRingEngine.multiply_scaled, iter(range(1000))

    def multiply(*arguments):
        if next(numbers) in calls:
            raise error
        return real(*arguments)

    monkeypatch.setattr(NativeRingEngine, "multiply_scaled", multiply)


@pytest.mark.parametrize(
    ("error", "calls", "reason", "kept"),
    [
        (UnsupportedError("too wide"), [0], "too wide", True),
        (RuntimeError("a secret"), [1], "native failed: RuntimeError", True),
        (RuntimeError("a secret"), range(1000), "native failed: RuntimeError", False),
    ],
    ids=["unsupported", "fails once, half way", "fails its known answers too"],
)
def test_auto_falls_back_and_says_why(tmp_path, monkeypatch, error, calls, reason, kept):
    local = Local(tmp_path)
    fv = Fv(local)
    monkeypatch.setattr("ciphermill_core.evaluator.operations.fv_multiply._CHUNK_BYTES", 1)
    break_native(monkeypatch, error, calls=calls)
    result = local.run(fv.request(2), BOTH).result
    assert (result.backend, [each.backend for each in result.fallbacks]) == ("gmpy2", ["native"])
    assert result.fallbacks[0].reason.endswith(reason)
    assert list(map(fv.decrypt, result.outputs)) == [fv.times(fv.x, fv.y)] * 2
    assert local.runner.backends.states["native"].available == kept
    assert not list(local.store.staging.iterdir())


def test_a_named_backend_fails_the_job_instead(tmp_path, monkeypatch):
    local = Local(tmp_path)
    break_native(monkeypatch, RuntimeError(), calls=[0])
    reply = local.run(Fv(local).request(), ["native"])
    assert (reply.outcome, reply.problem.code) == ("failed", "backend-fault")


def test_a_backend_that_gives_wrong_answers_is_never_used(tmp_path, monkeypatch):
    real = NativeRingEngine.multiply_scaled
    monkeypatch.setattr(
        NativeRingEngine, "multiply_scaled", lambda e, *a: [e.negate(c) for c in real(e, *a)]
    )
    assert NativeBackend.missing() is None
    local = Local(tmp_path)
    result = local.run(Fv(local).request(), BOTH).result
    assert result.backend == "gmpy2"
    assert "known-answer" in result.fallbacks[0].reason


def test_without_the_kernels_the_service_runs_on_gmpy2_and_says_so(tmp_path):
    hidden = "import sys; sys.modules['ciphermill_core.backends.native._kernels'] = None"
    with Service(tmp_path, environment=patched_python(tmp_path, hidden)) as service:
        fv = Fv(service)
        job = service.run(fv.request())
        fv.check(job)
        (fallback,) = job["metrics"]["fallbacks"]
        assert (job["metrics"]["backend"], fallback["backend"]) == ("gmpy2", "native")
        for text in (fallback["reason"], service.http.get("/v1/backends").text, service.api.log):
            assert "Install Rust" in text
        assert service.http.get("/v1/stats").json()["total"]["fallbacks"] == 1
        service.run(fv.request(backend="gmpy2"))
        listed = service.http.get("/v1/jobs", params={"fell_back": True}).json()["items"]
        assert [each["id"] for each in listed] == [job["id"]]


# Stands in for a board that multiplies integers and takes no FV.
BOARD = """
import ciphermill_overlay.backend
from ciphermill_core.backends.gmp import GmpBackend
from ciphermill_core.backends.interface import Backend

class Board(GmpBackend):
    name, ring, missing = "fpga", Backend.ring, staticmethod(lambda: None)

ciphermill_overlay.backend.FpgaBackend = Board
"""


def test_a_boards_worker_hands_on_what_auto_could_run_elsewhere(tmp_path):
    environment = patched_python(tmp_path, BOARD)
    with Redis() as redis, Service(tmp_path, environment, queue_url=redis.url) as service:
        fv, cnt = Fv(service), Cnt(service)
        service.add_worker(backends="fpga")
        bits = service.run(cnt.request("10"))
        assert (bits["backend"], cnt.decrypt(bits)) == ("fpga", "10")
        named = service.wait(service.submit(fv.request(backend="fpga")))
        assert named["error"]["code"] == "backend-unsupported"

        job = service.submit(fv.request())
        wait_for(lambda: (now := service.job(job))["attempts"] and now["status"] == "queued")
        service.add_worker(backends="native")
        fv.check(service.wait(job))
        assert service.job(job)["attempts"] == 2
