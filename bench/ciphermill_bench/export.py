"""All that the dashboard shows of a run, as a model for JSON and as CSV."""

import csv
import io
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from ciphermill_bench.comparison import Comparison
from ciphermill_bench.figures import Figure
from ciphermill_bench.report import CaseResult, Report

_CASE = ("suite", "operation", "size", "variant")
# Programs read these by position too, so a new column goes last.
_COLUMNS = (
    *("started_at", "processor", *_CASE, "row", *Figure.model_fields),
    *("target", "goal", "value", "outcome", "subject", "ratio", "in_words", "source"),
    *("other_median", "change"),
)
_FORMULA_STARTS = tuple("=+-@\t\r")

_Row = dict[str, Any]


class Export(Report):
    """A report, and what else its page shows."""

    unfinished: str | None = Field(description="Why it lacks figures. Left out if it succeeded.")
    comparison: Comparison | None = Field(default=None, description="Left out without `against`.")

    def to_json(self) -> str:
        empty = {name for name in ("unfinished", "comparison") if getattr(self, name) is None}
        return self.model_dump_json(exclude=empty)

    def to_csv(self) -> str:
        """The column `row` says what each row is. This run's own figures come first."""
        text = io.StringIO()
        writer = csv.DictWriter(text, _COLUMNS)
        writer.writeheader()
        run = {"started_at": self.started_at.isoformat(), "processor": self.host.processor}
        for row in self._rows():
            writer.writerow({column: _inert(cell) for column, cell in (run | row).items()})
        return text.getvalue()

    def _rows(self) -> Iterator[_Row]:
        for case in self.cases:
            name = case.model_dump(include=set(_CASE))
            yield from (name | row for row in _case_rows(case))
        for paper in self.published:
            cited = paper.model_dump(exclude={"figure"})
            yield {"row": "published", **cited, **paper.figure.model_dump()}
        if self.comparison:
            yield from _comparison_rows(self.comparison)
        for text in filter(None, (self.unfinished, *self.cautions)):
            yield {"row": "caution", "note": text}
        facts: dict[str, _Row] = {
            "host": {"machine": self.host.machine, "load": self.host.load},
            "version": self.versions,
            "missing": self.missing,
        }
        for kind, named in facts.items():
            yield from ({"row": kind, "subject": k, "note": v} for k, v in named.items())


def _case_rows(case: CaseResult) -> Iterator[_Row]:
    if case.error:
        yield {"row": "error", "note": case.error}
    ratios = {one.subject: {"ratio": one.value, "in_words": one.text} for one in case.ratios}
    for figure in case.figures:
        yield {"row": "figure", **figure.model_dump(), **ratios.get(figure.subject, {})}
    for verdict in case.targets:
        yield {
            "row": "target",
            "target": f"{verdict.text}, {verdict.bound}",
            "outcome": verdict.outcome,
            "in_words": verdict.found,
            **verdict.model_dump(include={"goal", "unit", "value"}),
        }


def _comparison_rows(comparison: Comparison) -> Iterator[_Row]:
    for one in comparison.changes:
        yield {
            "row": "comparison",
            **one.model_dump(exclude={"figure", "other"}),
            **one.figure.model_dump(),
            "other_median": one.other.median,
            "source": comparison.against,
        }
    yield from ({"row": "caution", "note": text} for text in comparison.cautions)


def _inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula stays text."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
