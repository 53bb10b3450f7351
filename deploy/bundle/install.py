#!/usr/bin/python3
"""Installs Ciphermill on a PYNQ board from the files beside this one: `sudo ./install`.

It gets a Python environment of its own, in /opt/ciphermill. That environment finds pynq and
Jupyter's kernel in the image's, which stays as it is: only the image's own pynq is sure to suit its
device tree and its XRT. Run this again to upgrade.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
UNIT = "ciphermill-worker.service"
IMAGE_ENVIRONMENT = "usr/local/share/pynq-venv"
# The bitstream, its description, and the cycles that the simulator counts for it.
BITSTREAM_FILES = ("ciphermill.bit", "ciphermill.hwh", "ciphermill.cycles.json")


class InstallError(Exception):
    pass


def install(root: Path) -> None:
    home = root / "opt/ciphermill"
    wheels = checked_wheels()
    if not os.access(root, os.W_OK):
        raise InstallError("it needs root: run `sudo ./install`")
    if home.resolve() in (BUNDLE, *BUNDLE.parents):
        raise InstallError(f"it replaces {home}, so unpack the bundle somewhere else")
    with worker_stopped(root), replacing(home) as previous:
        print(f"Installing {len(wheels)} packages into {home}.", flush=True)
        make_environment(home, wheels, root / IMAGE_ENVIRONMENT)
        # A bundle with no bitstream keeps the one that was there.
        source = BUNDLE if (BUNDLE / BITSTREAM_FILES[0]).exists() else previous
        for path in (*(source / name for name in BITSTREAM_FILES), BUNDLE / "first.ipynb"):
            if path.exists():
                shutil.copy(path, home)
        print("Starting it once, which compiles its Python.", flush=True)
        run(home / "bin/python", "-I", "-c", "import ciphermill_core.backends.native._kernels")
        run(home / "bin/ciphermill", "--help")
        add_to_system(root, home)
    print_next_steps(home)


def checked_wheels() -> list[Path]:
    manifest = json.loads((BUNDLE / "bundle.json").read_text())
    board, machine = manifest["board"], manifest["machine"]
    if machine != platform.machine():
        raise InstallError(
            f"this bundle is for the {board} ({machine}), and this machine is {platform.machine()}"
        )
    if manifest["python"] != PYTHON:
        raise InstallError(
            f"this bundle is for Python {manifest['python']}, and this board has {PYTHON}: "
            f"run `make board-bundle BOARD={board} BOARD_PYTHON={PYTHON}`"
        )
    wheels = [BUNDLE / "wheels" / name for name in manifest["wheels"]]
    for wheel in wheels:
        if not wheel.exists():
            raise InstallError(f"{wheel} is missing: copy the archive again, and unpack it")
    return wheels


@contextmanager
def worker_stopped(root: Path) -> Iterator[None]:
    """A worker that is running stops meanwhile, since its own files are replaced."""
    has_systemd = (root / "run/systemd/system").is_dir()
    running = has_systemd and subprocess.call(["systemctl", "is-active", "--quiet", UNIT]) == 0
    if running:
        run("systemctl", "stop", UNIT)
    try:
        yield
    finally:
        if has_systemd:
            run("systemctl", "daemon-reload")
        if running:
            run("systemctl", "start", UNIT)


@contextmanager
def replacing(home: Path) -> Iterator[Path]:
    """Move the last installation aside and give its path. If this one fails, put it back."""
    previous = home.with_name(f"{home.name}.previous")
    if home.exists():
        # Only a finished installation may take the place of the one before it.
        unfinished = (home / ".unfinished").exists()
        shutil.rmtree(home if unfinished else previous, ignore_errors=True)
        if not unfinished:
            home.rename(previous)
    home.mkdir(parents=True)
    (home / ".unfinished").touch()
    try:
        yield previous
    except BaseException:
        shutil.rmtree(home)
        if previous.exists():
            previous.rename(home)
        raise
    (home / ".unfinished").unlink()
    if previous.exists():
        print(f"The installation before this one is now {previous}.")


def make_environment(home: Path, wheels: list[Path], image: Path) -> None:
    # Like the image's environment, it sees Ubuntu's packages, but last of all.
    venv.create(home, system_site_packages=True, symlinks=True)
    [pip] = [wheel for wheel in wheels if wheel.name.startswith("pip-")]
    # Compiling every module would take a board many minutes. Python compiles those that it uses.
    options = ("--no-index", "--no-deps", "--ignore-installed", "--no-compile", "--no-cache-dir")
    run(home / "bin/python", "-I", pip / "pip", "--isolated", "install", *options, *wheels)
    packages = f"lib/python{PYTHON}/site-packages"
    if (image / packages).is_dir():
        line = f"import site; site.addsitedir({str(image / packages)!r})\n"
        (home / packages / "pynq-image.pth").write_text(line)


def add_to_system(root: Path, home: Path) -> None:
    """The command, the notebooks' kernel, the worker's unit, and its settings if it has none."""
    bitstream, image_programs = home / BITSTREAM_FILES[0], root / IMAGE_ENVIRONMENT / "bin"
    command = f"""#!/bin/sh
