"""What an exploration found, as data and as text."""

from collections.abc import Iterator, Sequence
from typing import Any

from ciphermill_overlay.explore import points
from ciphermill_overlay.explore.points import Point
from ciphermill_overlay.explore.published import PUBLISHED
from ciphermill_overlay.explore.workloads import WORKLOADS


def summary(workload: str, board: str | None, found: Sequence[Point]) -> dict[str, Any]:
    def best(among: Sequence[Point]) -> str | None:
        point = points.best(among) if board else None
        return point.design.name if point else None

    return {
        "workload": workload,
        "board": board,
        "designs": [
            {
                "name": point.design.name,
                "profile": point.design.profile.name,
                "serves_jobs": point.design.serves_jobs,
                "simulated_cycles": point.cycles,
                "target_mhz": point.design.profile.clock_mhz,
                "projected_mhz": point.design.profile.projected_clock.mhz,
                "clock_source": point.design.profile.projected_clock.source,
                "projected_ms": point.projected_ms,
                **vars(point.figures.resources),
                "path_ns": point.figures.path_ns,
                "misfits": point.misfits,
            }
            for point in found
        ],
        "published": [paper._asdict() for paper in PUBLISHED[workload]],
        "fastest": best(found),
        "best_profile": best([point for point in found if point.design.serves_jobs]),
    }


def lines(found: dict[str, Any]) -> Iterator[str]:
    def row(name: str, *cells: object) -> str:
        texts = (f"{c:,}" if isinstance(c, int) else "-" if c is None else str(c) for c in cells)
        return f"{name:30}" + "".join(f"{text:>12}" for text in texts)

    yield WORKLOADS[found["workload"]].title
    yield row("Ours: simulated, ms projected", "cycles", "ms", "DSP", "LUT")
    for d in found["designs"]:
        yield row(
            f"  {d['name']}", d["simulated_cycles"], f"{d['projected_ms']:.2f}", d["dsp"], d["lut"]
        )
        yield f"    at {d['projected_mhz']:.4g} MHz, {d['clock_source']}"
        yield from (f"    does not fit: {problem}" for problem in d["misfits"])
    yield "Published"
    for p in found["published"]:
        yield row(f"  {p['name']}", p["cycles"], f"{p['milliseconds']:.3g}", p["dsp"], p["lut"])
    board, best, fastest = found["board"], found["best_profile"], found["fastest"]
    if best:
        yield f"The best profile for {board} is {best}: make bitstream BOARD={board} PROFILE={best}"
    elif board:
        yield f"None of these both fits {board} and serves jobs."
    if fastest not in (best, None):
        yield f"The fastest design is {fastest}, which runs only this product and serves no jobs."
