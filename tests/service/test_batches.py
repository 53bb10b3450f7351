import codecs
import json
from uuid import uuid4

from tests.service.work import problem, under_way

LINES = {"Content-Type": "application/jsonl"}


def events(response):
    """The name and data of each server-sent event."""
    assert response.headers["content-type"].startswith("text/event-stream")
    for line in response.iter_lines():
        if line.startswith("event: "):
            name = line.removeprefix("event: ")
        elif line.startswith("data: "):
            yield name, json.loads(line.removeprefix("data: "))


def test_a_json_lines_file_runs_as_users_save_it(service, fv, cnt):
    lines = [json.dumps(fv.request()), "", json.dumps(cnt.request("10")), "  ", ""]
    body = codecs.BOM_UTF8 + "\r\n".join(lines).encode()
    headers = {**LINES, "Idempotency-Key": str(uuid4())}
    response = service.http.post("/v1/batches", content=body, headers=headers)
    assert response.status_code == 202
    batch = service.http.get(response.headers["location"], headers={"Prefer": "wait=200"}).json()
    assert (batch["ended"], batch["counts"]["succeeded"]) == (True, 2)
    fv.check(batch["jobs"][0])
    assert cnt.decrypt(batch["jobs"][1]) == "10"
    assert (
        service.http.post("/v1/batches", content=body, headers=headers).json()["id"] == batch["id"]
    )


def test_a_batch_with_one_bad_job_is_refused_whole_and_says_which(service, fv):
    newest = service.http.get("/v1/jobs", params={"limit": 1}).json()["items"]
    jobs = [fv.request(), fv.request(params="obj_unknown")]
    document = problem(service.http.post("/v1/batches", json={"jobs": jobs}), 422, "unknown-object")
    assert (document["index"], document["field"]) == (1, "jobs[1].params")

    body = json.dumps(jobs[0]) + "\n\n{oops\n"
    document = problem(
        service.http.post("/v1/batches", content=body, headers=LINES), 400, "invalid-json"
    )
    assert document["detail"].startswith("line 3: ")
    problem(service.http.post("/v1/batches", content="\n", headers=LINES), 422, "invalid-request")
    after = service.http.get("/v1/jobs", params={"limit": 1}).json()["items"]
    assert [job["id"] for job in after] == [job["id"] for job in newest]


def test_events_follow_a_batch_through_progress_to_its_cancellation(service, fv):
    batch = service.http.post(
        "/v1/batches", json={"jobs": [fv.request(), fv.endless(), fv.endless()]}
    ).json()
    quick, running, queued = (job["id"] for job in batch["jobs"])
    path, latest, names, cancelled = f"/v1/batches/{batch['id']}", {}, [], False
    with service.http.stream("GET", f"{path}/events") as response:
        for name, job in events(response):
            names.append(name)
            latest[job.get("id")] = job
            ready = len(latest) == 3 and latest[quick]["ended_at"] and latest[running]["progress"]
            if ready and not cancelled:
                assert latest[queued]["status"] == "queued"
                cancelled = service.http.post(f"{path}/cancel").json()["ended"]
    assert names == ["job"] * (len(names) - 1) + ["end"]
    fv.check(latest[quick])
    assert latest[running]["status"] == latest[queued]["status"] == "cancelled"


def test_events_of_one_job_start_with_its_present_state(service, fv):
    job = under_way(service, service.submit(fv.request(12, backend="gmpy2")))
    with service.http.stream("GET", f"/v1/jobs/{job['id']}/events") as response:
        *states, end = events(response)
    assert states[0][1]["progress"] > 0
    assert end == ("end", {})
    fv.check(states[-1][1])
