"""Another installed release of Ciphermill, to be timed beside this one."""

import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from ciphermill_core.errors import BadInputError

OTHER = "other release"
_PRINT_VERSION = "import ciphermill, ciphermill_service; print(ciphermill.__version__)"


class Release(NamedTuple):
    python: str
    version: str


def find_release(program: str) -> Release:
    """From its Python, or from its `ciphermill` command, which lies beside that Python."""
    found = shutil.which(program)
    if found is None:
        raise BadInputError("invalid-request", f"{program} is not a program that can be run")
    # A virtual environment's Python is a link that must not be followed. The command may be one
    # that must, as pipx makes.
    python = Path(found).absolute()
    if not python.name.startswith("python"):
        python = python.resolve().with_name("python")
    if shutil.which(python) is None:
        raise BadInputError("invalid-request", f"{program} has no Python beside it")
    asked = subprocess.run([python, "-I", "-c", _PRINT_VERSION], capture_output=True, text=True)
    if asked.returncode:
        raise BadInputError("invalid-request", f"Ciphermill is not installed for {python}")
    return Release(str(python), asked.stdout.strip())
