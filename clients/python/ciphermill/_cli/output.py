"""Results and errors, for people or as JSON."""

import json
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import typer
from pydantic_core import to_jsonable_python
from rich.console import Console
from rich.table import Table
from rich.text import Text
from typer.core import TyperGroup

from ciphermill._errors import CiphermillError, CiphermillWarning, translated
from ciphermill._models import Job, Metrics


class ReportingGroup(TyperGroup):
    """Turns the SDK's errors and warnings into one line each."""

    def invoke(self, ctx: Any) -> Any:
        as_json = "--json" in ctx.args
        try:
            with translated(), warnings.catch_warnings():
                warnings.simplefilter("always", CiphermillWarning)
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except CiphermillError as error:
            code, detail = error.code, str(error)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
            code, detail = "unusable-path", f"{error.filename}: {error.strerror}"
        if as_json:
            typer.echo(json.dumps({"error": {"code": code, "detail": detail}}))
        typer.echo(f"error: {printable(detail)}", err=True)
        raise typer.Exit(1)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    typer.echo(f"warning: {printable(str(message))}", err=True)


def printable(text: str) -> str:
    """The text with anything that a terminal would act on written as an escape."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def show(as_json: bool, value: object, *lines: str) -> None:
    if as_json:
        typer.echo(json.dumps(to_jsonable_python(value)))
    else:
        for line in lines:
            typer.echo(printable(line))


def show_table(
    as_json: bool, value: object, headers: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    if as_json:
        return show(as_json, value)
    table = Table(box=None, pad_edge=False)
    for index, header in enumerate(headers):
        table.add_column(header, overflow="fold", no_wrap=index == 0)
    for row in rows:
        table.add_row(*(Text(printable("" if cell is None else str(cell))) for cell in row))
    console = Console()
    console.width = console.width if console.is_terminal else 200
    console.print(table)


def describe(job: Job) -> str:
    line = f"{job.id} {job.op} {job.status}"
    if job.error:
        return f"{line}: {job.error.detail}"
    if job.metrics is None:
        return line
    metrics = job.metrics
    line += f" on {metrics.backend}, {_timing(metrics)}"
    return "; ".join([line, *(f"not on {f.backend}: {f.reason}" for f in metrics.fallbacks)])


def _timing(metrics: Metrics) -> str:
    spent = f"{metrics.compute_s * 1e3:,.1f} ms"
    if metrics.projected_s is not None:
        # The simulator's own time says nothing of a board, so it has no speedup.
        return (
            f"simulated: {metrics.cycles:,} cycles, a projected {metrics.projected_s * 1e3:,.2f} "
            f"ms on a board; the simulator ran for {spent}"
        )
    line = f"computing for {spent} with {metrics.threads} thread{'s' * (metrics.threads != 1)}"
    if metrics.speedup is None or metrics.backend in ("gmpy2", "fpga-sim"):
        return line
    speedup = f"{metrics.speedup:,.0f}" if metrics.speedup >= 100 else f"{metrics.speedup:.3g}"
    return f"{line}, {speedup}× the speed of gmpy2 with 1 thread on that host (arithmetic only)"
