"""Each page, on a service with API keys, two stored runs and 100,000 stored jobs."""

import csv
import json
import re

import pytest
from playwright.sync_api import expect

from tests.dashboard import history
from tests.dashboard.history import MARKUP
from tests.service.work import Fv
from tests.support.servers import wait_for
from tests.support.service import Service

OPERATOR = "an-operator-key-for-tests"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("pages"), api_key=OPERATOR, threads=1) as service:
        history.add_jobs(service, "default")
        history.add_run(service, "run_old", native_s=0.004, gmpy2_s=0.2)
        history.add_run(service, "run_new", native_s=0.002, gmpy2_s=0.21)
        yield service


def new_key(service, tenant):
    return json.loads(service.command("keys", "create", "--tenant", tenant, "--json").stdout)


@pytest.fixture(scope="module")
def guest(service):
    """A key of another tenant, who is no operator. Real jobs run under it."""
    return new_key(service, "guest")["key"]


def expect_jobs(tab, numbers):
    expect(tab.rows("Jobs").locator("td:last-child")).to_have_text([f"job_{n}" for n in numbers])


def test_a_run_says_what_each_figure_is(tab):
    tab.sign_in(OPERATOR, "", "Benchmarks")
    assert tab.chart_rows("fv.multiply") == [
        ("native", "2 ms"),
        ("gmpy2", "210 ms 105× scaled"),
        ("SEAL", "10 ms 5×"),
        ("fpga-sim, 150 MHz", "4 ms projected"),
        ("HEAT", "4.35 ms published"),
    ]
    plot = tab.plot("fv.multiply")
    assert plot.evaluate("plot => plot.layout.xaxis.type") == "log"
    marks = plot.evaluate(
        "plot => plot.data.filter(trace => trace.error_x)"
        ".map(({name, marker, x}) => [name, marker.symbol, marker.color == marker.line.color, x])"
    )
    assert marks == [
        ["measured", "circle", True, [0.002]],
        ["scaled", "circle", False, [0.21]],
        ["measured", "circle", True, [0.01]],
        ["projected", "diamond", False, [0.004]],
        ["published", "square", False, [0.00435]],
    ]
    legend = tab.page.get_by_role("list", name="Legend").locator(".mark + b")
    expect(legend).to_have_text(["measured", "scaled", "projected", "published"])
    assert tab.cells("Targets") == [
        ["fv.multiply, heat", "against SEAL", "at least 4×", "5×", "met"]
    ]

    expect(tab.fact("HEAT (fv.multiply)")).to_contain_text("FPGA-Based High-Performance Parallel")

    tab.page.get_by_text("All figures", exact=True).click()
    figures = tab.cells("All figures")
    assert figures[5][1:4] == ["fpga-sim: cycles", "simulated", "600,000 cycles"]
    assert figures[3][1:4] == ["fpga-sim: the simulator's own time", "simulated", "3 s"]
    assert figures[2][-2] == "SEAL on 1 thread takes 5× as long as native on 1 thread"
    assert "Computing on Encrypted Data, HPCA 2019" in figures[6][-1]


def test_runs_are_compared_and_exported(tab, service):
    tab.sign_in(OPERATOR, "benchmarks", "Benchmarks")
    tab.page.get_by_label("Compare with").select_option("run_old")
    assert [row[1:] for row in tab.cells("Comparison")[:3]] == [
        ["native", "measured", "4 ms", "2 ms", "−50%, better"],
        ["gmpy2", "scaled", "200 ms", "210 ms", "+5%"],
        ["SEAL", "measured", "10 ms", "10 ms", "0%"],
    ]
    tab.page.get_by_label("Run", exact=True).select_option("run_old")
    expect(tab.rows("Comparison").first).to_contain_text("+100%, worse")
    expect(tab.rows("Targets")).to_contain_text("missed")

    def saved(kind):
        with tab.page.expect_download() as download:
            tab.button(f"Export {kind.upper()}").click()
        assert download.value.suggested_filename == f"run_old.{kind}"
        return download.value.path().read_text("utf-8-sig")

    assert not [row for row in tab.cells("Comparison") if "own time" in row[1]]
    exported = json.loads(saved("json"))
    assert exported.pop("comparison")["changes"][0]["outcome"] == "worse"
    assert exported == service.http.get("/v1/benchmarks/run_old").json()["report"]
    assert exported["published"][0]["figure"]["contender"] == "HEAT"
    first = next(csv.DictReader(saved("csv").splitlines()))
    assert (first["contender"], float(first["median"])) == ("native", 0.004)


