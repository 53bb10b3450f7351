"""Rewrites the tables of a Markdown page from a report.

Run `python -m ciphermill_bench.page REPORT PAGE`. Each table lies between a line
`<!-- figures: NAME -->`, where NAME is `host`, `targets` or a suite, and a line `<!-- end -->`.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import typer

from ciphermill_bench import wording
from ciphermill_bench.published import PUBLISHED
from ciphermill_bench.report import CaseResult, Figure, Report

_BLOCK = re.compile(r"(<!-- figures: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
# In these suites each case has contenders of its own, so columns would be mostly empty.
_LISTED = ("service", "fleet")


def rewrite(page: str, report: Report) -> str:
    return _BLOCK.sub(lambda found: f"{found[1]}\n{_block(found[2], report)}\n\n{found[3]}", page)


def _block(name: str, report: Report) -> str:
    if name == "host":
        return _host(report)
    if name == "targets":
        return "\n\n".join([*wording.cautions(report.host), _targets(report.cases)])
    cases = [case for case in report.cases if case.suite == name]
    if name in _LISTED:
        return _list(cases, times=True)
    return "\n\n".join(filter(None, (_grid(cases), _list(cases, times=False))))


def _host(report: Report) -> str:
    taken = f"{report.started_at:%Y-%m-%d}, in {report.seconds:,.0f} s"
    facts = {
        "Host": wording.machine(report.host),
        "Taken": f"{taken}, from a load average of {report.host.load:.1f}",
        **report.versions,
    }
    return _table(("Of this run", ""), facts.items())


def _targets(cases: Sequence[CaseResult]) -> str:
    rows = [
        (
            case.title,
            verdict.text,
            wording.goal(verdict),
            wording.found(verdict),
            wording.outcome(verdict) if verdict.met else f"**{wording.outcome(verdict)}**",
        )
        for case in cases
        for verdict in case.targets
    ]
    return _table(("Work", "Quantity", "Target", "Found", ""), rows)


def _grid(cases: Sequence[CaseResult]) -> str:
    """Times, with a column for each contender and one for the fastest published design."""
    rows = [
        {"Work": case.title}
        | {wording.subject(f): _cell(f) for f in case.figures if _is_plain_time(f)}
        for case in cases
    ]
    for row, case in zip(rows, cases, strict=True):
        work = (case.operation, case.size, case.variant)
        if theirs := [p.figure for p in PUBLISHED if (p.operation, p.size, p.variant) == work]:
            best = min(theirs, key=lambda figure: figure.median)
            row["Published"] = f"{wording.amount(best.median, best.unit)} ({best.contender})"
    names = dict.fromkeys(name for row in rows for name in row)
    columns = sorted(
        names, key=lambda n: (n != "Work", not n.startswith("native"), n == "Published")
    )
    return _table(columns, [[row.get(name, "") for name in columns] for row in rows])


def _list(cases: Sequence[CaseResult], *, times: bool) -> str:
    rows = [
        (case.title, wording.subject(figure), _cell(figure))
        for case in cases
        for figure in case.figures
        if times or not _is_plain_time(figure)
    ]
    return _table(("Work", "Of", "Median"), rows)


def _is_plain_time(figure: Figure) -> bool:
    return figure.quantity == "time" and figure.basis != "simulated"


def _cell(figure: Figure) -> str:
    text = f"{wording.amount(figure.median, figure.unit)} {wording.spread(figure)}".strip()
    return text if figure.basis == "measured" else f"{text}, {figure.basis}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if len(lines) > 2 else ""


def main(report: Path, page: Path) -> None:
    figures = Report.model_validate_json(report.read_bytes())
    page.write_text(rewrite(page.read_text(encoding="utf-8"), figures), encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
