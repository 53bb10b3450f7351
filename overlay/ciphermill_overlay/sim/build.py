"""Compile the simulator for a profile, once for each user and each version of its sources."""

import functools
import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from ciphermill_core.errors import UnavailableError
from ciphermill_overlay import hdl, tools
from ciphermill_overlay.profiles import Profile

_HARNESS = Path(__file__).with_name("harness.cpp")
_VERILATE = (
    *("--cc", "-O3", "--x-assign", "fast", "--no-timing", "--no-assert"),
    *("--unroll-count", "256", "--prefix", f"V{hdl.TOP}"),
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


def library(
    profile: Profile,
    sources: Sequence[Path] | None = None,
    *,
    design: Sequence[str] = ("--top-module", hdl.TOP),
    optimise: str = "-O2",
) -> Path:
    """The shared library that simulates `profile`, from the packaged HDL or from `sources`.

    `design` is further options for Verilator. It names a module with the ports of `mill_top`.
    """
    if reason := missing():
        raise UnavailableError(reason)
    sources = sources or hdl.sources()
    compiler: tuple[str, ...] = (str(_compiler()), *_COMPILE)
    include = Path(_ask("verilator", "--getenv", "VERILATOR_ROOT").strip(), "include")
    compiler += (f"-I{include}", f"-I{include / 'vltstd'}")
    versions = [_ask("verilator", "--version"), _ask(compiler[0], "--version"), *_COMPILE]
    options = [*_VERILATE, *design]
    options += [f"-G{name}={value}" for name, value in profile.parameters.items()]

    def compile_runtime(folder: Path, target: Path) -> None:
        parts = [include / "verilated.cpp", include / "verilated_threads.cpp"]
        _run(*compiler, "-O1", "-c", _unite(folder / "runtime.cpp", parts), "-o", target)

    def compile_model(folder: Path, target: Path) -> None:
        runtime = tools.cached("runtime.o", versions, compile_runtime)
        _run("verilator", *options, "--Mdir", folder, *sources)
        generated = sorted(folder.glob("V*.cpp"))
        slow = _unite(folder / "slow.cpp", (p for p in generated if "__Slow" in p.name))
        fast = _unite(folder / "fast.cpp", (p for p in generated if "__Slow" not in p.name))
        with fast.open("a", encoding="utf-8") as file:
            file.write(f'#define PORT_BITS {profile.port_bits}\n#include "{_HARNESS}"\n')
        _run(*compiler, "-O0", "-c", slow, "-o", folder / "slow.o")
        objects = (folder / "slow.o", runtime)
        _run(*compiler, f"-I{folder}", optimise, "-shared", fast, *objects, "-o", target)

    texts = [path.read_text("utf-8") for path in (_HARNESS, _HARNESS.with_name("memory.h"))]
    texts += map(hdl.code, sources)
    return tools.cached("model.so", [*versions, *options, optimise, *texts], compile_model)


def _compiler() -> str | None:
    names = (os.environ.get("CXX"), "c++", "g++", "clang++")
    return next((path for name in names if name and (path := shutil.which(name))), None)


def _unite(path: Path, parts: Iterable[Path]) -> Path:
    """One translation unit, since each would parse Verilator's large headers again."""
    path.write_text("".join(f'#include "{part}"\n' for part in parts), "utf-8")
    return path


@functools.cache
def _ask(*command: str) -> str:
    return _run(*command)


def _run(*command: str | Path) -> str:
    return tools.run(*command, need="the simulator needs Verilator 5.036 or later and C++17")