def test_live_sums_up_every_stored_job(tab):
    tab.sign_in(OPERATOR, "live?window=3600", "Live")
    for label, seconds in (("p50", 0.02), ("p95", 0.4), ("p99", 8)):
        number, unit = tab.tile(label).inner_text().split()
        assert float(number) * {"s": 1, "ms": 1e-3}[unit] == pytest.approx(seconds, rel=0.015)
    throughput = float(tab.tile("Throughput").inner_text().removesuffix("/s"))
    assert throughput == pytest.approx(99_000 / 3600, rel=0.02)
    counts = [tab.tile(label).inner_text() for label in ("Workers", "Failed", "Fallbacks")]
    assert counts == ["1", "1,000", "1,000"]
    by_backend = {row[0]: row[3] for row in tab.cells("Backends")}
    assert by_backend == {"fpga": "0", "fpga-sim": "0", "native": "98,000", "gmpy2": "1,000"}
    rates = tab.plot("Jobs a second").evaluate("plot => plot.data.map(trace => trace.y)")
    assert [60 * sum(each) for each in rates] == pytest.approx([99_000, 1000])
    lines = tab.plot("Latency").evaluate("plot => plot.data.map(trace => trace.y.filter(Boolean))")
    assert [line[3] for line in lines[:2]] == pytest.approx([0.02, 0.4], rel=0.011)

    tab.tile("Fallbacks").get_by_role("link").click()
    expect_jobs(tab, range(99_999, 97_500, -100))


def test_lives_links_list_the_jobs_that_it_counted(tab, service, guest):
    http = service.client(guest)
    jobs = [http.submit(Fv(http).endless()) for _ in range(2)]
    try:
        tab.sign_in(OPERATOR, "live?tenants=all", "Live")
        expect(tab.tile("Queue depth")).to_have_text("1")
        tab.tile("Queue depth").get_by_role("link").click()
        expect(tab.rows("Jobs")).to_have_text(re.compile(f"guest{jobs[1]['id']}$"))
        tab.rows("Jobs").get_by_role("link").click()
        expect(tab.fact("Tenant")).to_have_text("guest")
        expect(tab.button("Cancel the job")).to_have_count(0)
    finally:
        for job in jobs:
            http.wait(http.post(f"/v1/jobs/{job['id']}/cancel").json())

    history.end_now(service, "job_500")
    tab.open("live", "Live")
    expect(tab.tile("Failed")).to_have_text("1")
    tab.tile("Failed").get_by_role("link").click()
    expect_jobs(tab, [500])


def test_a_speedup_names_its_threads_and_is_not_shown_for_the_baseline(tab, service, guest):
    http = service.client(guest)
    operand = http.upload(bytes(range(256)))
    request = {"op": "int.multiply", "a": operand, "b": operand}
    jobs = [http.run(request | {"backend": name}) for name in ("native", "gmpy2")]
    wait_for(lambda: all(http.job(job)["metrics"]["speedup"] for job in jobs), "baselines")
    tab.sign_in(guest, "jobs", "Jobs")
    on_gmpy2, on_native = (row[4] for row in tab.cells("Jobs")[:2])
    assert (on_gmpy2, on_native.partition("×")[2]) == ("–", " on 1 thread")
    tab.open(f"job?id={jobs[0]['id']}", "int.multiply")
    expect(tab.page.get_by_text("on 1 thread, over gmpy2 on 1")).to_be_visible()
    tab.open(f"job?id={jobs[1]['id']}", "int.multiply")
    expect(tab.tile("Backend")).to_have_text("gmpy2")
    expect(tab.page.locator("main")).not_to_contain_text(re.compile("Speedup|Against gmpy2"))


def test_the_list_is_filtered_and_paged_by_the_service(tab):
    page = tab.page
    tab.sign_in(OPERATOR, "jobs", "Jobs")
    expect_jobs(tab, range(100_000, 99_975, -1))
    for turn, first in (("Older", 99_975), ("Older", 99_950), ("Newer", 99_975)):
        tab.button(turn).click()
        expect_jobs(tab, range(first, first - 25, -1))
    page.reload()
    expect_jobs(tab, range(99_975, 99_950, -1))
    tab.button("Older").click()
    expect_jobs(tab, range(99_950, 99_925, -1))
    page.reload()
    for first in (99_975, 100_000):
        tab.button("Newer").click()
        expect_jobs(tab, range(first, first - 25, -1))

    page.get_by_label("Status").select_option("failed")
    expect_jobs(tab, range(100_000, 97_500, -100))
    page.get_by_label("Operation").select_option("fv.multiply")
    expect(page.get_by_text("No job matches.")).to_be_visible()
    page.go_back()
    expect_jobs(tab, range(100_000, 97_500, -100))

    fetched = page.evaluate(
        "performance.getEntriesByType('resource').map(each => [each.name, each.decodedBodySize])"
    )
    assert max(size for _, size in fetched) < 50_000, fetched

    page.get_by_label("Job id").fill(" job_1 ")
    tab.button("Open").click()
    assert tab.chart_rows("Where its time went") == [
        ("Queued", "5 ms · 25%"),
        ("Loading", "2 ms · 10%"),
        ("Computing", "10 ms · 50%"),
        ("Storing", "1 ms · 5%"),
        ("The rest", "2 ms · 10%"),
    ]


