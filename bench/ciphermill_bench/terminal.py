"""A report as tables in a terminal."""

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ciphermill_bench import wording
from ciphermill_bench.report import CaseResult, Figure, Report

_COLOURS = {True: "green", False: "red", None: "yellow"}


def print_case(console: Console, case: CaseResult) -> None:
    console.print(Text(f"\n{case.title}", "bold"))
    if case.error:
        console.print(Text(f"  failed: {case.error}", "red"))
    if case.figures:
        console.print(_figures(case.figures))
    for figure in case.figures:
        if figure.note:
            console.print(Text(f"   {wording.subject(figure)}: {figure.note}", "dim"))
    for verdict in case.targets:
        found = "" if verdict.value is None else f"{wording.found(verdict)}, "
        outcome = (wording.outcome(verdict), _COLOURS[verdict.met])
        text = f": {verdict.text}: {found}target {wording.goal(verdict)}"
        console.print(Text.assemble(" ", outcome, text), soft_wrap=True)


def print_summary(console: Console, report: Report) -> None:
    met = [verdict.met for case in report.cases for verdict in case.targets]
    lines = [
        f"\nTargets: {met.count(True)} met, {met.count(False)} missed, "
        f"{met.count(None)} not measured, in {report.seconds:.0f} s.",
        f"Host: {wording.machine(report.host)}.",
        *(f"  {name}: {version}" for name, version in report.versions.items()),
        *(f"Not here: {name}: {reason}" for name, reason in report.missing.items()),
    ]
    lines += wording.cautions(report.host)
    console.print(Text("\n".join(lines)), soft_wrap=True)


def _figures(figures: list[Figure]) -> Table:
    numbers = ("median", "spread", "samples", "vs first")
    columns = [Column(name, justify="right", no_wrap=True) for name in numbers]
    table = Table("", *columns, "basis", box=None, header_style="dim")
    for figure in figures:
        own = figure.quantity == "time"
        table.add_row(
            Text(wording.subject(figure) if own else f"  {figure.quantity}"),
            wording.amount(figure.median, figure.unit),
            wording.spread(figure),
            str(figure.samples),
            wording.amount(figure.median / figures[0].median, "×") if own else "",
            figure.basis,
        )
    return table
