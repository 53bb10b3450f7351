"""Both clients against the real service, and through a proxy that loses replies."""

import asyncio
import inspect
import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import flint
import httpx
import pytest

import ciphermill


@contextmanager
def proxy(url, fault):
    """`fault(method, path)` gives a reply, "lose" to drop the service's, or None to pass it on."""

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = action = fault(self.command, self.path)
            if not isinstance(action, httpx.Response):
                headers = {k: v for k, v in self.headers.items() if k != "Host"}
                reply = httpx.request(self.command, url + self.path, content=body, headers=headers)
            if action != "lose":
                self.send_response(reply.status_code)
                for name, value in reply.headers.items():
                    if name in ("content-type", "retry-after"):
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply.content)

        do_GET = do_POST = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def poly_job(client, f=(1, 0, 1)):
    a, f = client.upload_many([b"[1, 2]", json.dumps(f).encode()])
    return {"op": "poly.multiply", "a": a, "b": a, "f": f, "q": "97"}


def test_objects_go_up_and_down(client, tmp_path):
    contents = [bytes([i]) * (i * 1000 + 1) for i in range(5)]
    stored = client.upload_many(contents)
    assert client.download_many(stored[::-1]) == contents[::-1]
    large = tmp_path / "large"
    large.write_bytes(b"\1" * (17 << 20))
    client.download_to(client.upload(large), tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == large.read_bytes()
    client.delete(*stored)
    with pytest.raises(ciphermill.NotFoundError):
        client.download_to(stored[0], tmp_path / "gone")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["copy", "large"]


def test_a_key_that_the_service_holds_is_not_sent_again(url):
    keys, uploads = ciphermill.FvKeys.generate("seal-4096"), []

    def count(method, path):
        uploads.extend([path] * ("kind=relin_keys" in path and method == "POST"))

    with proxy(url, count) as via:
        for _ in range(2):
            with ciphermill.Client(via) as client:
                x = keys.encrypt([4])
                assert keys.decrypt(client.fv(keys).multiply(x, x)) == [16]
    assert len(uploads) == 1


def test_a_job_whose_reply_is_lost_runs_once(client, url):
    request, faults = poly_job(client), ["lose", "lose"]
    before = len(client.jobs(limit=10_000))
    with proxy(url, lambda *_: faults.pop() if faults else None) as via:
        job = ciphermill.Client(via).run(request)
    assert not faults
    assert json.loads(client.download(job.outputs[0])) == ["94", "4"]
    assert len(client.jobs(limit=10_000)) == before + 1


def test_a_short_call_is_one_request_and_one_job(client, url):
    keys, paths = ciphermill.FvKeys.generate("seal-4096"), []
    x = keys.encrypt([4, 5])
    with proxy(url, lambda _, path: paths.append(path)) as via, ciphermill.Client(via) as near:
        fv = near.fv(keys)
        fv.multiply(x, x)  # The keys go up.
        paths.clear()
        products = fv.multiply_many([(x, x)] * 3)
        assert paths == ["/v1/compute"]
    assert list(map(keys.decrypt, products)) == [[16, 25]] * 3
    job = client.job(near.last_job)
    assert (job.status, len(job.outputs)) == ("succeeded", 3)
    assert job.model_copy(update={"metrics": near.last_job.metrics}) == near.last_job
    assert job.metrics.compute_s == near.last_job.metrics.compute_s


@pytest.mark.parametrize(
    ("status", "code", "tries"), [(404, "not-found", 1), (413, "call-too-large", 2)]
)
def test_operands_are_stored_if_the_service_takes_no_such_call(client, url, status, code, tries):
    """A released service has no /v1/compute, and is not asked again."""
    refusal = httpx.Response(status, json={"code": code, "status": status, "detail": "no"})
    refused, before = [], client.objects(limit=10_000)

    def refuse_calls(_, path):
        if path.startswith("/v1/compute"):
            refused.append(path)
            return refusal

    with proxy(url, refuse_calls) as via, ciphermill.Client(via) as near:
        assert [near.multiply_integers(6, factor) for factor in (7, 8)] == [42, 48]
    assert (len(refused), client.objects(limit=10_000)) == (tries, before)


def test_a_long_call_is_followed_as_a_job_and_leaves_nothing(client, monkeypatch):
    monkeypatch.setattr("ciphermill._jobs.POLL_S", 0.001)
    keys = ciphermill.FvKeys.generate("seal-4096")
    fv, x = client.fv(keys, backend="gmpy2"), keys.encrypt([3])
    before = client.objects(kind="ciphertext", limit=10_000)
    assert list(map(keys.decrypt, fv.multiply_many([(x, x)] * 6))) == [[9]] * 6
    assert client.objects(kind="ciphertext", limit=10_000) == before


@pytest.mark.parametrize("stored", [False, True])
def test_a_result_that_goes_in_again_keeps_its_noise(client, stored):
    keys = ciphermill.FvKeys.generate("seal-4096", t=1032193)
    fv, x = client.fv(keys), keys.encrypt([2])
    square = fv.multiply(x, x)
    with pytest.warns(ciphermill.CiphermillWarning, match="unlikely to decrypt"):
        fv.multiply(fv.store([square])[0] if stored else square, x)


def test_a_busy_service_is_tried_again_until_the_retries_run_out(url):
    problem = {"code": "rate-limited", "status": 429, "detail": "slow down"}
    busy = httpx.Response(429, json=problem, headers={"Retry-After": "0"})
    faults = [busy] * 3
    with proxy(url, lambda *_: faults.pop() if faults else None) as via:
        with pytest.raises(ciphermill.BusyError, match="slow down"):
            ciphermill.Client(via, retries=1).backends()
        assert len(faults) == 1
        assert "gmpy2" in [backend.name for backend in ciphermill.Client(via).backends()]


@pytest.mark.parametrize("status", [200, 404])
def test_another_kind_of_server_is_named(url, status):
    with (
        proxy(url, lambda *_: httpx.Response(status, html="<h1>Hello</h1>")) as via,
        pytest.raises(ciphermill.ServiceError) as caught,
    ):
        ciphermill.Client(via).backends()
    assert caught.value.code == "unexpected-reply"


def test_a_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = ciphermill.Client(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.05, retries=0)
        with pytest.raises(ciphermill.UnreachableError, match="ciphermill serve") as caught:
            client.backends()
    assert isinstance(caught.value.__cause__, httpx.TimeoutException)


def test_a_refusal_and_a_failure_are_typed(client):
    with pytest.raises(ciphermill.InvalidInputError, match="monic") as refused:
        client.run(poly_job(client, f=(1, 0, 2)))
    assert refused.value.problem.status == 422
    request = poly_job(client) | {"a": client.upload(b"[1, 2.5]")}
    with pytest.raises(ciphermill.JobError, match=r"coefficient 1 is 2\.5") as failed:
        client.run(request)
    assert failed.value.job.status == "failed"
    assert [job.status for job in client.run_batch([request, poly_job(client)])] == [
        "failed",
        "succeeded",
    ]


def test_waiting_can_time_out_and_the_job_be_cancelled(client):
    keys = ciphermill.FvKeys.generate("seal-4096")
    params, relin, x = client.upload_many([keys.params, keys.relin_keys, bytes(keys.encrypt([1]))])
    slow = {"op": "fv.multiply", "params": params, "relin_keys": relin, "backend": "gmpy2"}
    with pytest.raises(ciphermill.WaitTimeoutError) as caught:
        client.run(slow | {"pairs": [[x, x]] * 2000}, timeout=0.1)
    client.cancel(caught.value.job)
    with pytest.raises(ciphermill.JobError, match="cancelled"):
        client.wait(caught.value.job)


@pytest.mark.parametrize("q", [2, 12289, 2**200, 10**1000 + 7])
def test_polynomials_multiply_as_in_flint(client, q):
    a, b, f = [-3, q + 1, 7**400, 5], list(range(9)), [4, -1, 0, 2, 9, 1]
    expected = flint.fmpz_poly(a) * flint.fmpz_poly(b) % flint.fmpz_poly(f)
    assert client.multiply_polynomials(a, b, f, q) == [int(expected[i]) % q for i in range(5)]


def test_the_async_client_runs_jobs_side_by_side(url):
    keys = ciphermill.FvKeys.generate("seal-4096")

    async def squares():
        async with ciphermill.AsyncClient(url) as client:
            fv = client.fv(keys)
            with pytest.raises(ciphermill.NotFoundError):
                await client.job("job_none")
            return await asyncio.gather(
                *(fv.evaluate(fv.input(keys.encrypt([i])) ** 2 + 1) for i in range(4))
            )

    assert list(map(keys.decrypt, asyncio.run(squares()))) == [[1], [2], [5], [10]]


@pytest.mark.parametrize("name", ["Client", "FvSession"])
def test_the_async_classes_have_the_same_methods(name):
    def methods(kind):
        found = inspect.getmembers(getattr(ciphermill, kind), inspect.isfunction)
        return {n: list(inspect.signature(f).parameters) for n, f in found if n[0] != "_"}

    assert methods(name) == methods(f"Async{name}")
