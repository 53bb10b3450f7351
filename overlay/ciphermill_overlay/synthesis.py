"""Resources and the longest path of a profile, from Yosys's Xilinx flow.

A module that is repeated is mapped once, and its copies join the rest before counting and timing.
That is several times faster than a flat run, and gives up only optimisation across their ports.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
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

_LUTS = {
    **{f"LUT{inputs}": 1 for inputs in range(1, 7)},
    **dict.fromkeys(("INV", "SRL16E", "SRLC32E", "RAM64X1S"), 1),
    **dict.fromkeys(("RAM32X1D", "RAM64X1D"), 2),
    **dict.fromkeys(("RAM32M", "RAM64M", "RAM128X1D"), 4),
    **dict.fromkeys(("RAM32M16", "RAM64M8", "RAM32X16DR8", "RAM64X8SW"), 8),
}
_KNOWN = re.compile(r"FD.E|DSP48E.|RAMB(18|36)E.|URAM288|CARRY[48]|MUXF[789]|\$scopeinfo")


@dataclass(frozen=True)
class Figures:
    resources: Resources
    # From a clock edge through the slowest cells, with 7-series delays and no wires.
    path_ns: float


def synthesise(profile: Profile) -> Figures:
    """Takes minutes, once for each version of the HDL."""
    family = board_for(profile).family
    parts: dict[str, dict[str, int]] = {}
    if profile.block_bits:
        parts["mill_tap"] = {"BlockBits": profile.block_bits}
    else:
        parts["mill_lane"] = {"Multiplier": int(profile.multiplier), "WordBits": profile.word_bits}
    if profile.serves_jobs:
        # The last round is counted as a full one.
        parts["mill_aes_round"] = {"Last": 0}
    shell = _netlist(hdl.TOP, profile.parameters, family, hdl.sources(), parts)
    mapped = [_netlist(name, values, family, hdl.sources(name)) for name, values in parts.items()]
    return _measure(hdl.TOP, [shell, *mapped])


def synthesise_module(name: str, parameters: Mapping[str, int], family: str = "xc7") -> Figures:
    return _measure(name, [_netlist(name, parameters, family, hdl.sources(name))])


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


def _netlist(
    top: str,
    parameters: Mapping[str, int],
    family: str,
    sources: Sequence[Path],
    boxes: Iterable[str] = (),
) -> Path:
    """`boxes` names the modules that are left out."""
    options = [f"-G {name}={value}" for name, value in parameters.items()]
    options += [f"--blackboxed-module {name}" for name in boxes]
    uram = "" if family == "xc7" else "-uram"
    script = [
        f"read_slang --top {top} {' '.join(options)} {' '.join(path.name for path in sources)}",
        *(f"setparam -unset {key} t:{name}" for name in boxes for key in _constants(name)),
        f"synth_xilinx -family {family} {uram} -flatten -abc9 -noiopad -noclkbuf -top {top}",
        "opt_clean -purge",
        f"select {top}",
    ]

    def make(_: Path, target: Path) -> None:
        _yosys([*script, f'write_rtlil -selected "{target}"'], hdl.DIRECTORY)

    version = tools.run("yosys", "-V", need=_NEED)
    return tools.cached(f"{top}.il", [version, *script, *map(hdl.code, sources)], make)


def _constants(module: str) -> list[str]:
    """What Yosys records as parameters of an instance. A mapped module takes none."""
    declaration = r"(?:parameter \w+|localparam \w+|genvar) (\w+)"
    return re.findall(declaration, hdl.code(hdl.DIRECTORY / f"{module}.sv"))


def _measure(top: str, netlists: Sequence[Path]) -> Figures:
    script = [
        "read_verilog -lib -specify +/xilinx/cells_sim.v",
        "read_verilog -lib +/xilinx/cells_xtra.v",
        *(f'read_rtlil "{path}"' for path in netlists),
        f"hierarchy -check -top {top}",
        "flatten",
        "tee -q -o cells.json stat -json",
        "tee -q -o path.txt sta",
    ]

    def make(folder: Path, target: Path) -> None:
        _yosys(script, folder)
        cells = json.loads((folder / "cells.json").read_text("utf-8"))["design"]
        path = (folder / "path.txt").read_text("utf-8").splitlines()
        target.write_text(json.dumps([cells["num_cells_by_type"], path], indent=1), "utf-8")

    cells, path = json.loads(tools.cached("figures.json", script, make).read_text("utf-8"))
    picoseconds = re.findall(r"Latest arrival time in .* is (\d+)", "\n".join(path))
    return Figures(_resources(cells), int(picoseconds[0]) / 1000)


def _resources(cells: Mapping[str, int]) -> Resources:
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