def test_a_shared_jobs_times_are_shares_of_their_sum(tab, service):
    history.change_metrics(service, "job_2", parts=2, compute_s=0.032)
    tab.sign_in(OPERATOR, "job?id=job_2", "poly.multiply")
    assert tab.chart_rows("Where its time went")[2] == ("Computing", "32 ms · 80%")
    expect(tab.page.get_by_text("summed over 2 parts")).to_be_visible()


def test_a_ckks_job_shows_its_precision_and_its_headroom(tab, service):
    history.change_metrics(service, "job_3", precision_bits=24, headroom_bits=18)
    tab.sign_in(OPERATOR, "job?id=job_3", "fv.multiply")
    expect(tab.fact("Precision")).to_have_text("24 bits, estimated")
    expect(tab.fact("Largest value")).to_contain_text("2^18")


def test_a_simulated_job_shows_its_cycles(tab, service, guest):
    http = service.client(guest)
    operand = http.upload(bytes(range(256)))
    job = http.run({"op": "int.multiply", "a": operand, "b": operand, "backend": "fpga-sim"})
    cycles, waiting = job["metrics"]["cycles"], job["metrics"]["memory_wait_cycles"]
    assert 0 < waiting < cycles

    tab.sign_in(guest, f"job?id={job['id']}", "int.multiply")
    rows = tab.chart_rows("The overlay’s cycles, simulated")
    assert [(name, text.split()[0]) for name, text in rows] == [
        ("Computing", f"{cycles - waiting:,}"),
        ("Waiting for memory", f"{waiting:,}"),
    ]
    expect(tab.card("The overlay’s cycles")).to_contain_text("projected at")
    expect(tab.tile("Speedup")).to_have_count(0)

    tab.page.set_viewport_size({"width": 320, "height": 700})
    plot = tab.plot("The overlay’s cycles")
    expect(plot.locator(".main-svg").first).to_have_attribute("width", re.compile(r"^2\d\d$"))
    wait_for(lambda: not tab.labels_cut_off(plot), "the labels to fit")


def test_pages_follow_jobs_and_outlast_an_outage(tab, service, guest):
    page, http = tab.page, service.client(guest)
    tab.sign_in(guest, "live", "Live")
    expect(tab.tile("Queue depth")).to_have_text("0")

    page.route("**/v1/stats?*", lambda route: route.abort())
    expect(page.get_by_role("alert")).to_have_text("The service does not answer.")
    page.unroute("**/v1/stats?*")
    expect(page.locator("#alert")).to_be_empty()

    # Jobs under other keys do not run as one, so the later of these have to wait.
    jobs = [http.submit(Fv(http).endless()) for _ in range(2)]
    try:
        expect(page.get_by_text("1 running")).to_be_visible()
        expect(tab.tile("Queue depth")).to_have_text("1")
        tab.tile("Queue depth").get_by_role("link").click()
        tab.rows("Jobs").get_by_role("link").click()
        tab.button("Cancel the job").click()
        expect(page.locator(".badge")).to_have_text("cancelled")
        expect(tab.fact("Outputs")).to_have_text("None stored")
        expect(tab.fact("Inputs")).to_contain_text(http.job(jobs[1])["inputs"][0])
        assert http.job(jobs[1])["status"] == "cancelled"
        tab.open(f"job?id={jobs[0]['id']}", "fv.multiply")
        expect(page.get_by_role("progressbar")).to_be_visible()
    finally:
        for job in jobs:
            http.post(f"/v1/jobs/{job['id']}/cancel")
    expect(page.locator(".badge")).to_have_text("cancelled")


def test_an_api_key_is_asked_for_and_opens_only_its_own(tab, service):
    page, made = tab.page, new_key(service, "newcomer")
    tab.open("job?id=job_1", "Sign in")
    tab.enter_key("wrong")
    expect(page.get_by_text("That key is unknown or revoked.")).to_be_visible()
    tab.enter_key(f" {made['key']} ")
    expect(page.get_by_text("There is no job with the id 'job_1'.")).to_be_visible()

    tab.open("benchmarks", "Benchmarks")
    expect(page.get_by_text("Starting a run needs an operator’s API key.")).to_be_visible()
    expect(tab.button("Delete")).to_have_count(0)
    tab.button("Sign out").click()
    tab.expect_title("Sign in")
    assert page.evaluate("[sessionStorage.length, localStorage.length]") == [0, 0]

    tab.sign_in(made["key"], "live?window=3600", "Live")
    expect(page.get_by_label("All tenants")).to_have_count(0)
    expect(tab.tile("Failed")).to_have_text("0")
    tab.open("start", "Get started")
    assert made["key"] not in page.content() + "".join(tab.requests)
    assert service.command("keys", "revoke", made["id"]).returncode == 0
    expect(page.get_by_text("That key is unknown or revoked.")).to_be_visible()


