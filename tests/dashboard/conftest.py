import pytest

from tests.dashboard.tab import Tab
from tests.support.browser import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser, service):
    """Whatever a test does, the page may log no error and ask nothing of another host."""
    with browser.new_context(locale="en-US", viewport={"width": 1280, "height": 900}) as context:
        tab = Tab(context.new_page(), service.url)
        yield tab
        assert tab.errors == []
        assert [url for url in tab.requests if not url.startswith(f"{service.url}/")] == []
