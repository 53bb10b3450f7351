"""Reports as words, CSV and Markdown."""

import csv
import io
from pathlib import Path

import pytest

from ciphermill_bench import page, wording
from ciphermill_bench.report import Report
from ciphermill_bench.spreadsheet import to_csv

DOCS = Path(__file__).parents[2] / "docs"


def figure(contender, median, **more):
    spread = {"low": 0.9 * median, "high": 1.1 * median, "samples": 9}
    return {"contender": contender, "median": median, "checked": True, **spread, **more}


CASE = {"suite": "fv", "operation": "fv.multiply"}
MISSED = {"text": "ratio", "bound": "at least", "goal": 10, "unit": "×", "value": 8, "met": False}
REPORT = Report.model_validate(
    {
        "format": 1,
        "started_at": "2026-01-02T03:04:05Z",
        "seconds": 60,
        "host": {"processor": "CPU", "cores": 2, "memory_bytes": 1, "system": "Linux", "load": 0},
        "versions": {},
        "missing": {},
        "cases": [
            {
                **CASE,
                "size": "hepcloud",
                "figures": [
                    figure("gmpy2", 4, basis="scaled"),
                    figure("native", 0.5, threads=2),
                    figure("fpga-sim", 100, basis="simulated"),
                ],
                "targets": [MISSED],
            },
            {**CASE, "size": "heat", "error": '=1+1, "x"\ny'},
        ],
    }
)


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0.002814, "s", "2.81 ms"),
        (0.000682, "s", "682 µs"),
        (0.99996, "s", "1,000 ms"),
        (1234.5, "s", "1,234 s"),
        (0, "s", "0 µs"),
        (3.43e8, "bytes", "343 MB"),
        (870_000, "cycles", "870,000 cycles"),
        (4.256, "×", "4.26×"),
    ],
)
def test_amounts(value, unit, text):
    assert wording.amount(value, unit) == text


def test_csv_has_every_figure_and_verdict_and_no_formula():
    *figures, target, error = csv.DictReader(io.StringIO(to_csv(REPORT), newline=""))
    assert [(row["contender"], row["basis"], float(row["median"])) for row in figures] == [
        ("gmpy2", "scaled", 4),
        ("native", "measured", 0.5),
        ("fpga-sim", "simulated", 100),
    ]
    assert (target["goal"], target["value"], target["outcome"]) == ("10.0", "8.0", "missed")
    assert (error["size"], error["note"]) == ("heat", '\'=1+1, "x"\ny')


def test_a_page_keeps_its_prose_and_marks_what_was_not_measured():
    blocks = "".join(f"<!-- figures: {name} -->\nold\n<!-- end -->\n" for name in ("fv", "targets"))
    text = page.rewrite(f"Before\n{blocks}After\n", REPORT)
    assert (text[:7], text[-6:], "old" in text) == ("Before\n", "After\n", False)
    assert "| Work | native on 2 threads | gmpy2 | Published |" in text
    assert "| 500 ms ±10% | 4 s ±10%, scaled | 26.7 s (HEPCloud) |" in text
    assert "| fpga-sim | 100 s ±10%, simulated |" in text
    assert "| at least 10× | 8× | **missed** |" in text
    assert page.rewrite(text, REPORT) == text


def test_the_manual_shows_the_stored_report():
    report = Report.model_validate_json((DOCS / "performance.json").read_bytes())
    text = (DOCS / "performance.md").read_text(encoding="utf-8")
    assert page.rewrite(text, report) == text, "run `make bench-page`"
    assert not [case.title for case in report.cases if case.error]


@pytest.mark.parametrize(("value", "text"), [(9.999, "just under 10×"), (9.9, "9.9×")])
def test_a_miss_is_not_rounded_to_its_goal(value, text):
    assert wording.found(REPORT.cases[0].targets[0].model_copy(update={"value": value})) == text
