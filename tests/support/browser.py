"""The Chromium on the PATH, through Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

# Long enough for a loaded machine. Only a failing test waits it out.
PATIENCE_MS = 90_000
expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def chromium():
    path = shutil.which("chromium")
    assert path, "chromium is not installed; `make test` installs it"
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        with playwright.chromium.launch(executable_path=path, args=flags) as browser:
            yield browser
