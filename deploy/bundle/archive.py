"""One archive that installs on a board with no network and no compiler."""

import argparse
import json
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from ciphermill_overlay import report
from ciphermill_overlay.profiles import BOARDS
from deploy.bundle import armv7, tools, wheel

_HERE = Path(__file__).parent
_BITSTREAMS = tools.ROOT / "build/boards"
# The oldest image is Ubuntu 22.04, whose glibc is 2.35. pip takes no wheel that needs a later one.
_GLIBC_MINOR = 35
# Neither has a wheel for 32-bit ARM, and neither is needed there. SQLAlchemy uses greenlet only for
# asyncio, and psycopg falls back on the image's libpq.
_NOT_ON_ARMV7 = {"greenlet", "psycopg-binary"}
# A board has no clock of its own, and tar warns of each file that seems to come from the future.
_FILE_TIME = 1_600_000_000


def machine_of(board: str) -> str:
    return "armv7l" if BOARDS[board].family == "xc7" else "aarch64"


def build(board: str, python: str, profile: str | None = None) -> Path:
    """The archive, in dist/. Without a `profile`, it takes the board's first that is built."""
    profile = _built_profile(board, profile)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary) / f"ciphermill-{board}"
        collect_wheels(folder / "wheels", machine_of(board), python)
        add_installer(folder, board, machine_of(board), python)
        if profile:
            for name in ("ciphermill.bit", "ciphermill.hwh"):
                shutil.copy(_BITSTREAMS / f"{board}-{profile}" / name, folder)
            report.record(profile, folder / "ciphermill.bit")
        archive = tools.ROOT / f"dist/{folder.name}-python{python}.tar.gz"
        archive.parent.mkdir(exist_ok=True)
        with tarfile.open(archive, "w:gz", compresslevel=6) as file:
            file.add(folder, folder.name, filter=_as_roots_own)
    holds = f"the bitstream of {profile}" if profile else "NO bitstream: none has been built"
    print(f"{archive.relative_to(tools.ROOT)}, {archive.stat().st_size >> 20} MB, with {holds}")
    return archive


def add_installer(folder: Path, board: str, machine: str, python: str) -> None:
    """Add to a folder that has its wheels all that the installer needs, and the installer."""
    shutil.copy(_HERE / "install.py", folder / "install")
    for path in (_HERE / "first.ipynb", *(tools.ROOT / "deploy/systemd").iterdir()):
        shutil.copy(path, folder)
    wheels = sorted(path.name for path in (folder / "wheels").iterdir())
    manifest = {"format": 1, "board": board, "machine": machine, "python": python, "wheels": wheels}
    (folder / "bundle.json").write_text(json.dumps(manifest, indent=2) + "\n")


def _built_profile(board: str, wanted: str | None) -> str | None:
    for profile in [wanted] if wanted else BOARDS[board].profiles:
        if (_BITSTREAMS / f"{board}-{profile}/ciphermill.bit").exists():
            return profile
    if wanted:
        raise SystemExit(f"No such bitstream: run `make bitstream BOARD={board} PROFILE={wanted}`.")
    return None


def requirements(machine: str, python: str) -> dict[str, str]:
    """All that a worker needs, at the versions that the tests use. pynq is the image's own."""
    # uv knows no 32-bit ARM, and the few differences are in _NOT_ON_ARMV7.
    platform = f"aarch64-manylinux_2_{_GLIBC_MINOR}"
    lines = subprocess.check_output(
        [
            *("uv", "pip", "compile", "--quiet", "--no-annotate", "--no-header", "pyproject.toml"),
            *("--extra", "postgres", "--constraints", "constraints.txt"),
            *("--python-version", python, "--python-platform", platform),
        ],
        cwd=tools.ROOT,
        text=True,
    )
    left_out = _NOT_ON_ARMV7 if machine == "armv7l" else set()
    pins = (line.split("==") for line in lines.split())
    return {name: version for name, version in pins if name not in left_out}


def collect_wheels(folder: Path, machine: str, python: str) -> None:
    pins = requirements(machine, python)
    compiled = pins.keys() & armv7.PACKAGES.keys() if machine == "armv7l" else set()
    wanted: list[str | Path] = [
        armv7.wheel(name, version, python) if name in compiled else f"{name}=={version}"
        for name, version in pins.items()
    ]
    platforms = ["manylinux2014", *(f"manylinux_2_{n}" for n in range(17, _GLIBC_MINOR + 1))]
    with tempfile.TemporaryDirectory() as temporary:
        tools.run(
            *(tools.python("3.10"), "-m", "pip", "download", "--quiet", "--no-deps"),
            *("--only-binary", ":all:", "--python-version", python, "--dest", folder),
            *(f"--platform={platform}_{machine}" for platform in platforms),
            *(*wanted, "pip", wheel.build(machine, Path(temporary))),
        )


def _as_roots_own(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = "root"
    entry.mtime = _FILE_TIME
    entry.mode = 0o755 if entry.isdir() or entry.name.endswith("/install") else 0o644
    return entry


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("board", choices=BOARDS)
    parser.add_argument("--python", choices=("3.10", "3.11", "3.12"), default="3.10")
    parser.add_argument("--profile")
    build(**vars(parser.parse_args()))
