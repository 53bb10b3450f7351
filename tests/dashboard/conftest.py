import pytest

from tests.dashboard.tab import DESKTOP, Tab
from tests.support.browser import chromium


@pytest.fixture(scope="module")
def shared_tab(service):
    """One for a module, since a new one takes seconds to start and to compile Plotly."""
    with chromium() as browser:
        yield Tab(browser.new_page(locale="en-US", viewport=DESKTOP), service.url)


@pytest.fixture
def tab(shared_tab, service):
    """Whatever a test does, the page may log no error and ask nothing of another host."""
    yield shared_tab
    errors, requests = shared_tab.errors, shared_tab.requests
    shared_tab.reset()
    assert errors == []
    assert [url for url in requests if not url.startswith(f"{service.url}/")] == []