# sudo drops the variables that pynq needs. A Kria has xclbinutil only in the image's environment.
export XILINX_XRT="${{XILINX_XRT:-/usr}}" PATH="$PATH":{shlex.quote(str(image_programs))}
installed={shlex.quote(str(bitstream))}
export CIPHERMILL_BITSTREAM="${{CIPHERMILL_BITSTREAM-$installed}}"
exec {shlex.quote(str(home / "bin/ciphermill"))} "$@"
"""
    write(root / "usr/local/bin/ciphermill", command, 0o755)
    kernel = {
        "display_name": "Ciphermill",
        "language": "python",
        "argv": [str(home / "bin/python"), "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "env": {"CIPHERMILL_BITSTREAM": str(bitstream)},
    }
    write(root / "usr/local/share/jupyter/kernels/ciphermill/kernel.json", json.dumps(kernel))
    write(root / "etc/systemd/system" / UNIT, (BUNDLE / UNIT).read_text())
    if not (settings := root / "etc/ciphermill/worker.env").exists():
        write(settings, (BUNDLE / "worker.env").read_text(), 0o600)


def print_next_steps(home: Path) -> None:
    if not (home / BITSTREAM_FILES[0]).exists():
        print(f"There is no bitstream: copy ciphermill.bit and ciphermill.hwh to {home}.")
    if not succeeds(home, "import importlib.util as u; assert u.find_spec('pynq')"):
        print("This machine has no pynq, so all work runs on the processor.")
    if not succeeds(home, "import psycopg"):
        print("To join a service's PostgreSQL ledger, a worker needs the package libpq5.")
    print(
        "Installed. Next:\n"
        "  Try the overlay:  sudo ciphermill doctor --report report.json\n"
        f"  First notebook:   copy {home}/first.ipynb to Jupyter's folder\n"
        "  Serve jobs here:  sudo ciphermill serve\n"
        "  Join a service:   fill in /etc/ciphermill/worker.env, then\n"
        "                    sudo systemctl enable --now ciphermill-worker"
    )


def write(path: Path, text: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # If it is a link, such as to the command in /opt, what it points to must not be overwritten.
    path.unlink(missing_ok=True)
    path.touch(mode)
    path.write_text(text)


def run(*command: str | Path) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        ending = "\n".join(done.stdout.splitlines()[-10:])
        raise InstallError(f"{command[0]} failed, with status {done.returncode}:\n{ending}")


def succeeds(home: Path, code: str) -> bool:
    return subprocess.call([home / "bin/python", "-I", "-c", code], stderr=subprocess.DEVNULL) == 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, default=Path("/"), help="a folder that stands for /")
    os.umask(0o022)
    try:
        install(parser.parse_args().root.resolve())
    except (InstallError, OSError) as error:
        sys.exit(f"Ciphermill was not installed: {error}")
