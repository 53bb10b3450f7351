"""A wheel and a git URL each install outside the checkout and run the main job."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv"]
# As in `make setup`, so that cargo finds the kernels compiled already.
CARGO = {"CARGO_TARGET_DIR": str(ROOT / "core/kernels/target"), "PYO3_PYTHON": sys.executable}


def run(*command, cwd=ROOT, **variables):
    done = subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def installed_and_run(folder, requirement, **variables):
    run(*UV, "venv", "--python", sys.executable, folder / "venv")
    python = folder / "venv/bin/python"
    run(*UV, "pip", "install", "--python", python, requirement, cwd=folder, **variables)
    script = [ROOT / "scripts/with-service", python, Path(__file__).with_name("main_job.py")]
    path = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
    found = json.loads(run(python, *script, cwd=folder, PATH=path))
    assert Path(found["package"]).is_relative_to(folder)
    assert (found["product"], found["bits"]) == ([8, 15], [0, 1, 1, 0])
    assert found["dashboard"].startswith("text/html")
    assert found["chart_library_bytes"] > 100_000
    return found


def test_a_wheel(tmp_path):
    run(*UV, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, **CARGO)
    [wheel] = tmp_path.glob("*-cp310-abi3-*.whl")
    packed = set(zipfile.ZipFile(wheel).namelist())
    roots = ["core/ciphermill_core", "overlay/ciphermill_overlay", "service", "bench"]
    tracked = run("git", "ls-files", *roots).decode().splitlines()
    needed = {path.partition("/")[2] for path in tracked if not path.endswith(("/rtl", ".mk"))}
    needed |= {f"ciphermill_overlay/rtl/{file.name}" for file in (ROOT / "hdl/rtl").glob("*.sv")}
    assert needed - packed == set()

    found = installed_and_run(tmp_path, wheel)
    assert found["metrics"]["backend"] == "native"
    # The other tests run on numpy 1, which pynq needs.
    assert found["numpy"].startswith("2.")


@pytest.mark.long
def test_a_git_url_without_rust(tmp_path):
    folders = os.environ["PATH"].split(os.pathsep)
    path = os.pathsep.join(folder for folder in folders if not shutil.which("rustc", path=folder))
    found = installed_and_run(tmp_path, f"git+{ROOT.as_uri()}", PATH=path, UV_NO_CACHE="1")
    assert found["metrics"]["backend"] == "gmpy2"
    assert "rustup.rs" in found["reasons"]["native"]


@pytest.mark.long
def test_a_git_url_with_rust(tmp_path):
    found = installed_and_run(tmp_path, f"git+{ROOT.as_uri()}", UV_NO_CACHE="1", **CARGO)
    assert found["metrics"]["backend"] == "native"


@pytest.mark.long
def test_a_source_archive(tmp_path):
    run(*UV, "build", "--sdist", "--python", sys.executable, "--out-dir", tmp_path)
    [archive] = tmp_path.glob("*.tar.gz")
    assert installed_and_run(tmp_path, archive, **CARGO)["metrics"]["backend"] == "native"
