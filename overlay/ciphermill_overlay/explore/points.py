"""Each design's cycles and resources, measured here or read from the record that is shipped."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ciphermill_core.errors import BackendFaultError, UnavailableError
from ciphermill_overlay import hdl, synthesis, tools
from ciphermill_overlay.backend import SimulatedBackend
from ciphermill_overlay.explore.workloads import WORKLOADS, Design
from ciphermill_overlay.profiles import (
    BOARDS,
    DESIGNS,
    PROFILES,
    Board,
    Profile,
    Resources,
    board_for,
)
from ciphermill_overlay.synthesis import Figures

RECORD = Path(__file__).with_name("record.json")
_VERSION = 1


@dataclass(frozen=True)
class Point:
    design: Design
    figures: Figures
    cycles: int
    board: Board

    @property
    def projected_ms(self) -> float:
        """At the profile's routed clock, or else at its target."""
        return self.cycles / self.design.profile.projected_clock.mhz / 1000

    @property
    def misfits(self) -> list[str]:
        return synthesis.misfits(self.figures, self.design.profile, self.board)


def designs(workload: str, board: str | None = None) -> list[Design]:
    """Those that run the workload, and have the board's memory ports."""
    return [
        design
        for design in WORKLOADS[workload].designs
        if board is None or board_for(design.profile).family == BOARDS[board].family
    ]


def measure(design: Design, board: str | None = None, *, fresh: bool = False) -> Point:
    """Simulates with the board's memory. Synthesises if `fresh` or if the HDL has changed."""
    profile = design.profile
    target = BOARDS[board] if board else board_for(profile)
    cycles = _simulate(design, target)
    if fresh or not is_recorded(profile):
        return Point(design, synthesis.synthesise(profile), cycles, target)
    return Point(design, recorded_figures(profile), cycles, target)


def recorded(workload: str, design: Design, board: str | None = None) -> Point:
    """Needs no tools. UltraScale+ cycles were counted with the KV260's memory."""
    profile = design.profile
    cycles = _record()["cycles"][workload][design.name]
    return Point(
        design, recorded_figures(profile), cycles, BOARDS[board] if board else board_for(profile)
    )


def best(points: Iterable[Point]) -> Point | None:
    """The fastest that fits its board."""
    return min((p for p in points if not p.misfits), key=lambda p: p.projected_ms, default=None)


def is_recorded(profile: Profile) -> bool:
    return bool(_record()["profiles"].get(profile.name, {}).get("hdl") == _fingerprint(profile))


def recorded_figures(profile: Profile) -> Figures:
    entry = _record()["profiles"][profile.name]
    return Figures(Resources(**entry["resources"]), entry["path_ns"])


def record_synthesis(profiles: Iterable[Profile] = ()) -> None:
    """Those given, or else all."""
    for profile in profiles or {**PROFILES, **DESIGNS}.values():
        entry = {"hdl": _fingerprint(profile), **asdict(synthesis.synthesise(profile))}
        _rewrite(profiles={**_record()["profiles"], profile.name: entry})


def record_cycles() -> None:
    found = {
        name: {design.name: _simulate(design, board_for(design.profile)) for design in work.designs}
        for name, work in WORKLOADS.items()
    }
    _rewrite(cycles=found)


def _simulate(design: Design, board: Board) -> int:
    if reason := SimulatedBackend.missing():
        raise UnavailableError(reason)
    from ciphermill_overlay.driver import Driver
    from ciphermill_overlay.sim.device import BITSTREAM, SimulatedDevice

    driver = Driver(BITSTREAM, SimulatedDevice(design.profile, board))
    work, is_right = design.setup(driver)
    driver.take_counters()
    if not is_right(work()):
        raise BackendFaultError(f"{design.name} gave a wrong answer")
    return driver.take_counters().cycles


def _fingerprint(profile: Profile) -> str:
    return tools.digest([str(profile.parameters), *map(hdl.code, hdl.sources())])


def _record() -> Any:
    return json.loads(RECORD.read_text("utf-8"))


def _rewrite(**sections: Any) -> None:
    record = {**_record(), **sections, "version": _VERSION}
    RECORD.write_text(json.dumps(record, indent=1) + "\n", "utf-8")
