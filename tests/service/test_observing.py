"""Health, metrics, logs, live figures and the schema."""

import json
import math
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from prometheus_client.parser import text_string_to_metric_families

from ciphermill_service.ledger.bins import percentile, time_bin
from tests.service.work import cancel, run_batch, under_way
from tests.support.servers import wait_for


def sample(service, name, **labels):
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    samples = (each for family in families for each in family.samples if each.name == name)
    return sum(each.value for each in samples if labels.items() <= each.labels.items())


def test_it_is_alive_and_ready(service):
    assert [service.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]


def test_metrics_count_jobs_and_name_no_ids(service, fv):
    def ended():
        return sample(service, "ciphermill_jobs_ended_total", backend="native", status="succeeded")

    before, job = ended(), service.run(fv.request())
    wait_for(lambda: ended() == before + 1)
    assert sample(service, "ciphermill_job_seconds_count", phase="compute") >= 1
    assert sample(service, "ciphermill_http_requests_total", route="/v1/jobs/{job_id}") >= 1
    assert job["id"] not in service.http.get("/metrics").text

    long = service.submit(fv.endless())
    wait_for(lambda: sample(service, "ciphermill_open_jobs", lane="gmpy2:long", status="running"))
    assert sample(service, "ciphermill_workers", backend="native") == 1
    cancel(service, long)


def test_logs_are_json_and_tie_a_request_to_its_job(service, fv):
    headers = {"X-Request-Id": "trace-17", "Prefer": "wait=200"}
    response = service.http.post("/v1/jobs", json=fv.request(), headers=headers)
    assert response.headers["x-request-id"] == "trace-17"

    def records(**fields):
        lines = map(json.loads, service.api.log.split("\n")[:-1])
        return [line["message"] for line in lines if fields.items() <= line.items()]

    job_id = response.json()["id"]
    wait_for(lambda: records(request_id="trace-17") == ["job accepted", "request"])
    wait_for(lambda: sorted(records(job_id=job_id)) == ["job accepted", "job succeeded"])


def test_live_figures_agree_with_the_jobs(service, fv):
    def stats():
        return service.http.get("/v1/stats", params={"window_s": 86_400}).json()

    before = stats()["total"]
    run_batch(service, [fv.request()] * 3)
    running, queued = under_way(service, service.submit(fv.endless())), service.submit(fv.endless())
    busy = stats()
    assert (busy["queued"], busy["running"], busy["workers"]) == (1, 1, 1)
    cancel(service, queued), cancel(service, running)

    after = stats()
    total = after["total"]
    assert [total[status] - before[status] for status in ("succeeded", "cancelled")] == [3, 2]
    assert sum(step["succeeded"] for step in after["series"]) == total["succeeded"]
    jobs = service.http.get("/v1/jobs", params={"status": "succeeded", "limit": 500}).json()[
        "items"
    ]
    times = sorted(job["metrics"]["total_s"] for job in jobs)
    assert total["p95_s"] == pytest.approx(times[math.ceil(0.95 * len(times)) - 1], rel=0.01)


@given(st.lists(st.floats(1e-5, 1e5), min_size=1), st.sampled_from([0.5, 0.95, 0.99]))
def test_a_percentile_from_bins_is_within_one_percent(times, share):
    exact = sorted(times)[math.ceil(share * len(times)) - 1]
    assert percentile(Counter(map(time_bin, times)), share) == pytest.approx(exact, rel=0.01)


def test_the_schema_describes_real_requests_and_replies(service, fv, cnt):
    document = service.http.get("/openapi.json").json()

    def validator(content):
        (described, *_) = content.values()
        return Draft202012Validator({**described["schema"], "components": document["components"]})

    submit = document["paths"]["/v1/jobs"]["post"]
    requests = validator(submit["requestBody"]["content"])
    for request in (fv.request(), cnt.request("01")):
        requests.validate(request)
        assert not requests.is_valid({**request, "unknown": 1})
    validator(submit["responses"]["200"]["content"]).validate(service.run(fv.request()))
    validator(submit["responses"]["4XX"]["content"]).validate(service.http.post("/v1/jobs").json())
    for path in ("jobs", "objects", "backends", "limits", "usage", "stats"):
        content = document["paths"][f"/v1/{path}"]["get"]["responses"]["200"]["content"]
        validator(content).validate(service.http.get(f"/v1/{path}").json())
