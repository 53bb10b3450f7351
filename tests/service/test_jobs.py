import re
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from tests.service.work import cancel, problem, run_batch, stored_files, under_way
from tests.support.servers import wait_for


@pytest.mark.parametrize(("asked", "ran"), [("auto", "native"), ("gmpy2", "gmpy2")])
def test_products_come_in_order_and_feed_later_jobs(service, fv, asked, ran):
    job = service.run(fv.request(pairs=[[fv.a, fv.b], [fv.b, fv.b]], backend=asked))
    assert list(map(fv.decrypt, job["outputs"])) == [fv.times(fv.x, fv.y), fv.times(fv.y, fv.y)]
    metrics = job["metrics"]
    assert (metrics["backend"], metrics["fallbacks"], job["progress"]) == (ran, [], 1)
    parts = [metrics[f"{part}_s"] for part in ("queue", "load", "compute", "store")]
    assert 0 < min(parts) <= sum(parts) <= metrics["total_s"]
    service.run(fv.request(pairs=[job["outputs"]], backend=asked))


@pytest.mark.parametrize("backend", ["native", "gmpy2"])
def test_bits_are_encrypted(service, cnt, backend):
    job = service.run(cnt.request("01101", backend=backend))
    assert cnt.decrypt(job) == "01101"
    assert [warning["code"] for warning in job["warnings"]] == ["low-security"]


def test_the_baseline_is_measured_later_and_counts_each_operation(service, fv, cnt):
    jobs = [service.run(request) for request in (fv.request(1), fv.request(3), cnt.request("1"))]
    wait_for(lambda: all(service.job(job)["metrics"]["speedup"] for job in jobs), "baselines")
    one, three, _ = (service.job(job)["metrics"] for job in jobs)
    assert three["baseline_s"] == pytest.approx(3 * one["baseline_s"])
    assert one["speedup"] == pytest.approx(one["baseline_s"] / one["compute_s"])


def test_prefer_wait_gives_200_only_for_an_ended_job(service, fv):
    plain = service.http.post("/v1/jobs", json=fv.request())
    assert plain.status_code == 202
    assert plain.headers["location"] == f"/v1/jobs/{plain.json()['id']}"

    prefer = {"Prefer": "respond-async, wait=200"}
    ended = service.http.post("/v1/jobs", json=fv.request(), headers=prefer)
    assert ended.status_code == 200
    fv.check(ended.json())

    slow = service.http.post("/v1/jobs", json=fv.endless(), headers={"Prefer": "wait=0.2"})
    assert (slow.status_code, slow.json()["ended_at"]) == (202, None)
    assert slow.elapsed.total_seconds() >= 0.2
    cancel(service, slow.json())


def test_an_idempotency_key_makes_one_job_however_often_and_whenever_it_is_sent(service, fv):
    operand, headers = service.upload(fv.seal.encrypt(fv.x)), {"Idempotency-Key": str(uuid4())}
    request = fv.request(pairs=[[operand, fv.b]])

    def send(_=None):
        return service.http.post("/v1/jobs", json=request, headers=headers).json()["id"]

    with ThreadPoolExecutor(8) as pool:
        (job_id,) = set(pool.map(send, range(8)))
    fv.check(service.wait({"id": job_id}))
    assert service.http.delete(f"/v1/objects/{operand}").status_code == 204
    assert send() == job_id
    assert service.http.get("/v1/usage").json()["open_jobs"] == 0
    other = service.http.post("/v1/jobs", json=fv.request(), headers=headers)
    problem(other, 422, "idempotency-key-reused")
    for key in ("", "k" * 256):
        refused = service.http.post("/v1/jobs", json=request, headers={"Idempotency-Key": key})
        assert problem(refused, 422, "invalid-request")["field"] == "idempotency-key"


def test_cancelling_stops_the_arithmetic_and_leaves_nothing_behind(service, fv):
    before = stored_files(service)
    running = under_way(service, service.submit(fv.endless()))
    queued = service.submit(fv.endless())
    problem(service.http.delete(f"/v1/jobs/{queued['id']}"), 409, "job-not-ended")
    for job in (queued, running):
        cancelled = cancel(service, job)
        assert (cancelled["status"], cancelled["outputs"]) == ("cancelled", [])

    # Only one long job runs at a time, so this one shows that the first has stopped.
    after = service.run(fv.request(8, backend="gmpy2"))
    assert cancel(service, after)["status"] == "succeeded"
    assert service.job(queued)["attempts"] == 0
    assert len(stored_files(service) - before) == 1
    wait_for(lambda: not stored_files(service, "staging"))


def test_a_short_job_does_not_wait_behind_a_long_one(service, fv):
    long = under_way(service, service.submit(fv.endless()))
    fv.check(service.run(fv.request()))
    assert service.job(long)["status"] == "running"
    cancel(service, long)


