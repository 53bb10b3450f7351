"""A report as tables in a terminal."""

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ciphermill_bench.report import CaseResult, Report
from ciphermill_bench.wording import amount, on_threads

_COLOURS = {True: "green", False: "red", None: "yellow"}


def print_case(console: Console, case: CaseResult) -> None:
    console.print(Text(f"\n{case.title}", "bold"))
    if case.error:
        console.print(Text(f"  failed: {case.error}", "red"))
    if case.figures:
        console.print(_figures(case))
    if case.ratios and (reference := case.reference):
        over = on_threads(reference.contender, reference.threads)
        console.print(Text(f"   ratio: the time over that of {over}", "dim"))
    for note in dict.fromkeys(f"{f.contender}: {f.note}" for f in case.figures if f.note):
        console.print(Text(f"   {note}", "dim"))
    for verdict in case.targets:
        found = "" if verdict.value is None else f"{verdict.found}, "
        outcome = (verdict.outcome, _COLOURS[verdict.met])
        text = f": {verdict.text}: {found}target {verdict.wanted}"
        console.print(Text.assemble(" ", outcome, text), soft_wrap=True)


def print_summary(console: Console, report: Report) -> None:
    met = [verdict.met for case in report.cases for verdict in case.targets]
    lines = [
        f"\nTargets: {met.count(True)} met, {met.count(False)} missed, "
        f"{met.count(None)} not measured, in {report.seconds:.0f} s.",
        f"Host: {report.host.machine}.",
        *(f"  {name}: {version}" for name, version in report.versions.items()),
        *(f"Not here: {name}: {reason}" for name, reason in report.missing.items()),
    ]
    lines += report.cautions
    console.print(Text("\n".join(lines)), soft_wrap=True)


def _figures(case: CaseResult) -> Table:
    numbers = ("threads", "median", "spread", "samples", "ratio")
    columns = [Column(name, justify="right", no_wrap=True) for name in numbers]
    table = Table("", *columns, "basis", box=None, header_style="dim")
    ratios = {ratio.subject: amount(ratio.value, "×") for ratio in case.ratios}
    for figure in case.figures:
        own = figure.quantity == "time"
        table.add_row(
            Text(figure.contender if own else f"  {figure.quantity}"),
            str(figure.threads) if figure.is_host_time else "",
            amount(figure.median, figure.unit),
            figure.spread,
            str(figure.samples),
            ratios.get(figure.subject, ""),
            figure.basis,
        )
    return table
