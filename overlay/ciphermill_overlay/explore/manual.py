"""Refresh the record, and the tables and the chart that the docs make of it.

Run `make synth` or `make explore` from the repository's root.
"""

import argparse
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ciphermill_overlay import synthesis
from ciphermill_overlay.explore import points
from ciphermill_overlay.explore.published import PUBLISHED
from ciphermill_overlay.explore.workloads import WORKLOADS
from ciphermill_overlay.profiles import BOARDS, DESIGNS, PROFILES, Profile, board_for


def boards_of(profile: Profile) -> list[str]:
    """Those with the profile's memory ports. It has to fit them all."""
    return [name for name, board in BOARDS.items() if board.family == board_for(profile).family]


def misfits() -> list[str]:
    return [
        f"{name} on {board}: {problem}"
        for name, profile in {**PROFILES, **DESIGNS}.items()
        for board in boards_of(profile)
        for problem in synthesis.misfits(points.recorded_figures(profile), profile, BOARDS[board])
    ]


def pages() -> dict[Path, str]:
    """The docs, with the tables between their marks written afresh."""
    found = {}
    for page, mark, lines in (
        ("boards", "resources", _resources()),
        ("designs", "designs", _designs()),
    ):
        path = Path("docs", f"{page}.md")
        body = "\n".join([f"<!-- {mark} -->", "", *lines, "", f"<!-- /{mark} -->"])
        pattern = f"<!-- {mark} -->.*<!-- /{mark} -->"
        found[path] = re.sub(pattern, body, path.read_text("utf-8"), flags=re.DOTALL)
    return found


def _row(cells: Iterable[object]) -> str:
    return "| " + " | ".join(f"{c:,}" if isinstance(c, int) else str(c or "") for c in cells) + " |"


def _resources() -> Iterator[str]:
    yield "| Profile | Boards | LUT | FF | DSP | BRAM | URAM | Longest path, ns | Target, MHz |"
    yield "|---|---|--:|--:|--:|--:|--:|--:|--:|"
    for name, profile in {**PROFILES, **DESIGNS}.items():
        figures = points.recorded_figures(profile)
        used, boards = vars(figures.resources).values(), ", ".join(boards_of(profile))
        yield _row([f"`{name}`", boards, *used, f"{figures.path_ns:.2f}", profile.clock_mhz])
    for name, board in BOARDS.items():
        yield _row(["*on the chip*", name, *vars(board.resources).values(), "", ""])


def _designs() -> Iterator[str]:
    yield "| Work | Design | Whose | Cycles | ms | DSP | LUT |"
    yield "|---|---|---|--:|--:|--:|--:|"
    for name, workload in WORKLOADS.items():
        for design in workload.designs:
            if name == "cnt-low-weight" and design.name in PROFILES:
                continue  # its figures are those of `cnt`
            point = points.recorded(name, design)
            used, time = point.figures.resources, f"{point.projected_ms:.2f}"
            yield _row(
                [f"`{name}`", f"`{design.name}`", "ours", point.cycles, time, used.dsp, used.lut]
            )
        for paper in PUBLISHED[name]:
            time = f"{paper.milliseconds:.3g}"
            yield _row(
                [f"`{name}`", paper.name, "published", paper.cycles, time, paper.dsp, paper.lut]
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--synthesise", action="store_true", help="every profile, with Yosys")
    parser.add_argument("--simulate", action="store_true", help="every design, with Verilator")
    profiles = {**PROFILES, **DESIGNS}
    parser.add_argument(
        "--profile", action="append", default=[], choices=profiles, help="synthesise only these"
    )
    options = parser.parse_args()
    from ciphermill_overlay.explore import chart

    if options.synthesise:
        points.record_synthesis([profiles[name] for name in options.profile])
    if options.simulate:
        points.record_cycles()
    for path, text in pages().items():
        path.write_text(text, "utf-8")
    charts = {
        name: [points.recorded(name, design) for design in workload.designs]
        for name, workload in WORKLOADS.items()
    }
    chart.draw(charts, Path("docs/designs.svg"))
    print(*_resources(), sep="\n")
    if problems := misfits():
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
