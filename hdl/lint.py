"""Lint every profile with all of Verilator's warnings, inside the block design's wrappers."""

import subprocess
import sys
import tempfile
from pathlib import Path

from ciphermill_overlay.profiles import DESIGNS, PROFILES, Profile
from overlay.boards import wrappers


def warnings(profile: Profile) -> str:
    with tempfile.TemporaryDirectory() as folder:
        command = ["verilator", "--lint-only", "-Wall", "--top-module", wrappers.TOP]
        sources = wrappers.write(profile, Path(folder))
        done = subprocess.run([*command, *sources], capture_output=True, text=True, check=False)
    return done.stderr if done.returncode else ""


if __name__ == "__main__":
    for name, profile in {**PROFILES, **DESIGNS}.items():
        if found := warnings(profile):
            sys.exit(f"{name}:\n{found}")
