"""Build a module with Verilator and run a cocotb testbench from this folder on it."""

import contextlib
import json
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import cocotb_tools.config
from cocotb_tools.runner import get_runner

from ciphermill_overlay import hdl, tools
from ciphermill_overlay.profiles import Profile
from overlay.boards import wrappers

_COMPILE = ("c++", "-std=c++17", "-O0", "-w", "-pthread", "-DVM_VPI=1")


def run_lane(profile: Profile, *, edit=None, only=None):
    """The names of the lane's tests that ran, each with whether it passed.

    `edit` is (file, old text, new text), to plant a fault. `only` picks tests by a pattern.
    """
    parameters = {"Multiplier": int(profile.multiplier), "WordBits": profile.kept_bits}
    return run_module("lane", profile, parameters, edit=edit, only=only)


def run_module(bench, profile: Profile, parameters, *, edit=None, only=None):
    """The same for the module that the testbench is named after."""
    top = f"mill_{bench}"
    with tempfile.TemporaryDirectory() as folder:
        program = _build(top, parameters, edited(hdl.sources(top), edit, Path(folder)))
        return _run(bench, top, program, profile, only, Path(folder))


def run_block(bench, profile: Profile, *, edit=None, only=None):
    """The same for a testbench of the whole coprocessor, as the block design holds it."""
    with tempfile.TemporaryDirectory() as folder:
        sources = edited(wrappers.write(profile, Path(folder)), edit, Path(folder))
        program = _build(wrappers.TOP, {}, sources)
        return _run(bench, wrappers.TOP, program, profile, only, Path(folder))


def edited(sources, edit, folder):
    if edit is None:
        return sources
    name, old, new = edit
    (original,) = (path for path in sources if path.name == name)
    text = original.read_text("utf-8")
    assert text.count(old) == 1, f"{name} must hold {old!r} exactly once"
    (folder / name).write_text(text.replace(old, new), "utf-8")
    return [folder / name if path == original else path for path in sources]


def _call(*command):
    return tools.run(*command, need="the testbenches need Verilator 5.036 or later and C++17")


def _build(top, parameters, sources):
    """cocotb's own build compiles Verilator's runtime for each design, which takes far longer."""
    include = Path(_call("verilator", "--getenv", "VERILATOR_ROOT").strip(), "include")
    compiler = (*_COMPILE, f"-I{include}", f"-I{include / 'vltstd'}")
    main = cocotb_tools.config.share_dir / "lib" / "verilator" / "verilator.cpp"
    libraries = cocotb_tools.config.libs_dir
    versions = [_call("verilator", "--version"), main.read_text("utf-8"), str(libraries), *compiler]
    options = [
        *("--cc", "--vpi", "--public-depth", "1", "--prefix", "Vtop", "--no-timing"),
        *("--timescale", "1ns/1ps", "--top-module", top, "-Wno-fatal"),
        *(f"-G{name}={value}" for name, value in parameters.items()),
    ]

    def unite(folder, parts):
        (folder / "all.cpp").write_text("".join(f'#include "{part}"\n' for part in parts), "utf-8")
        return folder / "all.cpp"

    def compile_runtime(folder, target):
        parts = [include / f"verilated{part}.cpp" for part in ("", "_threads", "_dpi", "_vpi")]
        _call(*compiler, "-c", unite(folder, parts), "-o", target)

    def compile_bench(folder, target):
        runtime = tools.cached("vpi.o", versions, compile_runtime)
        _call("verilator", *options, "--Mdir", folder, *sources)
        whole = unite(folder, [*sorted(folder.glob("Vtop*.cpp")), main])
        link = (f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lcocotbvpi_verilator")
        _call(*compiler, f"-I{folder}", whole, runtime, *link, "-o", target)

    return tools.cached("bench", [*versions, *options, *map(hdl.code, sources)], compile_bench)


def _run(bench, top, program, profile, only, folder):
    (folder / top).symlink_to(program)
    results = folder / "results.xml"
    # Under pytest, the runner exits when a test has failed.
    with contextlib.suppress(SystemExit):
        get_runner("verilator").test(
            test_module=f"hdl.tb.{bench}",
            hdl_toplevel=top,
            hdl_toplevel_lang="verilog",
            build_dir=folder,
            results_xml=str(results),
            seed=1,
            test_filter=only,
            # Registers start with random contents, so a missing reset shows.
            plusargs=["+verilator+rand+reset+2", "+verilator+seed+1"],
            extra_env={"MILL_SETTINGS": json.dumps(vars(profile))},
        )
    cases = ElementTree.parse(results).iter("testcase")
    return {
        case.get("name"): case.find("failure") is None and case.find("error") is None
        for case in cases
        if case.find("skipped") is None
    }
