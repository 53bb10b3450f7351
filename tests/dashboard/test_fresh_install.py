"""A service with no key and no past, used as the first page says."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.service import Service


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("fresh"), threads=1) as service:
        yield service


@pytest.mark.long
def test_from_the_first_page_to_a_job_and_a_stored_run(tab, service, tmp_path):
    page = tab.page
    tab.open("jobs", "Jobs")
    expect(page.get_by_text("There are no jobs yet.")).to_be_visible()
    tab.open("live", "Live")
    expect(page.get_by_text("No job has ended in this window.")).to_be_visible()
    tab.open("benchmarks", "Benchmarks")
    assert tab.chart_rows("fv.multiply") == [
        ("HEPCloud", "26.7 s published"),
        ("HEAT", "4.35 ms published"),
    ]

    tab.open("", "Get started")
    assert ["native", "available"] in [row[:2] for row in tab.cells("Backends")]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell = ["bash", "-ec", page.locator("pre").inner_text()]
    printed = subprocess.check_output(shell, cwd=tmp_path, env=os.environ | {"PATH": path})
    assert printed.endswith(b"1,4,9\n")
    page.get_by_role("link", name="See your latest job").click()
    tab.expect_title("fv.multiply")
    expect(tab.tile("Backend")).to_have_text("native")
    expect(tab.tile("Speedup")).to_have_text(re.compile(r"\d×"))
    [job] = service.http.get("/v1/jobs").json()["items"]
    shown = float(tab.tile("Speedup").inner_text().removesuffix("×"))
    assert shown == pytest.approx(job["metrics"]["speedup"], rel=0.005)
    assert [name for name, _ in tab.chart_rows("Against gmpy2")] == ["native", "Baseline"]

    tab.open("", "Live")
    expect(page.get_by_text("1 job succeeded")).to_be_visible()

    tab.open("start", "Get started")
    tab.button("Run the benchmarks").click()
    expect(page.get_by_role("status")).to_contain_text("Running: fv.multiply, ")
    expect(page.get_by_role("timer")).to_have_text(re.compile(r"^\d+:\d\d so far$"))
    tab.button("Stop").click()
    expect(page.get_by_label("Run", exact=True)).to_contain_text("cancelled")

    # The request is the page's own, but for the sizes and time that keep the run short.
    def shorten(route):
        assert route.request.post_data_json == {"operations": ["poly.multiply"]}
        short = {"sizes": ["4096x32"], "seconds": 0.002}
        route.continue_(post_data=route.request.post_data_json | short)

    page.route(re.compile(r"/v1/benchmarks\??$"), shorten)
    page.get_by_label("Cases").select_option("poly.multiply")
    tab.button("Start a run").click()
    expect(page.get_by_label("Run", exact=True)).to_contain_text(
        "· poly.multiply, 4096x32 · 2 cases"
    )
    drawn = [name for name, _ in tab.chart_rows("poly.multiply")]
    assert [drawn.count(name) for name in ("native", "gmpy2", "block multiplier")] == [2, 2, 2]

    page.on("dialog", lambda dialog: dialog.accept())
    tab.button("Delete").click()
    expect(page.get_by_label("Run", exact=True).locator("option")).to_have_count(1)
    assert [run["status"] for run in service.http.get("/v1/benchmarks").json()["items"]] == [
        "cancelled"
    ]


def test_its_files_are_compressed_revalidated_and_under_a_policy(service):
    policy = service.http.get("/").headers["content-security-policy"].split("; ")
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy)

    library = service.http.get("/dashboard/plotly.js")
    plain = service.http.get("/dashboard/plotly.js", headers={"accept-encoding": "identity"})
    assert library.content == plain.content
    assert library.num_bytes_downloaded < plain.num_bytes_downloaded / 2
    cached = {"if-none-match": library.headers["etag"]}
    assert service.http.get("/dashboard/plotly.js", headers=cached).status_code == 304
    assert service.http.get("/dashboard/main.js", headers=cached).status_code == 200

    for name in ("routes.py", "..%2Froutes.py", "%2e%2e"):
        assert service.http.get(f"/dashboard/{name}").status_code == 404
