"""Rewrites the tables of a Markdown page from a report.

Run `python -m ciphermill_bench.page REPORT PAGE [--caller FILE] [--schemes FILE]
[--workloads FILE]`. Tables lie between a line `<!-- figures: NAME -->` and a line `<!-- end -->`.
NAME is `host`, `targets` or a suite. With `caller.`, `schemes.` or `workloads.` before it, the
block comes from that report, which may be from another machine.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import typer

from ciphermill_bench.figures import Figure
from ciphermill_bench.report import CaseResult, Report
from ciphermill_bench.wording import amount

_BLOCK = re.compile(
    r"(<!-- figures: (?:(caller|schemes|workloads)\.)?(\w+) -->\n).*?(<!-- end -->)", re.DOTALL
)
# In these suites each case has contenders of its own, so columns would be mostly empty.
_LISTED = ("service", "fleet")


def rewrite(
    page: str,
    report: Report,
    caller: Report | None = None,
    schemes: Report | None = None,
    workloads: Report | None = None,
) -> str:
    """A case in the suite that a later report is named for outdates the same case in the first."""
    given = {"caller": caller, "schemes": schemes, "workloads": workloads}
    later = {name: it for name, it in given.items() if it}
    newer = {case.title for name, it in later.items() for case in it.cases if case.suite == name}
    first = report.model_copy(update={"cases": [c for c in report.cases if c.title not in newer]})

    def replacement(found: re.Match[str]) -> str:
        source = later.get(found[2]) if found[2] else first
        return f"{found[1]}\n{_block(found[3], source)}\n\n{found[4]}" if source else found[0]

    return _BLOCK.sub(replacement, page)


def _block(name: str, report: Report) -> str:
    if name == "host":
        return _host(report)
    cases = [case for case in report.cases if case.suite == name]
    if name == "targets":
        tables = [_targets(report.cases)]
    elif name in _LISTED:
        tables = [_list(cases, times=True)]
    elif name == "caller":
        beside_seal = [c for c in cases if any(f.contender == "SEAL" for f in c.figures)]
        tables = [_grid(beside_seal), _list([c for c in cases if c not in beside_seal], times=True)]
    elif name == "schemes":
        local = [c for c in cases if any(f.contender == "Local" for f in c.figures)]
        tables = [_grid([c for c in cases if c not in local]), _grid(local)]
    else:
        tables = [_grid(cases), _list(cases, times=False)]
    return "\n\n".join(filter(None, (_caption(report), *tables)))


def _caption(report: Report) -> str:
    """Virtual machines give different processors one name, so the instructions are named too."""
    path = re.search(r"avx[\w-]+|neon|scalar", report.versions.get("native", ""))
    processor = report.host.processor + (f" with {path[0]} kernels" if path else "")
    where = f"{processor}, {report.host.cores} cores, {report.started_at:%Y-%m-%d}."
    return " ".join([f"*{where}*", *(f"**{caution}**" for caution in report.cautions)])


def _host(report: Report) -> str:
    taken = f"{report.started_at:%Y-%m-%d}, in {report.seconds:,.0f} s"
    facts = {
        "Host": report.host.machine,
        "Taken": f"{taken}, from a load average of {report.host.load:.1f}",
        **report.versions,
    }
    return _table(("Of this run", ""), facts.items())


def _targets(cases: Sequence[CaseResult]) -> str:
    rows = [
        (
            case.title,
            verdict.text,
            verdict.wanted,
            verdict.found,
            verdict.outcome if verdict.met else f"**{verdict.outcome}**",
        )
        for case in cases
        for verdict in case.targets
    ]
    return _table(("Work", "Quantity", "Target", "Found", ""), rows)


def _grid(cases: Sequence[CaseResult]) -> str:
    """Times, with a column for each contender and one for the fastest published design."""
    rows = [
        {"Work": case.title} | {f.subject: _cell(f) for f in case.figures if f.is_host_time}
        for case in cases
    ]
    for row, case in zip(rows, cases, strict=True):
        if theirs := [paper.figure for paper in case.published]:
            best = min(theirs, key=lambda figure: figure.median)
            row["Published"] = f"{amount(best.median, best.unit)} ({best.contender})"
    names = dict.fromkeys(name for row in rows for name in row)
    columns = sorted(
        names, key=lambda n: (n != "Work", not n.startswith("native"), n == "Published")
    )
    return _table(columns, [[row.get(name, "") for name in columns] for row in rows])


def _list(cases: Sequence[CaseResult], *, times: bool) -> str:
    rows = [
        (case.title, figure.subject, _cell(figure))
        for case in cases
        for figure in case.figures
        if times or not figure.is_host_time
    ]
    return _table(("Work", "Of", "Median"), rows)


def _cell(figure: Figure) -> str:
    text = f"{amount(figure.median, figure.unit)} {figure.spread}".strip()
    return text if figure.basis == "measured" else f"{text}, {figure.basis}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if len(lines) > 2 else ""


def main(
    report: Path,
    page: Path,
    caller: Path | None = None,
    schemes: Path | None = None,
    workloads: Path | None = None,
) -> None:
    first = Report.model_validate_json(report.read_bytes())
    files = (caller, schemes, workloads)
    later = (Report.model_validate_json(file.read_bytes()) if file else None for file in files)
    page.write_text(rewrite(page.read_text(encoding="utf-8"), first, *later), encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
