"""Lint every profile with all of Verilator's warnings, inside the block design's wrappers."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ciphermill_overlay import hdl
from ciphermill_overlay.profiles import DESIGNS, PROFILES, Profile
from overlay.boards import simulate, wrappers


def warnings(profile: Profile) -> str:
    with tempfile.TemporaryDirectory() as folder:
        return _lint(wrappers.TOP, wrappers.write(profile, Path(folder)))


def zynq_warnings(profile: Profile) -> str:
    """The same inside the open flow's top level."""
    values = [f"-G{name}={value}" for name, value in profile.parameters.items()]
    return _lint(hdl.ZYNQ_TOP, [*values, *simulate.chip_sources()])


def _lint(top: str, arguments: Sequence[str | Path]) -> str:
    command = ["verilator", "--lint-only", "-Wall", "--top-module", top, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.stderr if done.returncode else ""


if __name__ == "__main__":
    for name, profile in {**PROFILES, **DESIGNS}.items():
        if found := warnings(profile):
            sys.exit(f"{name}:\n{found}")
    if found := zynq_warnings(PROFILES["wide8"]):
        sys.exit(f"{hdl.ZYNQ_TOP}:\n{found}")
