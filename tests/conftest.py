import gc

import pytest
from hypothesis import HealthCheck, settings

from tests.support import launcher

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks every imported module


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    launcher.forking = item.get_closest_marker("long") is None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_skipped((yield))


def _failed_if_skipped(report):
    """`make test` installs all that the tests need, so a skip hides a fault."""
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr}"
    return report
