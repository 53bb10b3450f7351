"""Run Verilator, Yosys and the compiler, and keep what they make."""

import fcntl
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from ciphermill_core.errors import UnavailableError


def cache_directory() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "ciphermill", "overlay")


def digest(inputs: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(inputs).encode()).hexdigest()[:24]


def cached(name: str, inputs: Iterable[str], make: Callable[[Path, Path], None]) -> Path:
    """The file that `make(scratch_folder, file)` writes, once for each user and each `inputs`.

    Of several processes that want a file, one makes it and the rest wait.
    """
    target = cache_directory() / f"{digest(inputs)}-{name}"
    if target.exists():
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not target.exists():
                with tempfile.TemporaryDirectory(dir=target.parent) as folder:
                    make(Path(folder), Path(folder, name))
                    Path(folder, name).rename(target)
    except OSError as error:
        raise UnavailableError(
            f"{name} cannot be built in {target.parent} ({error}): "
            "set XDG_CACHE_HOME to a folder that can be written"
        ) from error
    return target


def run(*command: str | Path, need: str, folder: Path | None = None) -> str:
    """The command's output. `need` says which version of which tools the work takes."""
    program = Path(command[0]).name
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=folder)
    except FileNotFoundError:
        raise UnavailableError(f"{program} is not on the PATH, and {need}") from None
    if done.returncode:
        raise UnavailableError(f"{program} failed ({need}): {(done.stderr or done.stdout)[:2000]}")
    return done.stdout
