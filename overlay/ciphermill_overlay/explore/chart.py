"""Cycles against DSP and against LUT."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ciphermill_core.errors import UnavailableError
from ciphermill_overlay.explore.points import Point
from ciphermill_overlay.explore.published import PUBLISHED
from ciphermill_overlay.explore.workloads import WORKLOADS

try:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter
except ImportError as error:
    raise UnavailableError(
        'the chart needs matplotlib: run `pip install "ciphermill[explore]"`, or pass --no-chart'
    ) from error

FORMATS = (".svg", ".png", ".pdf")
_SERIES = {
    "Ours: simulated with memory, synthesised by Yosys": ("#0b62a4", "o"),
    "Published": ("#c2410c", "D"),
}


def draw(charts: Mapping[str, Sequence[Point]], path: Path) -> None:
    """One row of two panels for each workload."""
    figure = Figure(figsize=(11, 3.9 * len(charts)), layout="constrained")
    rows = figure.subplots(len(charts), 2, sharey="row", squeeze=False)
    for panels, (workload, points) in zip(rows, charts.items(), strict=True):
        ours = [
            (p.design.name, p.cycles, p.figures.resources.dsp, p.figures.resources.lut)
            for p in points
        ]
        theirs = [
            (p.name, p.cycles, p.dsp, p.lut)
            for p in PUBLISHED[workload]
            if p.cycles and p.dsp is not None and p.lut
        ]
        for column, (panel, label) in enumerate(zip(panels, ("DSP", "LUT"), strict=True)):
            for series, (legend, (colour, marker)) in zip(
                (ours, theirs), _SERIES.items(), strict=True
            ):
                places = [(costs[column], cycles) for _, cycles, *costs in series]
                if places:
                    panel.scatter(*zip(*places, strict=True), c=colour, marker=marker, label=legend)
                # Ours are named a little higher than theirs, so that equal points stay apart.
                rise = 4 if series is ours else -6
                for (name, *_), place in zip(series, places, strict=True):
                    panel.annotate(
                        name,
                        place,
                        (6, rise),
                        textcoords="offset points",
                        va="center",
                        color=colour,
                        size=8,
                    )
            panel.set(xlabel=label, yscale="log")
            panel.margins(y=0.15)
            right = 1.4 * max(1, *((dsp, lut)[column] for _, _, dsp, lut in (*ours, *theirs)))
            panel.set_xlim(-0.03 * right, right)
            panel.xaxis.set_major_formatter(EngFormatter(sep=""))
            panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5, 7)))
            panel.yaxis.set_major_formatter(EngFormatter(sep=""))
            panel.yaxis.set_minor_formatter(NullFormatter())
            panel.grid(alpha=0.25)
        panels[0].set_ylabel("Cycles")
        panels[0].set_title(WORKLOADS[workload].title, loc="left", size=10)
    figure.legend(*rows[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ciphermill"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
