"""Stored runs, through the real service."""

import csv
import io
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from ciphermill_service.runtime import LEDGER_FILE
from tests.support.servers import wait_for
from tests.support.service import Service

ROUTE = "/v1/benchmarks"
SHORT = {"sizes": ["4096x32"], "seconds": 0.002}
LONG = {"sizes": ["4096x32"], "seconds": 60}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    with Service(folder, api_key="an-operator-key-for-tests", worker=False) as service:
        yield service


def start(service, options):
    reply = service.http.post(ROUTE, json=options)
    assert (reply.status_code, reply.json()["status"]) == (202, "running"), reply.text
    return reply.headers["location"]


def ended(service, path):
    return wait_for(lambda: (run := service.http.get(path).json())["ended_at"] and run)


def child_of(service):
    """The run's process and its folder."""

    def find():
        return [p for p in service.api.children() if "bench.child" in " ".join(p.cmdline())]

    [child] = wait_for(find)
    return child, Path(child.cmdline()[-1])


def wait_until_gone(child, folder):
    def gone():
        with suppress(psutil.NoSuchProcess):
            if child.status() != psutil.STATUS_ZOMBIE:
                return False
        return not folder.exists()

    wait_for(gone, "the run's process and folder to go")


@pytest.fixture(scope="module")
def finished(service):
    return ended(service, start(service, SHORT))


def test_a_run_is_stored_and_listed(service, finished):
    assert (finished["status"], finished["error"]) == ("succeeded", None)
    assert finished["cases_done"] == finished["cases_total"] == 2
    summary = {name: value for name, value in finished.items() if name != "report"}
    assert summary in service.http.get(ROUTE).json()["items"]


def test_exports_hold_the_same_figures(service, finished):
    path = f"{ROUTE}/{finished['id']}/export"
    assert service.http.get(path).json() == finished["report"]
    reply = service.http.get(path, params={"format": "csv"})
    assert reply.headers["content-disposition"] == f'attachment; filename="{finished["id"]}.csv"'
    rows = csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig")))
    medians = [f["median"] for case in finished["report"]["cases"] for f in case["figures"]]
    assert [float(row["median"]) for row in rows if row["row"] == "figure"] == medians
    assert len(medians) == 6
    assert [paper["figure"]["median"] for paper in finished["report"]["published"]] == [
        0.0021,
        0.0041,
    ]
    compared = service.http.get(path, params={"against": finished["id"]}).json()["comparison"]
    assert [one["change"] for one in compared["changes"]] == [0] * 6
    assert service.http.get(path, params={"against": "run_0"}).status_code == 404


def test_a_tenant_may_read_and_no_more(service, finished):
    tenant = service.client(service.command("keys", "create", "--tenant", "acme").stdout.strip())
    path = f"{ROUTE}/{finished['id']}"
    assert tenant.get(path).json() == finished
    assert not tenant.get(f"{ROUTE}/catalog").json()["can_start"]
    replies = tenant.post(ROUTE, json=SHORT), tenant.post(f"{path}/cancel"), tenant.delete(path)
    assert [reply.status_code for reply in replies] == [403] * 3
    assert service.client().get(path).status_code == 401


def test_the_catalog_marks_the_papers_figures(service):
    catalog = service.http.get(f"{ROUTE}/catalog").json()
    assert catalog["can_start"]
    assert any(case["default"] and case["size"] == "seal-8192" for case in catalog["cases"])
    assert {paper["figure"]["basis"] for paper in catalog["published"]} == {"published"}


@pytest.mark.parametrize(
    "options",
    [
        {"suites": ["os"]},
        {"sizes": ["huge"]},
        {"sizes": ["--out=x"]},
        {"seconds": 61},
        {"out": "x"},
        {"against": "python"},
    ],
)
def test_bad_options_start_nothing(service, options):
    before = service.http.get(ROUTE).json()
    assert service.http.post(ROUTE, json=options).status_code == 422
    assert service.http.get(ROUTE).json() == before


@pytest.mark.parametrize("run_id", ["run_0", "%00"])
def test_an_unknown_run_is_not_found(service, run_id):
    path = f"{ROUTE}/{run_id}"
    http = service.http
    replies = (
        http.get(path),
        http.get(f"{path}/export"),
        http.post(f"{path}/cancel"),
        http.delete(path),
    )
    assert [reply.status_code for reply in replies] == [404] * 4


def test_one_runs_at_a_time_without_the_services_settings_until_it_is_cancelled(service):
    path = start(service, LONG)
    child, folder = child_of(service)
    assert not {"CIPHERMILL_API_KEY", "CIPHERMILL_DATA_DIR"} & set(child.environ())
    assert service.http.post(ROUTE, json=SHORT).json()["code"] == "benchmark-running"
    report = wait_for(lambda: service.http.get(path).json()["report"])
    assert report["current_case"] == "poly.multiply, 4096x32, x^n + 1"
    assert service.http.post(f"{path}/cancel").json()["status"] == "cancelled"
    export = service.http.get(f"{path}/export").json()
    assert export["unfinished"] == "This run was stopped after 0 of 2 cases."
    wait_until_gone(child, folder)
    assert service.http.get(path).json()["status"] == "cancelled"
    assert service.http.delete(path).status_code == 204
    assert service.http.get(path).status_code == 404


def test_a_crash_fails_the_run(service):
    path = start(service, LONG)
    child_of(service)[0].kill()
    run = ended(service, path)
    assert (run["status"], run["error"]) == ("failed", "its process exited with status -9")


def test_a_run_dies_with_the_service_and_gives_up_its_place(service):
    path = start(service, LONG)
    child, folder = child_of(service)
    service.api.kill()
    wait_until_gone(child, folder)
    with closing(sqlite3.connect(service.data_dir / LEDGER_FILE)) as db, db:
        db.execute("UPDATE benchmark_runs SET seen_at = seen_at - 60")
    service.api.start()
    assert service.http.get(path).json()["error"] == "the service stopped during the run"
    second = start(service, LONG)
    child, folder = child_of(service)
    assert service.http.delete(second).status_code == 204
    wait_until_gone(child, folder)
    assert service.http.get(path).json()["status"] == "failed"
