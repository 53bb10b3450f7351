"""The build's tools, installed into .tools when they are first needed."""

import os
import shlex
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools"


def run(*command: str | Path, variables: Mapping[str, str] | None = None) -> None:
    if subprocess.call(command, cwd=ROOT, env={**os.environ, **(variables or {})}):
        raise SystemExit(f"This failed: {shlex.join(map(str, command))}")


def debian(name: str, architecture: str, *packages: str) -> Path:
    """A folder that holds these packages of Debian 12, unpacked."""
    run(ROOT / "scripts/debian-packages", TOOLS / name, "bookworm", architecture, *packages)
    return TOOLS / name


@cache
def python(version: str) -> Path:
    """This machine's Python of that version, with the packages that building wheels needs."""
    run(ROOT / "scripts/conda-tools", f"python{version}", f"python={version}", "pip")
    program = TOOLS / f"python{version}/bin/python"
    requirements = Path(__file__).with_name("build-requirements.txt")
    run("uv", "pip", "install", "--quiet", "--python", program, "--requirements", requirements)
    return program


def repair(wheel: Path, folder: Path, python: Path, libraries: Path | None = None) -> None:
    """Copy the wheel into `folder`, with what it needs of `libraries` inside it.

    auditwheel names it for the oldest glibc that it can run on, and pip goes by that name.
    """
    run(
        *(python, "-m", "auditwheel", "repair", "--wheel-dir", folder, wheel),
        variables={
            "PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}",
            "AUDITWHEEL_LD_LIBRARY_PATH": str(libraries or ""),
        },
    )
