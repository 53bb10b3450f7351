"""POST /v1/compute, on an embedded service and on a fleet."""

import json
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

from tests.service.work import (
    Cnt,
    Fv,
    cnt_keys,
    decrypt_bits,
    patched_python,
    problem,
    stored_files,
)
from tests.support.servers import Redis, wait_for
from tests.support.service import Service

PAIR = [["operand_0", "operand_1"]]


def framed(job, *operands):
    contents = [json.dumps(job).encode(), *operands]
    return b"".join(struct.pack("<Q", len(data)) + data for data in contents)


def post(http, job, *operands, **options):
    return http.post("/v1/compute", content=framed(job, *operands), **options)


def ended(response):
    """The job and its outputs."""
    assert response.status_code == 200, response.text
    rest, contents = response.content, []
    while rest:
        end = 8 + struct.unpack_from("<Q", rest)[0]
        contents.append(rest[8:end])
        rest = rest[end:]
    return json.loads(contents[0]), contents[1:]


def operands(fv):
    return [fv.seal.encrypt(values) for values in (fv.x, fv.y)]


def check_product(fv, **changes):
    job, [product] = ended(post(fv.http, fv.request(pairs=PAIR, **changes), *operands(fv)))
    assert fv.seal.decrypt(product) == fv.times(fv.x, fv.y)
    return job


def integers(*values):
    request = {"op": "int.multiply", "a": "integer_0", "b": f"integer_{len(values) - 1}"}
    return request, *(value.to_bytes(40, "little") for value in values)


def count(service, metric):
    lines = service.http.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(metric))


def test_a_call_stores_nothing_and_counts_as_a_job(service, fv):
    metrics = ("ciphermill_jobs_accepted_total", "ciphermill_jobs_ended_total")

    def state():
        live = service.http.get("/v1/stats").json()["total"]["succeeded"]
        return [live, *(count(service, metric) for metric in metrics)]

    files, before = stored_files(service), state()
    job = check_product(fv)
    assert (stored_files(service), state()) == (files, [each + 1 for each in before])
    assert job["inputs"] == [fv.params, fv.relin_keys]
    assert int(job["output_noise_budget_bits"][0]) == job["metrics"]["noise_budget_bits"]
    problem(service.http.get(f"/v1/objects/{job['outputs'][0]}"), 404, "not-found")
    timed = wait_for(lambda: (now := service.job(job))["metrics"]["speedup"] and now, "a speedup")
    assert timed["metrics"]["compute_s"] == job["metrics"]["compute_s"]


def test_keys_may_come_with_it_and_are_never_taken_for_another_calls(service, fv):
    other = Fv(service.http, type(fv.seal)())
    request = fv.request(pairs=PAIR, params="params_2", relin_keys="operand_3")
    for each in (fv, other):
        keys = each.seal.params_bytes, each.seal.relin_bytes
        _, [product] = ended(post(service.http, request, *operands(each), *keys))
        assert each.seal.decrypt(product) == each.times(each.x, each.y)


def test_plain_bits_never_reach_the_disk(service, cnt):
    bits = "0110100110010110" * 2 + "111"
    _, outputs = ended(post(service.http, cnt.request(bits)))
    assert decrypt_bits(outputs, cnt_keys()[2]) == bits
    files = (path for path in service.folder.rglob("*") if path.is_file())
    assert not any(bits.encode() in path.read_bytes() for path in files)


def test_calls_and_jobs_of_one_tenant_all_get_turns(service, fv):
    def work(number):
        if number % 2:
            return fv.check(service.run(fv.request()))
        assert ended(post(service.http, *integers(number, 7)))[1] == [bytes([number * 7])]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(1, 33)))


