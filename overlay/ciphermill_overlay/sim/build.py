"""Compile the simulator for a profile, once for each user and each version of its sources."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ciphermill_core.errors import UnavailableError
from ciphermill_overlay import hdl
from ciphermill_overlay.profiles import Profile

_HARNESS = Path(__file__).with_name("harness.cpp")
_VERILATE = (
    *("--cc", "-O3", "--x-assign", "fast", "--no-timing", "--no-assert"),
    *("--unroll-count", "256", "--top-module", hdl.TOP),
)
_COMPILE = ("-std=c++17", "-fPIC", "-fvisibility=hidden", "-pthread", "-w")


def missing() -> str | None:
    """Why no simulator can be built here."""
    if not shutil.which("verilator"):
        return (
            "Verilator is not on the PATH: install version 5.036 or later, for example with "
            "`conda install -c conda-forge verilator`"
        )
    if not _compiler():
        return "there is no C++ compiler: install g++ or clang++, or name one in CXX"
    return None


def cache_directory() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "ciphermill", "simulators")


def library(profile: Profile, sources: Sequence[Path] | None = None) -> Path:
    """The shared library that simulates `profile`, from the packaged HDL or from `sources`."""
    if reason := missing():
        raise UnavailableError(reason)
    sources = sources or hdl.sources()
    compiler = (str(_compiler()), *_COMPILE)
    include = Path(_run("verilator", "--getenv", "VERILATOR_ROOT").strip(), "include")
    compiler += (f"-I{include}", f"-I{include / 'vltstd'}")
    tools = [_run("verilator", "--version"), _run(compiler[0], "--version"), *_COMPILE]
    options = [*_VERILATE, *(f"-G{name}={value}" for name, value in profile.parameters.items())]

    def compile_runtime(folder: Path, target: Path) -> None:
        parts = [include / "verilated.cpp", include / "verilated_threads.cpp"]
        _run(*compiler, "-O1", "-c", _unite(folder / "runtime.cpp", parts), "-o", target)

    def compile_model(folder: Path, target: Path) -> None:
        runtime = _cached("runtime.o", tools, compile_runtime)
        _run("verilator", *options, "--Mdir", folder, *sources)
        generated = sorted(folder.glob("V*.cpp"))
        slow = _unite(folder / "slow.cpp", (p for p in generated if "__Slow" in p.name))
        fast = _unite(folder / "fast.cpp", (p for p in generated if "__Slow" not in p.name))
        with fast.open("a", encoding="utf-8") as file:
            file.write(f'#define PORT_BITS {profile.port_bits}\n#include "{_HARNESS}"\n')
        _run(*compiler, "-O0", "-c", slow, "-o", folder / "slow.o")
        _run(*compiler, "-O2", "-shared", fast, folder / "slow.o", runtime, "-o", target)

    files = [*sources, _HARNESS, _HARNESS.with_name("memory.h")]
    texts = [path.read_text("utf-8") for path in files]
    return _cached("model.so", [*tools, *options, *texts], compile_model)


def _compiler() -> str | None:
    names = (os.environ.get("CXX"), "c++", "g++", "clang++")
    return next((path for name in names if name and (path := shutil.which(name))), None)


def _cached(name: str, inputs: Sequence[str], make: Callable[[Path, Path], None]) -> Path:
    """Of several processes that want a file, one makes it and the rest wait."""
    digest = hashlib.sha256("\0".join(inputs).encode()).hexdigest()[:24]
    target = cache_directory() / f"{digest}-{name}"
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
            f"the simulator cannot be built in {target.parent} ({error}): "
            "set XDG_CACHE_HOME to a folder that can be written"
        ) from error
    return target


def _unite(path: Path, parts: Iterable[Path]) -> Path:
    """One translation unit, since each would parse Verilator's large headers again."""
    path.write_text("".join(f'#include "{part}"\n' for part in parts), "utf-8")
    return path


def _run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise UnavailableError(
            f"{Path(command[0]).name} could not build the simulator, which needs Verilator 5.036 "
            f"or later and C++17: {done.stderr[:2000]}"
        )
    return done.stdout
