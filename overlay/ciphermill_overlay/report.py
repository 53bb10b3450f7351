"""What `ciphermill doctor --report` says of a board's overlay.

A board has no simulator, so the simulated cycles are recorded beside its bitstream beforehand:
`python -m ciphermill_overlay.report PROFILE BITSTREAM`.
"""

import argparse
import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ciphermill_core.errors import BackendFaultError, UnsupportedError
from ciphermill_overlay import figures
from ciphermill_overlay.backend import FpgaBackend, SimulatedBackend
from ciphermill_overlay.routine import DeviceWords
from ciphermill_overlay.timing import Estimator

if TYPE_CHECKING:
    from ciphermill_overlay.driver import Driver

# Both main jobs, in sizes that every profile takes.
_CASES = ("multiply-overlay-4096", "cnt-toy-x1")
_RECORD_FORMAT = 1


def describe(backend: FpgaBackend) -> dict[str, Any]:
    """The bitstream, its clock, the self-test's trials, and the cycles of the main jobs."""
    driver, simulated = backend.driver, _recorded(backend.bitstream)
    return {
        "bitstream_sha256": hashlib.sha256(backend.bitstream.read_bytes()).hexdigest(),
        "profile": driver.profile.name,
        "confirmed_mhz": driver.confirmed_mhz,
        "timed_by": driver.clocking and driver.clocking.timed_by,
        "measured_mhz": backend.trials[-1].measured_mhz,
        "self_test": [asdict(trial) for trial in backend.trials],
        "cycles": {
            name: {**found, "simulated": simulated.get(name)}
            for name, found in _count(driver).items()
        },
    }


def record(profile: str, bitstream: Path) -> None:
    """Simulate the cases, and write their cycles beside the bitstream."""
    counted = _count(SimulatedBackend(profile).driver)
    if failures := [found["failure"] for found in counted.values() if found["failure"]]:
        raise BackendFaultError(failures[0])
    cycles = {name: found["measured"] for name, found in counted.items()}
    _record_path(bitstream).write_text(json.dumps({"format": _RECORD_FORMAT, "cycles": cycles}))


def _record_path(bitstream: Path) -> Path:
    return bitstream.with_suffix(".cycles.json")


def _recorded(bitstream: Path) -> dict[str, int]:
    path = _record_path(bitstream)
    found = json.loads(path.read_text()) if path.exists() else {}
    return dict(found["cycles"]) if found.get("format") == _RECORD_FORMAT else {}


class _AlsoModelled:
    """Runs each routine on the device, and on the cycle model too."""

    def __init__(self, driver: "Driver") -> None:
        self.profile, self._driver = driver.profile, driver
        self.estimator = Estimator(driver.profile)

    def run(self, *arguments: Any, **options: Any) -> DeviceWords:
        self.estimator.run(*arguments, **options)
        return self._driver.run(*arguments, **options)


def _count(driver: "Driver") -> dict[str, dict[str, Any]]:
    return {case.name: _run(case, driver) for case in figures.cases() if case.name in _CASES}


def _run(case: figures.Case, driver: "Driver") -> dict[str, Any]:
    runner = _AlsoModelled(driver)
    try:
        work, is_right = case.setup(runner)
        driver.take_counters()
        runner.estimator = Estimator(driver.profile)
        failure = None if is_right(work()) else "the answer was wrong"
    except (BackendFaultError, UnsupportedError) as error:
        failure = str(error)
    counted = driver.take_counters()
    return {
        "measured": counted.cycles,
        "waiting_for_memory": counted.wait_cycles,
        "modelled": runner.estimator.cycles,
        "failure": failure,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile")
    parser.add_argument("bitstream", type=Path)
    record(**vars(parser.parse_args()))
