"""Keys, the walls between tenants, and the limits on each."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.work import Cnt, Fv, cancel, problem, run_batch, stored_files, under_way
from tests.support.servers import wait_for
from tests.support.service import Service

OWNER_KEY = "the-operators-own-key"


def new_key(service, tenant):
    return json.loads(service.command("keys", "create", "--tenant", tenant, "--json").stdout)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    settings = {"api_key": OWNER_KEY, "log_level": "debug", "allowed_origins": "http://app.test"}
    with Service(tmp_path_factory.mktemp("tenants"), **settings) as service:
        service.keys = {name: new_key(service, name) for name in ("ann", "bob")}
        yield service


@pytest.fixture
def ann(shared):
    return shared.client(shared.keys["ann"]["key"])


@pytest.fixture
def bob(shared):
    return shared.client(shared.keys["bob"]["key"])


def everything_on_disk(service):
    files = (path for path in service.folder.rglob("*") if path.is_file())
    return b"".join(path.read_bytes() for path in files)


def test_with_no_key_only_this_machine_is_served(service):
    for host in ("localhost:1", "127.0.0.1", "[::1]:8000"):
        assert service.http.get("/v1/jobs", headers={"Host": host}).status_code == 200
    for host in ("example.test", "localhost.example.test", "[", ""):
        problem(service.http.get("/v1/jobs", headers={"Host": host}), 403, "foreign-host")
    assert service.http.get("/v1/jobs", headers={"Origin": service.url}).status_code == 200
    for origin in ("http://example.test", "null", "http://127.0.0.1:1"):
        problem(service.http.post("/v1/objects", headers={"Origin": origin}), 403, "foreign-origin")


def test_every_route_under_v1_asks_for_a_key(shared):
    stranger = shared.client()
    for path, methods in stranger.get("/openapi.json").json()["paths"].items():
        for method in methods if path.startswith(("/v1", "/metrics")) else ():
            response = stranger.request(method, path)
            problem(response, 401, "unauthorized")
            assert response.headers["www-authenticate"] == "Bearer"
    problem(shared.client("cmk_wrong").get("/v1/jobs"), 401, "unauthorized")
    assert stranger.get("/readyz", headers={"Host": "example.test"}).status_code == 200


def test_only_listed_origins_may_call_from_a_browser(shared):
    for origin, allowed in (("http://app.test", "http://app.test"), ("http://other.test", None)):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        response = shared.client().options("/v1/jobs", headers=headers)
        assert response.headers.get("access-control-allow-origin") == allowed


def test_a_key_is_kept_only_as_a_hash_and_can_be_revoked(shared):
    made = new_key(shared, "cy")
    client = shared.client(made["key"])
    assert client.get("/v1/usage").json()["tenant"] == "cy"
    assert made["key"].encode() not in everything_on_disk(shared)

    assert shared.command("keys", "revoke", made["id"]).returncode == 0
    wait_for(lambda: client.get("/v1/usage").status_code == 401)
    listed = json.loads(shared.command("keys", "list", "--json").stdout)
    assert [key["tenant"] for key in listed if key["revoked_at"]] == ["cy"]


def test_only_an_operator_sees_the_jobs_of_all_tenants(shared, ann, bob):
    job = ann.run(Fv(ann).request())
    for path in ("/v1/jobs", f"/v1/jobs/{job['id']}"):
        problem(bob.get(path, params={"all_tenants": True}), 403, "forbidden")
        assert job["id"] in shared.http.get(path, params={"all_tenants": True}).text
    assert shared.http.get(f"/v1/jobs/{job['id']}").status_code == 404
    assert job["tenant"] == "ann"


def test_what_is_anothers_looks_like_what_does_not_exist(shared, ann, bob):
    hers, his = Fv(ann), Fv(bob)
    (job,) = run_batch(ann, [hers.request()])
    live = ann.submit(hers.endless())

    def answers(object_id, job_id, batch_id):
        responses = [
            *(bob.get(f"/v1/objects/{object_id}{tail}") for tail in ("", "/info")),
            bob.delete(f"/v1/objects/{object_id}"),
            *(
                bob.post(f"/v1/objects/{verb}", json={"ids": [object_id]})
                for verb in ("download", "delete")
            ),
            bob.post("/v1/jobs", json=his.request(pairs=[[his.a, object_id]])),
            *(bob.get(f"/v1/jobs/{job_id}{tail}") for tail in ("", "/events")),
            bob.post(f"/v1/jobs/{job_id}/cancel"),
            bob.delete(f"/v1/jobs/{job_id}"),
            *(bob.get(f"/v1/batches/{batch_id}{tail}") for tail in ("", "/events")),
            bob.post(f"/v1/batches/{batch_id}/cancel"),
            bob.get("/v1/jobs", params={"batch_id": batch_id}),
        ]
        text = repr([(response.status_code, response.text) for response in responses])
        return text.replace(object_id, "O").replace(job_id, "J").replace(batch_id, "B")

    nothing = answers("obj_none", "job_none", "batch_none")
    assert answers(hers.a, live["id"], job["batch_id"]) == nothing
    assert answers(job["outputs"][0], job["id"], job["batch_id"]) == nothing
    sha256 = ann.get(f"/v1/objects/{hers.a}/info").json()["sha256"]
    assert bob.get("/v1/objects", params={"sha256": sha256}).json()["items"] == []
    assert hers.params not in bob.get("/v1/objects").text
    assert job["id"] not in bob.get("/v1/jobs").text
    stats = bob.get("/v1/stats").json()
    assert (stats["queued"], stats["running"]) == (0, 0)
    for path in ("/metrics", "/v1/stats?all_tenants=true"):
        problem(bob.get(path), 403, "forbidden")
        assert shared.http.get(path).status_code == 200

    assert ann.job(live)["ended_at"] is None
    cancel(ann, live)
    hers.check(ann.job(job))


def test_tenants_do_not_share_idempotency_keys(ann, bob):
    headers = {"Idempotency-Key": "the same"}
    jobs = [http.post("/v1/jobs", json=Fv(http).request(), headers=headers) for http in (ann, bob)]
    assert len({response.json()["id"] for response in jobs}) == 2


def test_tenants_take_turns(ann, bob):
    hers, his = Fv(ann), Fv(bob)
    blocker = under_way(ann, ann.submit(hers.endless()))
    backlog = [ann.submit(hers.request(6, backend="gmpy2")) for _ in range(4)]
    late = bob.submit(his.request(6, backend="gmpy2"))
    cancel(ann, blocker)
    started = bob.wait(late)["started_at"]
    assert sum(ann.wait(job)["started_at"] < started for job in backlog) <= 1


def test_plain_bits_are_shown_nowhere_and_erased_however_the_job_ends(shared, ann):
    bits, cnt = "0110100110010110" * 4 + "111", Cnt(ann)
    blocker = under_way(ann, ann.submit(Fv(ann).endless()))
    waiting = ann.submit(cnt.request(bits * 100, backend="gmpy2"))
    assert len(stored_files(shared, "plain")) == 1
    replies = [
        ann.post("/v1/jobs", json=cnt.request(bits), headers={"Idempotency-Key": "bits"}),
        ann.post("/v1/jobs", json=cnt.request(bits), headers={"Idempotency-Key": "bits"}),
        ann.post("/v1/jobs", json=cnt.request(bits + "2")),
        ann.post("/v1/jobs", json=cnt.request([bits])),
        ann.post("/v1/jobs", json=cnt.request(bits, public_key="obj_none")),
        ann.post("/v1/jobs", content=json.dumps(cnt.request(bits))[:-1]),
        ann.get("/v1/jobs", params={"bits": bits}),
    ]
    assert cnt.decrypt(ann.wait(replies[0].json())) == bits
    cancel(ann, waiting), cancel(ann, blocker)

    wait_for(lambda: not stored_files(shared, "plain"))
    assert not any(bits in reply.text for reply in replies)
    assert bits.encode() not in everything_on_disk(shared)


def test_each_limit_has_its_answer(tmp_path):
    limits = {
        "max_object_bytes": 1_000_000,
        "max_request_bytes": 20_000,
        "max_request_values": 1000,
        "max_request_objects": 2,
        "max_batch_jobs": 3,
        "max_compute_bytes": 1_000_000,
        "max_batch_outputs": 8,
        "max_job_outputs": 20,
        "max_job_seconds": 1,
        "max_job_memory_bytes": 4_000_000,
        "max_storage_bytes": 2_500_000,
        "max_open_jobs": 3,
        "max_requests_per_second": 20,
    }
    with Service(tmp_path, worker=False, object_expiry_s=3600, **limits) as service:
        http = service.http
        assert http.get("/v1/limits").json() == limits
        fv, cnt = Fv(http), Cnt(http)
        assert http.get(f"/v1/objects/{fv.a}/info").json()["expires_at"]

        def post(path, **body):
            return wait_for(lambda: (r := http.post(path, **body)).status_code != 429 and r)

        problem(post("/v1/objects", content=iter([bytes(1_000_001)])), 413, "too-large")
        problem(post("/v1/jobs", content=iter([bytes(20_001)])), 413, "too-large")
        problem(post("/v1/jobs", json=[0] * 1001), 413, "too-large")
        problem(post("/v1/objects/delete", json={"ids": ["a", "b", "c"]}), 413, "too-large")
        problem(post("/v1/batches", json={"jobs": [cnt.request("1")] * 4}), 413, "too-large")
        problem(post("/v1/batches", json={"jobs": [cnt.request("111")] * 3}), 413, "too-large")
        problem(post("/v1/jobs", json=cnt.request("1" * 21)), 422, "too-many-outputs")
        problem(post("/v1/jobs", json=fv.request()), 422, "needs-too-much-memory")
        problem(
            post("/v1/jobs", json=cnt.request("1" * 20, backend="fpga-sim")), 422, "takes-too-long"
        )

        jobs = post("/v1/batches", json={"jobs": [cnt.request("1")] * 3}).json()["jobs"]
        full = wait_for(
            lambda: "queue-full" in (r := http.post("/v1/jobs", json=cnt.request("1"))).text and r
        )
        problem(full, 429, "queue-full")
        assert full.headers["retry-after"] == "1"
        assert len(stored_files(service, "plain")) == 3
        post(f"/v1/jobs/{jobs[0]['id']}/cancel")

        room = limits["max_storage_bytes"] - wait_for(
            lambda: http.get("/v1/usage").json().get("stored_bytes")
        )
        fillers = [post("/v1/objects", content=bytes(room // 2)).json()["id"] for _ in range(2)]
        problem(post("/v1/objects", content=b"12"), 413, "storage-quota")
        problem(post("/v1/jobs", json=cnt.request("1")), 413, "storage-quota")
        post("/v1/objects/delete", json={"ids": fillers})
        assert post("/v1/jobs", json=cnt.request("1")).status_code == 202

        def burst():
            with ThreadPoolExecutor(8) as pool:
                responses = pool.map(lambda _: http.get("/v1/limits"), range(60))
            return next((each for each in responses if each.status_code == 429), None)

        limited = wait_for(burst)
        problem(limited, 429, "rate-limited")
        assert int(limited.headers["retry-after"]) >= 1
