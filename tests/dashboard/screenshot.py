"""Usage: python -m tests.dashboard.screenshot REPORT.json PICTURE.png

Takes the README's picture: the benchmark page, showing a few cases of a recorded run.
"""

import sys
import tempfile
from pathlib import Path

from ciphermill_bench.report import Report
from tests.dashboard.history import store_run
from tests.dashboard.tab import DESKTOP, Tab
from tests.support.browser import chromium
from tests.support.service import Service

CASES = ("fv.multiply, heat", "fv.multiply, seal-8192", "cnt.encrypt, toy", "cnt.encrypt, small")


def main(recorded, picture):
    report = Report.model_validate_json(Path(recorded).read_bytes())
    report.cases = [case for case in report.cases if case.title in CASES]
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(folder, worker=False) as service,
        chromium() as browser,
    ):
        store_run(service, "run_recorded", report)
        tab = Tab(browser.new_page(locale="en-US", viewport=DESKTOP), service.url)
        tab.open("benchmarks", "Benchmarks")
        tab.await_charts()
        tab.page.wait_for_timeout(3000)  # Plotly fits the margins to the labels after it has drawn
        charts = tab.page.locator(".charts").bounding_box()
        frame = {"x": 0, "y": 0, **DESKTOP, "height": charts["y"] + charts["height"] + 10}
        tab.page.screenshot(path=picture, clip=frame)


if __name__ == "__main__":
    main(*sys.argv[1:])
