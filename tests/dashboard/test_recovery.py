"""Pages keep the reader's state through a refresh, and errors go once their cause has.

The service here has separate workers, on Redis and PostgreSQL.
"""

import json
import re
import signal

import pytest
from playwright.sync_api import expect

from tests.service.work import Fv
from tests.support.servers import Postgres, Redis, wait_for
from tests.support.service import Service

OPERATOR = "an-operator-key-for-tests"
RUNS = "/v1/benchmarks"


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="module")
def service(tmp_path_factory, postgres):
    with Redis() as redis:
        shared = {"queue_url": redis.url, "ledger_url": postgres.new_database(), "worker": False}
        folder = tmp_path_factory.mktemp("fleet")
        with Service(folder, api_key=OPERATOR, threads=1, **shared) as service:
            service.add_worker()
            yield service


def small_job(service):
    operand = service.upload(b"\x07")
    return service.run({"op": "int.multiply", "a": operand, "b": operand})


def test_a_refresh_keeps_a_hidden_series_a_selection_and_a_scroll(tab, service):
    page = tab.page
    page.set_viewport_size({"width": 480, "height": 900})
    tab.sign_in(OPERATOR, "live", "Live")
    plot = tab.plot("Latency")
    plot.locator(".legendtoggle").first.click()
    hidden = "plot => plot._fullData[0].visible === 'legendonly'"
    wait_for(lambda: plot.evaluate(hidden))
    table = page.get_by_role("region", name="Backends")
    table.evaluate("table => table.scrollLeft = 60")
    table.get_by_role("rowheader", name="gmpy2").select_text()

    small_job(service)
    expect(tab.rows("Backends").filter(has_text="native").locator("td").nth(2)).to_have_text("1")
    wait_for(lambda: plot.evaluate("plot => plot.data[1].y.some(Boolean)"))
    assert plot.evaluate(hidden)
    assert table.evaluate("table => table.scrollLeft") == 60
    assert page.evaluate("getSelection().toString()") == "gmpy2"


def test_a_click_on_cancel_outlasts_a_refresh(tab, service):
    page, job = tab.page, service.submit(Fv(service.http).endless())
    try:
        tab.sign_in(OPERATOR, f"job?id={job['id']}", "fv.multiply")
        bar = page.get_by_role("progressbar")
        before = bar.get_attribute("value")
        tab.button("Cancel the job").hover()
        page.mouse.down()
        expect(bar).not_to_have_attribute("value", before)
        page.mouse.up()
        expect(page.locator(".badge")).to_have_text("cancelled")
    finally:
        service.http.post(f"/v1/jobs/{job['id']}/cancel")


def test_a_hung_service_is_noticed_and_so_is_its_return(tab, service):
    tab.sign_in(OPERATOR, "live", "Live")
    service.api.popen.send_signal(signal.SIGSTOP)
    try:
        expect(tab.page.locator("#alert")).to_have_text("The service is slow to answer.")
    finally:
        service.api.popen.send_signal(signal.SIGCONT)
    expect(tab.page.locator("#alert")).to_be_empty()


def test_an_error_page_heals_when_the_ledger_is_back(tab, postgres):
    tab.sign_in(OPERATOR, "start", "Get started")
    postgres.stop()
    try:
        expect(tab.page.locator("#alert")).to_contain_text("database")
        tab.expect_title("Get started")
        tab.open("jobs", "This page cannot be shown")
    finally:
        postgres.start()
    tab.expect_title("Jobs")
    expect(tab.page.locator("#alert")).to_be_empty()


def test_an_outage_heals_on_a_page_that_does_not_refresh_itself(tab):
    page = tab.page
    tab.sign_in(OPERATOR, "jobs", "Jobs")
    page.get_by_label("Job id").fill("half typed")
    page.route("**/v1/jobs?*", lambda route: route.fulfill(body="<p>A proxy's page"))
    tab.button("Refresh").click()
    expect(page.locator("#alert")).to_have_text("The service does not answer.")
    page.unroute_all()
    expect(page.locator("#alert")).to_be_empty()
    expect(page.get_by_label("Job id")).to_have_value("half typed")


def test_charts_come_when_their_library_does(tab, service):
    page = tab.page
    tab.sign_in(OPERATOR, f"job?id={small_job(service)['id']}", "int.multiply")
    page.route("**/plotly.js", lambda route: route.abort())
    page.reload()
    expect(tab.card("Where its time went")).to_contain_text("has not loaded")
    page.unroute_all()
    assert tab.chart_rows("Where its time went")[0][0] == "Queued"


def test_runs_that_are_deleted_elsewhere_block_nothing(tab, service):
    page = tab.page
    run = service.http.post(RUNS, json={"sizes": ["4096x32"], "seconds": 60}).json()["id"]
    try:
        tab.sign_in(OPERATOR, f"benchmarks?run={run}&against=run_gone", "Benchmarks")
        expect(page.get_by_role("status")).to_contain_text("Running: ")
        expect(page.get_by_text("The run to compare with is no longer stored.")).to_be_visible()
    finally:
        service.http.delete(f"{RUNS}/{run}")
    expect(page.get_by_text("this address names is no longer stored.")).to_be_visible()
    expect(tab.button("Start a run")).to_be_visible()
    expect(page.locator("#alert")).to_be_empty()


def test_an_address_that_asks_too_much_has_a_way_on(tab, service):
    page = tab.page
    made = service.command("keys", "create", "--tenant", "guest", "--json")
    tab.sign_in(OPERATOR, "live?tenants=all", "Live")
    tab.button("Sign out").click()
    tab.enter_key(json.loads(made.stdout)["key"])
    tab.expect_title("Live")
    expect(page.get_by_text("These are your own jobs.")).to_be_visible()

    tab.open("jobs?cursor=0", re.compile("cannot be shown"))
    page.get_by_role("link", name="Start over").click()
    tab.expect_title("Jobs")


def test_an_outage_leaves_a_half_typed_key_alone(tab):
    page = tab.page
    tab.open("jobs", "Sign in")
    page.get_by_label("API key").fill("half")
    page.route("**/v1/**", lambda route: route.abort())
    expect(page.locator("#alert")).to_have_text("The service does not answer.")
    page.unroute_all()
    expect(page.locator("#alert")).to_be_empty()
    expect(page.get_by_label("API key")).to_have_value("half")
