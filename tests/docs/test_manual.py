"""The commands and code that the docs show run, and their links lead somewhere.

A page's `sh` and `python` blocks run in order in one scratch folder, against a live service. An
`output` block holds what the block before it prints, where … stands for any text. A block under
the comment `<!-- not run: why -->` is left out.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.service import Service

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run: .+? -->\n+)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page):
    found = BLOCK.findall(page.read_text())
    kinds = ("sh", "python", "output")
    return [(kind, text) for left_out, kind, text in found if kind in kinds and not left_out]


def name(page):
    return page.name


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("manual")) as service:
        yield service


@pytest.mark.filterwarnings("ignore::ciphermill.CiphermillWarning")
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=name)
def test_the_page_runs(page, service, tmp_path, monkeypatch, capfd):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CIPHERMILL_URL", service.url)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    variables, printed = {"__name__": "__main__"}, ""
    for kind, text in blocks(page):
        if kind == "output":
            pattern = ".*".join(map(re.escape, text.split("…")))
            assert re.fullmatch(pattern, printed, re.DOTALL), printed
        elif kind == "python":
            exec(compile(text, page.name, "exec"), variables)
        else:
            assert subprocess.call(["bash", "-eo", "pipefail", "-c", text]) == 0, text
        printed = capfd.readouterr().out


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_its_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)\)", PAGES[0].read_text()))
    assert listed == set(map(name, PAGES[1:]))


def test_every_make_target_that_the_docs_name_exists():
    listing = subprocess.run(["make", "help"], cwd=ROOT, capture_output=True, text=True).stdout
    named = {
        t for p in PAGES for t in re.findall(r"(?:^|`)make ([a-z][\w-]*)", p.read_text(), re.M)
    }
    assert {"demo", "test"} <= named <= {line.split()[0] for line in listing.splitlines()}
