"""A stand-in for a board's image, to run under QEMU."""

from pathlib import Path

from deploy.bundle import install, tools

_ARCHITECTURES = {"armv7l": "armhf", "aarch64": "arm64"}
# What Kria-PYNQ installs, and the nearest releases to what the PYNQ 3.1 image has.
_KRIA_PYNQ = ("pynq==3.0.1", "pynqmetadata==0.1.2", "pynqutils==0.1.1")
_PYNQ = ("pynq==3.1.2", "pynqmetadata==0.1.9", "pynqutils==0.1.2")
_BESIDE_PYNQ = (
    *("pydantic==1.9.1", "ipython==8.4.0", "jsonschema==4.9.0", "nest-asyncio==1.5.5"),
    *("python-magic", "setuptools==59.6.0", "tqdm==4.64.0", "websockets==10.3"),
)


def root(machine: str, given: str | None = None) -> Path:
    """The folder that is given, or else a Debian 12 with Python and no compiler."""
    if given:
        return Path(given).resolve()
    architecture = _ARCHITECTURES[machine]
    wanted = ("python3", "libc-bin", "coreutils", "dash", "libpq5", "libstdc++6")
    # pynq imports distutils, which Debian packages apart.
    return tools.debian(f"{architecture}-root", architecture, *wanted, "python3-distutils")


def python_version(root: Path) -> str:
    if not (link := root / "usr/bin/python3").is_symlink():
        raise SystemExit(f"{root} is not a board's root: it has no link usr/bin/python3")
    return link.readlink().name.removeprefix("python")


def packages(root: Path) -> Path:
    """Where an image keeps pynq."""
    return root / install.IMAGE_ENVIRONMENT / f"lib/python{python_version(root)}/site-packages"


def add_pynq(folder: Path, board: str, python: str) -> None:
    """These packages are for x86-64, but the little in them that is compiled is optional."""
    add = ("uv", "pip", "install", "--quiet", "--python", tools.python(python), "--target", folder)
    tools.run(*add, *_BESIDE_PYNQ)
    # With BOARD set, pynq's build would go looking for that board's notebooks.
    tools.run("env", "-u", "BOARD", *add, "--no-deps", *(_KRIA_PYNQ if board == "kv260" else _PYNQ))