def test_a_bad_body_is_refused_by_name(service, fv):
    http, (a, b), request = service.http, operands(fv), fv.request(pairs=PAIR)
    for body in (b"", b"\1\0", framed(request, a, b)[:-1]):
        problem(http.post("/v1/compute", content=body), 400, "length-mismatch")
    problem(http.post("/v1/compute", json=request), 415, "unsupported-media-type")
    assert problem(post(http, request, a), 422, "invalid-request")["field"] == "pairs[0][1]"
    assert "operand 2" in problem(post(http, request, a, b, b), 422, "invalid-request")["detail"]
    twice = fv.request(pairs=[["operand_0", "ciphertext_0"]])
    assert "two names" in problem(post(http, twice, a), 422, "invalid-request")["detail"]
    assert problem(post(http, request, a, b[:-1]), 422, "truncated")["object"] == "operand_1"
    assert problem(post(http, request, a, cnt_keys()[1]), 422, "secret-key")["index"] == 1
    problem(post(http, request | {"params": "obj_none"}, a, b), 422, "unknown-object")
    problem(post(http, request, *[b""] * 4097), 413, "call-too-large")
    options = {"params": {"noise_budget_bits": "nan"}}
    problem(post(http, request, a, b, **options), 422, "invalid-request")


def test_a_fault_that_only_the_worker_sees_fails_its_job(service, fv):
    (a, b), files = operands(fv), stored_files(service)
    job, outputs = ended(post(service.http, fv.request(pairs=PAIR), a, b[:-8] + b"\xff" * 8))
    assert (job["status"], outputs) == ("failed", [])
    assert (job["error"]["code"], job["error"]["object"]) == ("out-of-range", "operand_1")
    assert stored_files(service) == files


def test_a_long_call_goes_on_as_a_job(service, fv):
    request = fv.request(pairs=PAIR * 6, backend="gmpy2")
    response = post(service.http, request, *operands(fv), headers={"Prefer": "wait=0.001"})
    job = response.json()
    assert (response.status_code, response.headers["location"]) == (202, f"/v1/jobs/{job['id']}")
    fv.check(service.wait(job))
    assert [fv.decrypt(each) for each in job["operands"]] == [fv.x, fv.y]


def test_a_long_call_is_cancelled_when_its_caller_goes(service, fv):
    body, files = framed(fv.endless(pairs=PAIR * 5000), *operands(fv)), stored_files(service)
    head = f"POST /v1/compute HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", service.http.base_url.port)) as connection:
        connection.sendall(head.encode() + body)
        running = {"params": {"status": "running"}}
        [job] = wait_for(lambda: service.http.get("/v1/jobs", **running).json()["items"], "a job")
    wait_for(lambda: service.job(job)["status"] == "cancelled", "the cancellation")
    wait_for(lambda: stored_files(service) == files, "its operands to go")


CRASHES = """
import os
from ciphermill_core.evaluator.operations.int_multiply import IntMultiply

def run(self, request, run, original=IntMultiply.run):
    if run.backend.name == "native" and run.inputs.load(request.a, bytes)[0] == 13:
        raise RuntimeError
    if run.inputs.load(request.a, bytes)[0] == 66 and not os.path.exists(__file__ + ".done"):
        open(__file__ + ".done", "w").close()
        os._exit(1)
    return original(self, request, run)

IntMultiply.run = run
"""


def test_a_call_has_a_jobs_key_limits_fallback_and_isolation(tmp_path):
    limits = {"max_compute_bytes": 4096, "max_job_outputs": 2, "api_key": "the-one-and-only-key"}
    with Service(tmp_path, patched_python(tmp_path, CRASHES), **limits) as service:
        http = service.http
        problem(post(service.client(), *integers(2, 3)), 401, "unauthorized")
        problem(post(http, integers(2)[0], bytes(4096)), 413, "call-too-large")
        problem(post(http, Cnt(service).request("101")), 422, "too-many-outputs")
        job, outputs = ended(post(http, *integers(13, 2)))
        assert (job["backend"], outputs) == ("gmpy2", [bytes([26])])
        assert job["metrics"]["fallbacks"][0]["backend"] == "native"
        assert ended(post(http, *integers(66, 2)))[1] == [bytes([132])]
        assert (tmp_path / "sitecustomize.py.done").exists()


def test_on_a_fleet_the_reply_is_the_same(tmp_path):
    with Redis() as redis, Service(tmp_path, queue_url=redis.url) as service:
        service.add_worker()
        fv = Fv(service.http)
        usage = service.http.get("/v1/usage").json()["stored_bytes"]
        job = check_product(fv)
        assert int(job["output_noise_budget_bits"][0]) == job["metrics"]["noise_budget_bits"]
        assert service.job(job)["status"] == "succeeded"
        assert service.http.get("/v1/usage").json()["stored_bytes"] == usage
