import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.deploy.smoke import CHECKOUT


@pytest.fixture(scope="session")
def tools():
    """An environment with the validators on its PATH."""
    folders = [CHECKOUT / ".tools/deploy/bin", Path(sys.executable).parent, os.environ["PATH"]]
    return {"PATH": os.pathsep.join(map(str, folders))}


@pytest.fixture(scope="session")
def validate(tools):
    """Runs a validator, which must neither fail nor warn, and returns its output."""

    def run(*command, **variables):
        done = subprocess.run(command, env=tools | variables, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout
        return done.stdout

    return run
