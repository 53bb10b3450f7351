"""A report as CSV: a row for each figure, each target, and each case that failed."""

import csv
import io
from collections.abc import Iterator
from typing import Any

from ciphermill_bench import wording
from ciphermill_bench.report import CaseResult, Figure, Report

_CASE = ("suite", "operation", "size", "variant")
_COLUMNS = (
    "started_at",
    "processor",
    *_CASE,
    "row",
    *Figure.model_fields,
    "target",
    "goal",
    "value",
    "outcome",
)
_FORMULA_STARTS = tuple("=+-@\t\r")


def to_csv(report: Report) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS)
    writer.writeheader()
    run = {"started_at": report.started_at.isoformat(), "processor": report.host.processor}
    for case in report.cases:
        for row in _rows(case):
            cells = run | case.model_dump(include=set(_CASE)) | row
            writer.writerow({column: _inert(cell) for column, cell in cells.items()})
    return text.getvalue()


def _rows(case: CaseResult) -> Iterator[dict[str, Any]]:
    if case.error:
        yield {"row": "error", "note": case.error}
    for figure in case.figures:
        yield {"row": "figure", **figure.model_dump()}
    for verdict in case.targets:
        yield {
            "row": "target",
            "target": f"{verdict.text}, {verdict.bound}",
            "outcome": wording.outcome(verdict),
            **verdict.model_dump(include={"goal", "unit", "value"}),
        }


def _inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula stays text."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
