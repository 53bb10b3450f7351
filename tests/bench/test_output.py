"""Reports as words, CSV and Markdown."""

import csv
import io
import json
from pathlib import Path

import pytest
from rich.console import Console

from ciphermill_bench import page, terminal, wording
from ciphermill_bench.comparison import compare
from ciphermill_bench.export import Export
from ciphermill_bench.report import Report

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


def rows_of(report, **more):
    text = Export(**dict(report), **{"unfinished": None} | more).to_csv()
    return list(csv.DictReader(io.StringIO(text, newline="")))


def loaded(report, load):
    return report.model_copy(update={"host": report.host.model_copy(update={"load": load})})


def test_csv_has_every_figure_and_verdict_and_no_formula():
    *figures, target, error = rows_of(REPORT)[:5]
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
    assert "| fpga-sim: the simulator's own time | 100 s ±10%, simulated |" in text
    assert "| at least 10× | 8× | **missed** |" in text
    assert page.rewrite(text, REPORT) == text


def test_a_second_report_has_its_own_tables_and_outdates_the_first():
    hepcloud = REPORT.cases[0]
    host = REPORT.host.model_copy(update={"processor": "Other", "load": 9})
    cases = [hepcloud.model_copy(update={"suite": "caller", "figures": hepcloud.figures[1:2]})]
    second = REPORT.model_copy(update={"host": host, "cases": cases})
    blocks = (f"<!-- figures: {name} -->\n<!-- end -->" for name in ("fv", "caller.caller"))
    old, new = (page.rewrite(block, REPORT, second) for block in blocks)
    assert "*CPU, 2 cores, 2026-01-02.*\n" in old
    assert "hepcloud" not in old
    assert "*Other, 2 cores, 2026-01-02.* **The machine was busy" in new
    assert "| fv.multiply, hepcloud | native on 2 threads | 500 ms ±10% |" in new


def test_the_manual_shows_the_stored_reports():
    names = [f"performance{part}.json" for part in ("", "-caller", "-schemes", "-workloads")]
    reports = [Report.model_validate_json((DOCS / name).read_bytes()) for name in names]
    text = (DOCS / "performance.md").read_text(encoding="utf-8")
    assert page.rewrite(text, *reports) == text, "run `make bench-page`"
    assert not [case.title for report in reports for case in report.cases if case.error]
    assert not [report.current_case for report in reports if report.current_case]


@pytest.mark.parametrize(("value", "text"), [(9.999, "just under 10×"), (9.9, "9.9×")])
def test_a_miss_is_not_rounded_to_its_goal(value, text):
    assert REPORT.cases[0].targets[0].model_copy(update={"value": value}).found == text


def test_csv_holds_the_rest_of_the_page():
    report = loaded(REPORT, 1.6).model_copy(
        update={"versions": {"SEAL": "4.4"}, "missing": {"FLINT": "=install"}}
    )
    rows = rows_of(report, unfinished="Stopped.", comparison=compare(report, REPORT, "run_1"))

    def cells(kind, *columns):
        return [[row[name] for name in columns] for row in rows if row["row"] == kind]

    assert cells("figure", "threads", "ratio", "in_words")[0] == [
        "1",
        "8.0",
        "gmpy2 on 1 thread takes 8× as long as native on 2 threads",
    ]
    assert cells("published", "contender", "median") == [["HEPCloud", "26.67"], ["HEAT", "0.00435"]]
    assert "Homomorphic Computing on Encrypted Data" in cells("published", "source")[1][0]
    assert cells("comparison", "contender", "other_median") == [["gmpy2", "4.0"], ["native", "0.5"]]
    assert cells("caution", "note")[1:] == [
        ["Stopped."],
        [
            "The machine was busy, with a load of 1.6 on 2 cores, "
            "so these times and ratios may be far off."
        ],
    ]
    assert cells("version", "subject", "note") == [["SEAL", "4.4"]]
    assert cells("missing", "subject", "note") == [["FLINT", "'=install"]]


def test_the_terminal_names_thread_counts_and_draws_no_ratio_from_the_simulator():
    console = Console(width=100, record=True, file=io.StringIO())
    terminal.print_case(console, REPORT.cases[0])
    lines = [" ".join(line.split()) for line in console.export_text().splitlines()]
    assert lines[3:7] == [
        "gmpy2 1 4 s ±10% 9 8× scaled",
        "native 2 500 ms ±10% 9 measured",
        "fpga-sim 100 s ±10% 9 simulated",
        "ratio: the time over that of native on 2 threads",
    ]


def run_with(seconds, cycles, load=0):
    exact = {"low": cycles, "high": cycles, "samples": 1}
    figures = [
        figure("native", seconds),
        figure("fpga-sim", 100 * seconds, basis="simulated"),
        figure("fpga-sim", cycles, basis="simulated", quantity="cycles", unit="cycles", **exact),
    ]
    cases = [{**CASE, "size": "heat", "figures": figures}]
    return loaded(Report.model_validate(REPORT.model_dump() | {"cases": cases}), load)


@pytest.mark.parametrize(
    ("this", "other", "outcome", "cautions"),
    [
        (run_with(1, 9), run_with(2, 8), "better", 0),
        (run_with(2, 9), run_with(1, 8), "worse", 0),
        (run_with(1, 9), run_with(1.1, 8), None, 0),
        (run_with(1, 9), run_with(2, 8, load=3), None, 1),
        (run_with(2, 9, load=3), run_with(1, 8), None, 1),
    ],
)
def test_a_comparison_judges_only_what_it_can_trust(this, other, outcome, cautions):
    found = compare(this, other, "run_1")
    assert [(one.figure.subject, one.outcome) for one in found.changes] == [
        ("native", outcome),
        ("fpga-sim: cycles", "worse"),
    ]
    assert len(found.cautions) == cautions


def test_a_report_of_the_first_release_opens_whole():
    def holds(new, old):
        if isinstance(old, dict):
            return all(holds(new[name], value) for name, value in old.items())
        if isinstance(old, list):
            return all(holds(*pair) for pair in zip(new, old, strict=True))
        return new == old

    old = json.loads(Path(__file__).with_name("released_report.json").read_bytes())
    assert len(old["cases"]) == 2
    assert holds(Report.model_validate(old).model_dump(mode="json"), old)