def test_queued_jobs_that_share_a_key_run_as_one_and_keep_their_own_outputs(service, cnt):
    words = [format(number, "b") for number in range(1, 17)]
    jobs = run_batch(service, [cnt.request(word) for word in words])
    assert list(map(cnt.decrypt, jobs)) == words
    assert {job["metrics"]["ran_with"] for job in jobs} == {len(words)}
    shares = [job["metrics"]["compute_s"] / len(job["outputs"]) for job in jobs]
    assert max(shares) == pytest.approx(min(shares))


def test_jobs_under_different_keys_or_options_do_not_run_as_one(service, fv, cnt):
    zstd = fv.request(format={"compression": "zstd"})
    jobs = run_batch(service, [fv.request(), zstd, cnt.request("1"), fv.request()])
    assert [job["metrics"]["ran_with"] for job in jobs] == [2, 1, 1, 2]
    assert [service.download(jobs[i]["outputs"][0])[5] for i in (0, 1)] == [0, 2]
    fv.check(jobs[3])


def test_jobs_are_listed_in_pages_and_by_filter(service, fv, cnt):
    jobs = run_batch(service, [fv.request(), cnt.request("1"), fv.request(backend="gmpy2")])

    def listed(**query):
        return service.http.get(
            "/v1/jobs", params={"batch_id": jobs[0]["batch_id"], **query}
        ).json()

    def positions(page):
        return [[job["id"] for job in jobs].index(item["id"]) for item in page["items"]]

    first = listed(limit=2)
    rest = listed(limit=2, cursor=first["next"])
    assert (positions(first), positions(rest), rest["next"]) == ([2, 1], [0], None)
    assert rest["items"][0]["outputs"] == jobs[0]["outputs"]
    assert positions(listed(op="fv.multiply", backend="native")) == [0]
    assert positions(listed(status="failed")) == []
    assert [(job["outputs"], job["output_count"]) for job in listed(outputs=False)["items"]] == [
        ([], 1)
    ] * 3
    problem(service.http.get("/v1/jobs", params={"status": "done"}), 422, "invalid-request")


def test_a_job_and_its_outputs_expire_only_if_asked(service, fv):
    kept, passing = service.run(fv.request()), service.run(fv.request(expires_in=0.5))
    assert (kept["expires_at"], bool(passing["expires_at"])) == (None, True)
    for path in (f"jobs/{passing['id']}", f"objects/{passing['outputs'][0]}"):
        wait_for(lambda path=path: service.http.get(f"/v1/{path}").status_code == 404)
    fv.check(service.job(kept))

    assert service.http.delete(f"/v1/jobs/{kept['id']}").status_code == 204
    problem(service.http.get(f"/v1/jobs/{kept['id']}"), 404, "not-found")
    fv.check(kept)


def test_a_named_backend_that_is_not_here_refuses_the_job(service, fv):
    backends = {each["name"]: each for each in service.http.get("/v1/backends").json()["backends"]}
    assert [backends[name]["available"] for name in ("fpga", "native", "gmpy2")] == [
        False,
        True,
        True,
    ]
    response = service.http.post("/v1/jobs", json=fv.request(backend="fpga"))
    assert backends["fpga"]["reason"] in problem(response, 422, "backend-unavailable")["detail"]


def test_the_only_objects_in_a_submissions_reply_are_its_outputs(service, fv):
    """Shell scripts pick them out with grep."""
    reply = service.http.post("/v1/jobs", json=fv.request(), headers={"Prefer": "wait=60"})
    assert re.findall(r"obj_\w+", reply.text) == reply.json()["outputs"] != []


def test_a_listing_of_a_window_agrees_with_the_figures(service, fv):
    earlier, later = service.run(fv.request()), cancel(service, service.submit(fv.endless()))
    assert earlier["inputs"] == [fv.params, fv.relin_keys, fv.a, fv.b]
    assert (earlier["output_count"], later["output_count"]) == (1, 0)

    def listed(**query):
        page = service.http.get("/v1/jobs", params={"limit": 500, "outputs": False, **query})
        return [job["id"] for job in page.json()["items"]]

    middle = later["created_at"]
    assert listed(ended_since=middle) == listed(ended_since=middle, all_tenants=True)
    assert listed(ended_since=middle) == [later["id"]]
    assert listed(ended_before=middle)[0] == earlier["id"]
    total = service.http.get("/v1/stats", params={"window_s": 3600}).json()["total"]
    assert len(listed(status="cancelled", ended_since=total["start"])) == total["cancelled"]
    no_zone = service.http.get("/v1/jobs", params={"ended_since": "2030-01-01T00:00:00"})
    problem(no_zone, 422, "invalid-request")
