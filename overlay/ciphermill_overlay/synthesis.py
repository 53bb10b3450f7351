"""Resources and the longest path of a profile, from Yosys's Xilinx flow.

A module that is repeated is mapped once, and its copies join the rest before counting and timing.
That is several times faster than a flat run, and gives up only optimisation across their ports.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ciphermill_core.errors import UnavailableError
from ciphermill_overlay import hdl, tools
from ciphermill_overlay.profiles import Board, Profile, Resources, board_for

_NEED = "synthesis needs Yosys 0.69 or later: `conda install -c conda-forge yosys`"
# Routing and the block design's interconnect need the rest.
USABLE_LOGIC = 0.85
# Yosys times cells and not wires, so the cells may take only this share of a clock period.
USABLE_PERIOD = 0.7
# Yosys has delays for the 7 series alone. This is our assumption for UltraScale+ at grade −2.
ULTRASCALE_SPEEDUP = 1.5

_LIBRARY = (
    "read_verilog -lib -specify +/xilinx/cells_sim.v",
    "read_verilog -lib +/xilinx/cells_xtra.v",
)
_TABLES, _RAMS = hdl.DIRECTORY / "yosys_tables.sv", hdl.DIRECTORY / "yosys_rams.sv"
# LUTs that MUXF7 and MUXF8 join must share a slice, which hampers the placer: hence -nowidelut.
_OPTIONS = "-flatten -abc9 -nowidelut -noiopad -noclkbuf"

_LUTS = {
    **{f"LUT{inputs}": 1 for inputs in range(1, 7)},
    **dict.fromkeys(("INV", "SRL16E", "SRLC32E", "RAM64X1S"), 1),
    **dict.fromkeys(("RAM32X1D", "RAM64X1D"), 2),
    **dict.fromkeys(("RAM32M", "RAM64M", "RAM128X1D"), 4),
    **dict.fromkeys(("RAM32M16", "RAM64M8", "RAM32X16DR8", "RAM64X8SW"), 8),
}
_KNOWN = re.compile(r"FD.E|DSP48E.|RAMB(18|36)E.|URAM288|CARRY[48]|MUXF[789]|PS7|BUFG|\$scopeinfo")


@dataclass(frozen=True)
class Figures:
    resources: Resources
    # From a clock edge through the slowest cells, with 7-series delays and no wires.
    path_ns: float


def synthesise(profile: Profile) -> Figures:
    """Takes minutes, once for each version of the HDL."""
    return _measure(hdl.TOP, _parts(profile, hdl.TOP))


def netlist(profile: Profile, top: str) -> Path:
    """The flat netlist of the chip's primitives, in Yosys's JSON, for the router."""
    # The block RAMs' first contents are undefined, and the rest that is unset here is never used.
    unused = [f"INIT_{i:02X}" for i in range(128)] + [f"INITP_{i:02X}" for i in range(16)]
    unused += [f"{name}_{port}" for name in ("INIT", "SRVAL", "RAM_EXTENSION") for port in "AB"]
    script = [
        *_join(top, _parts(profile, top)),
        f"setparam {' '.join(f'-unset {name}' for name in unused)} t:RAMB*",
        f"techmap -map {_RAMS.name} t:RAMB36E1",
        "delete t:$scopeinfo",
        "opt_clean -purge",
    ]

    def make(_: Path, target: Path) -> None:
        _yosys([*script, f"select {top}", f'write_json -selected "{target}"'], hdl.DIRECTORY)

    return tools.cached(f"{top}.json", [*script, hdl.code(_RAMS)], make)


def as_verilog(netlist: Path) -> Path:
    """The same netlist, for a simulator. It has a wire for each bit, which simulates faster."""
    script = [f'read_json "{netlist}"', "rename -hide w:*", "splitnets", "opt_clean -purge"]

    def make(folder: Path, target: Path) -> None:
        _yosys([*script, f'write_verilog -noattr "{target}"'], folder)

    return tools.cached("netlist.v", script, make)


def synthesise_module(name: str, parameters: Mapping[str, int], family: str = "xc7") -> Figures:
    return _measure(name, [_map(name, parameters, family, hdl.sources(name))])


def misfits(figures: Figures, profile: Profile, board: Board) -> list[str]:
    """Each way in which the profile is too large or too slow for the board."""
    found = []
    for name, used in vars(figures.resources).items():
        share = USABLE_LOGIC if name in ("lut", "ff") else 1
        usable = int(share * getattr(board.resources, name))
        if used > usable:
            found.append(f"{used:,} {name.upper()} where {usable:,} are usable")
    speedup = 1 if board.family == "xc7" else ULTRASCALE_SPEEDUP
    allowed_ns = USABLE_PERIOD * speedup * 1000 / profile.clock_mhz
    if figures.path_ns > allowed_ns:
        found.append(
            f"a path of {figures.path_ns:.2f} ns where {profile.clock_mhz} MHz "
            f"allows {allowed_ns:.2f}"
        )
    return found


def _parts(profile: Profile, top: str) -> list[Path]:
    """The netlists of the repeated module, and of all the rest."""
    family = board_for(profile).family
    if profile.block_bits:
        name, values = "mill_tap", {"BlockBits": profile.block_bits}
    else:
        name = "mill_lane"
        values = {"Multiplier": int(profile.multiplier), "WordBits": profile.kept_bits}
    return [
        _map(top, profile.parameters, family, hdl.sources(top), [name]),
        _map(name, values, family, hdl.sources(name)),
    ]


def _map(
    top: str,
    parameters: Mapping[str, int],
    family: str,
    sources: Sequence[Path],
    boxes: Sequence[str] = (),
) -> Path:
    """`boxes` names the modules that are left out."""
    # Only arrays marked with `ram_style` are memories. The rest are wires and registers.
    options = ["--no-implicit-memories"]
    options += [f"-G {name}={value}" for name, value in parameters.items()]
    options += [f"--blackboxed-module {name}" for name in boxes]
    uram = "" if family == "xc7" else "-uram"
    # Outside the repeated module, delay lines drive whole rows: too far for a slow shift register.
    shifts = "-nosrl" if boxes else ""
    script = [
        *(_LIBRARY if top == hdl.ZYNQ_TOP else ()),
        f"read_slang --top {top} {' '.join(options)} {' '.join(path.name for path in sources)}",
        *(f"setparam -unset {key} t:{name}" for name in boxes for key in _constants(name)),
        f"techmap -map {_TABLES.name} t:$bmux",
        f"synth_xilinx -family {family} {uram} {shifts} {_OPTIONS} -top {top}",
        "opt_clean -purge",
        f"select {top}",
    ]

    def make(_: Path, target: Path) -> None:
        _yosys([*script, f'write_rtlil -selected "{target}"'], hdl.DIRECTORY)

    version = tools.run("yosys", "-V", need=_NEED)
    inputs = [version, *script, *map(hdl.code, [_TABLES, *sources])]
    return tools.cached(f"{top}.il", inputs, make)


def _constants(module: str) -> list[str]:
    """What Yosys records as parameters of an instance. A mapped module takes none."""
    declaration = r"(?:parameter \w+|localparam \w+|genvar) (\w+)"
    return re.findall(declaration, hdl.code(hdl.DIRECTORY / f"{module}.sv"))


def _join(top: str, netlists: Sequence[Path]) -> list[str]:
    reads = [f'read_rtlil "{path}"' for path in netlists]
    return [*_LIBRARY, *reads, f"hierarchy -check -top {top}", "flatten"]


def _measure(top: str, netlists: Sequence[Path]) -> Figures:
    script = [*_join(top, netlists), "tee -q -o cells.json stat -json", "tee -q -o path.txt sta"]

    def make(folder: Path, target: Path) -> None:
        _yosys(script, folder)
        cells = json.loads((folder / "cells.json").read_text("utf-8"))["design"]
        path = (folder / "path.txt").read_text("utf-8").splitlines()
        target.write_text(json.dumps([cells["num_cells_by_type"], path], indent=1), "utf-8")

    cells, path = json.loads(tools.cached("figures.json", script, make).read_text("utf-8"))
    picoseconds = re.findall(r"Latest arrival time in .* is (\d+)", "\n".join(path))
    return Figures(count_resources(cells), int(picoseconds[0]) / 1000)


def count_resources(cells: Mapping[str, int]) -> Resources:
    if strange := [kind for kind in cells if kind not in _LUTS and not _KNOWN.fullmatch(kind)]:
        raise UnavailableError(f"Yosys left cells of unknown cost: {', '.join(strange)}")

    def count(prefix: str) -> int:
        return sum(number for kind, number in cells.items() if kind.startswith(prefix))

    return Resources(
        lut=sum(_LUTS.get(kind, 0) * number for kind, number in cells.items()),
        ff=count("FD"),
        dsp=count("DSP48"),
        bram=count("RAMB36") + (count("RAMB18") + 1) // 2,
        uram=count("URAM"),
    )


def _yosys(script: Sequence[str], folder: Path) -> None:
    tools.run("yosys", "-q", "-p", "; ".join(script), need=_NEED, folder=folder)
