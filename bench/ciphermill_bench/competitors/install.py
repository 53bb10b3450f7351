"""Builds the drivers for Lattigo, OpenFHE and fhe.rs into the user's cache."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from ciphermill_core.errors import UnavailableError

_SOURCES = Path(__file__).parent
# OpenFHE's wheels name Ubuntu releases, and each runs only on the Python of its release.
_OPENFHE = "openfhe==1.6.1.0.22.4"
_OPENFHE_PYTHON = "3.10"
# Its number goes up when drivers learn new work, so that older builds count as missing.
_INSTALLED = "installed-2"


def command(name: str) -> list[str]:
    """What starts a driver. Raises `UnavailableError` unless it is installed."""
    folder = _folder(name)
    if not (folder / _INSTALLED).exists():
        raise UnavailableError("ciphermill bench --install-competitors")
    if name == "OpenFHE":
        return [str(folder / "env/bin/python"), "-I", str(_SOURCES / "openfhe_driver.py")]
    return [str(folder / "driver")]


def install_all(say: Callable[[str], None]) -> bool:
    """Try each library in turn, and return whether all were installed."""
    failed = False
    for name, build in _BUILDS.items():
        folder = _folder(name)
        say(f"{name}: building in {folder}")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / _INSTALLED).unlink(missing_ok=True)
            build(folder)
            (folder / _INSTALLED).touch()
            say(f"{name}: installed")
        except (UnavailableError, OSError, subprocess.CalledProcessError) as error:
            say(f"{name}: not installed: {error}")
            failed = True
    return not failed


def _folder(name: str) -> Path:
    return user_cache_path("ciphermill") / "competitors" / name.lower().replace(".", "_")


def _lattigo(folder: Path) -> None:
    go = _tool("Go, from https://go.dev/dl", "go")
    _run(go, "build", "-buildvcs=false", "-o", folder / "driver", cwd="lattigo", GOAMD64="v3")


def _fhe_rs(folder: Path) -> None:
    cargo = _tool("Rust, from https://rustup.rs", "cargo")
    flags = ("--release", "--locked", "--target-dir", folder / "target")
    _run(cargo, "build", *flags, cwd="fhe_rs", RUSTFLAGS="-C target-cpu=native")
    shutil.copy(folder / "target/release/driver", folder)


def _openfhe(folder: Path) -> None:
    env, python = folder / "env", f"python{_OPENFHE_PYTHON}"
    tool = _tool(f"Linux, and conda or {python}", "micromamba", "conda", python)
    if Path(tool).name == python:
        _run(tool, "-m", "venv", "--clear", env)
    else:
        packages = (f"python={_OPENFHE_PYTHON}", "pip")
        _run(tool, "create", "--quiet", "--yes", "--prefix", env, "-c", "conda-forge", *packages)
    _run(env / "bin/python", "-m", "pip", "install", "--quiet", _OPENFHE)
    _run(env / "bin/python", "-c", "import openfhe")


def _tool(needed: str, *names: str) -> str:
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    raise UnavailableError(f"it needs {needed}")


def _run(*arguments: str | Path, cwd: str = ".", **variables: str) -> None:
    subprocess.run(arguments, cwd=_SOURCES / cwd, env=os.environ | variables, check=True)


_BUILDS = {"Lattigo": _lattigo, "OpenFHE": _openfhe, "fhe.rs": _fhe_rs}
LIBRARIES = tuple(_BUILDS)