def test_text_stays_text(tab):
    page = tab.page

    def shows(text):
        expect(page.locator("main")).to_contain_text(text)
        assert page.locator("main img, main a[href='/'], main svg a").count() == 0

    tab.sign_in(OPERATOR, "job?id=job_100", "poly.multiply")
    shows(f"{MARKUP} (bad-input)")
    tab.open("job?id=job_99", "fv.multiply")
    shows(f"Passed over native: {MARKUP}")
    tab.open("job?id=<img src=x>", "This page cannot be shown")
    shows("<img src=x>")

    tab.open("benchmarks", "Benchmarks")
    assert tab.chart_rows("poly.multiply") == [("<b>x</b>&lt;", "1 s")]
    plot = tab.plot("poly.multiply")
    expect(plot.locator(".annotation-text")).to_have_text("<i>y</i>")
    point = plot.locator(".point").first
    wait_for(lambda: point.hover(force=True) or plot.locator(".hovertext").count())
    expect(plot.locator(".hovertext")).to_contain_text(MARKUP)
    shows(f"poly.multiply, broken{MARKUP}")


def test_by_keyboard_alone(tab):
    page, press = tab.page, tab.page.keyboard.press
    tab.sign_in(OPERATOR, "start", "Get started")
    tab.tab_to(page.get_by_role("link", name="Jobs", exact=True))
    press("Enter")
    expect(page.get_by_role("heading", name="Jobs")).to_be_focused()

    tab.tab_to(page.get_by_label("Status"))
    press("f")
    expect_jobs(tab, range(100_000, 97_500, -100))
    expect(page.get_by_label("Status")).to_be_focused()
    tab.tab_to(tab.button("Older"))
    for first in (97_500, 95_000):
        press("Enter")
        expect_jobs(tab, range(first, first - 2500, -100))
    tab.tab_to(tab.rows("Jobs").get_by_role("link").first)
    press("Enter")
    expect(tab.card("Details")).to_contain_text("job_95000")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 320)])
def test_every_page_fits_and_is_accessible(tab, scheme, width):
    tab.page.emulate_media(color_scheme=scheme)
    tab.page.set_viewport_size({"width": width, "height": 700})

    def check():
        tab.await_charts()
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.accessibility_faults() == []

    tab.open("start", "Sign in")
    check()
    tab.enter_key(OPERATOR)
    tab.expect_title("Get started")
    check()
    for address, title in {
        "benchmarks?against=run_old": "Benchmarks",
        "live?window=3600": "Live",
        "jobs": "Jobs",
        "job?id=job_99": "fv.multiply",
    }.items():
        tab.open(address, title)
        check()


def test_a_narrow_table_keeps_its_row_headings_in_sight(tab):
    tab.page.set_viewport_size({"width": 320, "height": 700})
    tab.sign_in(OPERATOR, "benchmarks", "Benchmarks")
    tab.page.get_by_text("All figures", exact=True).click()
    row = tab.rows("All figures").first
    row.scroll_into_view_if_needed()
    tab.page.get_by_role("region", name="All figures").evaluate("table => table.scrollLeft = 400")
    for heading in row.get_by_role("rowheader").all():
        expect(heading).to_be_in_viewport(ratio=0.99)
    expect(row.get_by_role("rowheader")).to_have_text(["fv.multiply, heat", "native"])


def test_charts_follow_the_theme_and_the_window(tab):
    page = tab.page
    tab.sign_in(OPERATOR, "job?id=job_1", "fv.multiply")

    def expect_text_colour(colour):
        expect(page.locator("body")).to_have_css("color", colour)
        expect(page.locator(".ytick text").first).to_have_css("fill", colour)

    dark_text, light_text = "rgb(25, 30, 39)", "rgb(231, 234, 240)"
    expect_text_colour(dark_text)
    page.emulate_media(color_scheme="dark")
    expect_text_colour(light_text)
    page.get_by_label("Theme").select_option("Light")
    expect_text_colour(dark_text)
    page.reload()
    expect_text_colour(dark_text)

    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator(".main-svg").first).to_have_attribute("width", re.compile(r"^3\d\d$"))
