"""The dashboard in one tab of the browser, as its reader sees it."""

import re
from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser import PATIENCE_MS

AXE = Path(__file__).with_name("node_modules") / "axe-core/axe.min.js"
DESKTOP = {"width": 1280, "height": 900}


class Tab:
    def __init__(self, page, url):
        self.page, self.url = page, url
        self.errors, self.requests = [], []
        page.set_default_timeout(PATIENCE_MS)
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("console", self._logged)

    def _logged(self, message):
        # The page shows a refused request itself, and some tests cause one.
        refusal = message.text.startswith("Failed to load") and re.search(
            r"/v1/|plotly", message.location["url"]
        )
        if message.type == "error" and not refusal:
            self.errors.append(message.text)

    def reset(self):
        """Forget the key, the settings and the faults, and stop whatever is polling."""
        self.page.unroute_all()
        self.page.get_by_label("Theme").select_option("Auto")
        self.page.evaluate("sessionStorage.clear(); localStorage.clear()")
        self.open("job?id=none", re.compile("Sign in|cannot be shown"))
        self.page.emulate_media(color_scheme="light")
        self.page.set_viewport_size(DESKTOP)
        self.errors, self.requests = [], []

    def open(self, address, title):
        # The page before may have the same title.
        self.page.evaluate("document.querySelector('h1')?.remove()")
        self.page.goto(f"{self.url}/#/{address}")
        self.expect_title(title)

    def sign_in(self, key, address, title):
        self.open(address, "Sign in")
        self.enter_key(key)
        self.expect_title(title)

    def enter_key(self, key):
        expect(self.page.get_by_label("API key")).to_be_focused()
        self.page.keyboard.insert_text(key)
        self.page.keyboard.press("Enter")

    def expect_title(self, title):
        expect(self.page.locator("main:not([aria-busy]) h1")).to_have_text(title)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def card(self, title):
        return self.page.locator(".card", has=self.page.get_by_role("heading", name=title))

    def tile(self, label):
        return self.page.locator(f".tiles dt:text-is('{label}') + dd")

    def fact(self, name):
        return self.page.locator(f".facts dt:text-is('{name}') + dd")

    def rows(self, table):
        return self.page.get_by_role("region", name=table, exact=True).locator("tbody tr")

    def cells(self, table):
        self.rows(table).first.wait_for()
        return self.rows(table).evaluate_all(
            "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
        )

    def plot(self, title):
        plot = self.card(title).locator(".js-plotly-plot")
        plot.locator(".main-svg .xy").first.wait_for(state="attached")
        return plot

    def chart_rows(self, title):
        """The labels that are drawn on either side of each row of a chart."""
        plot = self.plot(title)
        plot.locator(".y2tick").first.wait_for(state="attached")
        sides = (plot.locator(f".{axis}tick text").all_text_contents() for axis in ("y", "y2"))
        return [(left, " ".join(right.split())) for left, right in zip(*sides, strict=True) if left]

    def labels_cut_off(self, plot):
        return plot.evaluate(
            """plot => [...plot.querySelectorAll("text")].filter(label => {
                const [inner, outer] = [label, plot].map(each => each.getBoundingClientRect());
                const beyond = Math.max(outer.left - inner.left, inner.right - outer.right);
                return inner.width && beyond > 1;
            }).map(label => label.textContent)"""
        )

    def await_charts(self):
        for chart in self.page.locator("ciphermill-chart").all():
            chart.locator(".main-svg .xy").first.wait_for(state="attached")

    def tab_to(self, control):
        """Press Tab until the control has the focus."""
        control.wait_for()
        for _ in range(60):
            if control.evaluate("element => element.matches(':focus-visible')"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {control}")

    def accessibility_faults(self):
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text())
        violations = self.page.evaluate(
            "axe.run({exclude: '.js-plotly-plot'}, {resultTypes: ['violations']})"
            ".then(results => results.violations)"
        )
        return [(each["id"], node["html"]) for each in violations for node in each["nodes"]]
