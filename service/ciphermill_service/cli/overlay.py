"""`ciphermill overlay explore`."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from ciphermill import CiphermillError
from ciphermill._cli.options import AsJson
from ciphermill._cli.output import show
from ciphermill_core.errors import BackendFaultError, UnavailableError

if TYPE_CHECKING:
    from ciphermill_overlay.explore.points import Point

app = typer.Typer(help="The FPGA overlay's designs.", no_args_is_help=True)


class Workload(str, Enum):
    CNT = "cnt"
    CNT_LOW_WEIGHT = "cnt-low-weight"
    POLY = "poly"
    FV = "fv"


class Board(str, Enum):
    PYNQ_Z2 = "pynq-z2"
    KV260 = "kv260"
    ZCU104 = "zcu104"


@app.command()
def explore(
    workload: Annotated[Workload, typer.Option(help="The work to compare on.")] = Workload.CNT,
    board: Annotated[Board | None, typer.Option(help="Name the best profile for it.")] = None,
    design: Annotated[
        list[str] | None, typer.Option(help="Only this design; may be repeated.")
    ] = None,
    recorded: Annotated[
        bool, typer.Option("--recorded", help="Run no tools: use the figures of this release.")
    ] = False,
    synthesise: Annotated[
        bool, typer.Option("--synthesise", help="Run Yosys even where the HDL is unchanged.")
    ] = False,
    chart: Annotated[
        Path, typer.Option(help="Where to draw: .svg, .png or .pdf.", dir_okay=False)
    ] = Path("designs.svg"),
    no_chart: Annotated[bool, typer.Option("--no-chart", help="Draw nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Simulate and synthesise designs, and draw cycles against DSP and LUT beside the papers'."""
    from ciphermill_overlay.explore import points

    board_name = board.value if board else None
    offered = {found.name: found for found in points.designs(workload.value, board_name)}
    if unknown := set(design or ()) - set(offered):
        raise typer.BadParameter(
            f"{min(unknown)} is not one of {', '.join(offered)}", param_hint="--design"
        )
    if recorded and synthesise:
        raise typer.BadParameter("--recorded runs no tools", param_hint="--synthesise")
    try:
        draw = None if no_chart else _drawer(chart)
        found = []
        for name in dict.fromkeys(design or offered):
            if recorded:
                found.append(points.recorded(workload.value, offered[name], board_name))
                continue
            with Console(stderr=True).status(f"Measuring {name}; the first time takes minutes"):
                found.append(points.measure(offered[name], board_name, fresh=synthesise))
        if draw:
            draw({workload.value: found}, chart)
    except (UnavailableError, BackendFaultError) as error:
        raise CiphermillError("cannot-explore", str(error)) from error
    _report(workload.value, board_name, found, None if no_chart else chart, as_json)


def _drawer(path: Path) -> Callable[[Mapping[str, Sequence["Point"]], Path], None]:
    """Checked before the long work starts."""
    from ciphermill_overlay.explore import chart

    if path.suffix not in chart.FORMATS:
        raise typer.BadParameter(f"it must end in {', '.join(chart.FORMATS)}", param_hint="--chart")
    if not path.parent.is_dir():
        raise typer.BadParameter(f"{path.parent} is not a folder", param_hint="--chart")
    return chart.draw


def _report(
    workload: str, board: str | None, found: list["Point"], chart: Path | None, as_json: bool
) -> None:
    from ciphermill_overlay.explore import report

    summary = report.summary(workload, board, found)
    drawn = [f"The chart is in {chart}."] if chart else []
    show(as_json, summary, *report.lines(summary), *drawn)
