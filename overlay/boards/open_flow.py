"""Build a Zynq-7020's bitstream with Yosys, our placer and router, nextpnr and Project X-Ray."""

import json
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ciphermill_core.errors import UnavailableError
from ciphermill_overlay import hdl, synthesis, tools
from ciphermill_overlay.profiles import ROUTED, Board, Profile
from overlay.boards import dsp, fasm, hwh, nextpnr, paths
from overlay.boards.nextpnr import DATABASE

# The clock's period is at least this many times the longest path. The margin is for the clock's
# jitter, and for nextpnr's delays of flip-flops, which are a little shorter than the data sheet's.
MARGIN = 1.1

_SCRIPTS = Path(__file__).parents[2] / "scripts"
_SEED = 1
# No wire reaches these pins of a DSP block: only a constant of its own tile does.
_TIED_DSP_PINS = (*(("INMODE", i) for i in range(5)), ("ALUMODE", 2), ("ALUMODE", 3), ("OPMODE", 6))
_DSP_BLOCK = re.compile(r"(DSP_([LR])_\w+)\.DSP48\.(DSP_[01])\.")


def build(
    board: Board, profile: Profile, folder: Path, clock_mhz: float | None, seed: int | None
) -> None:
    """With no `clock_mhz`, it must reach the profile's recorded clock, or takes what it gets."""
    install()
    print("Synthesising.", flush=True)
    netlist = synthesis.netlist(profile, hdl.ZYNQ_TOP)
    cells = json.loads(netlist.read_text("utf-8"))["modules"][hdl.ZYNQ_TOP]["cells"]
    dsps = checked_dsps(cells)
    resources = synthesis.count_resources(Counter(cell["type"] for cell in cells.values()))
    log = folder / "route.log"
    log.unlink(missing_ok=True)
    print(f"Placing and routing, which takes minutes. The log is {log}.", flush=True)
    routed = nextpnr.place_and_route(netlist, board.part, _SEED if seed is None else seed, log)

    report = json.loads((routed / "report.json").read_text("utf-8"))
    router_mhz = min(clock["achieved"] for clock in report["fmax"].values())
    with (routed / "design.sdf").open(encoding="utf-8") as sdf:
        timing = paths.analyse(sdf, dsps)
    summary = {
        "router": nextpnr.version(),
        "router_mhz": router_mhz,
        "all_paths": asdict(timing),
        "resources": asdict(resources),
    }
    (folder / "routed.json").write_text(json.dumps(summary, indent=1), "utf-8")
    wanted_mhz = clock_mhz or (ROUTED[profile].mhz if profile in ROUTED else None)
    clock_mhz = choose_clock(router_mhz, timing, wanted_mhz)

    print("Assembling the bitstream, and reading it back.", flush=True)
    lines = (routed / "design.fasm").read_text("utf-8").splitlines()
    (folder / "ciphermill.bit").write_bytes(assemble(tie_dsp_pins(lines), board.part))
    (folder / "ciphermill.hwh").write_text(hwh.describe(clock_mhz, nextpnr.version()), "utf-8")
    print(
        f"{nextpnr.version()} reports {router_mhz:.1f} MHz, and all paths allow "
        f"{1000 / timing.period_ns:.1f}. The bitstream's clock is {clock_mhz:.1f} MHz."
    )


def install() -> None:
    for script, *arguments in (["conda-tools", "hdl", "verilator", "yosys"], ["router-tools"]):
        if subprocess.run([_SCRIPTS / script, *arguments], check=False).returncode:
            raise UnavailableError(f"scripts/{script} could not install the tools")


def choose_clock(router_mhz: float, timing: paths.Timing, wanted_mhz: float | None) -> float:
    """The processor's fastest clock up to `wanted_mhz`, or with None up to what is confirmed."""
    if timing.hold_slack_ns < 0:
        raise UnavailableError(
            f"{timing.tightest_hold} misses its hold time by {-timing.hold_slack_ns:.3f} ns, "
            "which no clock cures: try another SEED"
        )
    confirmed_mhz = min(router_mhz, 1000 / timing.period_ns) / MARGIN
    fastest = hwh.clock_at_most(confirmed_mhz)
    clock_mhz = hwh.clock_at_most(wanted_mhz) if wanted_mhz else fastest
    if clock_mhz > fastest:
        raise UnavailableError(
            f"timing is missed at {clock_mhz:.1f} MHz: with its margin, the routed design allows "
            f"{confirmed_mhz:.1f}. Build again with CLOCK={fastest:.3f}, which keeps the routing, "
            "or with another SEED"
        )
    return clock_mhz


def checked_dsps(cells: dict[str, Any]) -> dict[str, set[str]]:
    """Each DSP block's registers. `paths` takes it for a register, so no path may run through."""
    found = {name: dsp.registers(c) for name, c in cells.items() if c["type"] == "DSP48E1"}
    for name, has in found.items():
        bits = (bit for port in ("C", "PCIN") for bit in cells[name]["connections"].get(port, ()))
        adds = any(isinstance(bit, int) for bit in bits)
        if "MREG" not in has or (adds and "PREG" not in has):
            raise UnavailableError(f"the DSP block {name} lacks the registers that we can time")
    return found


def tie_dsp_pins(lines: list[str]) -> Iterator[str]:
    """The features, with those added that nextpnr 0.11 leaves out of each DSP block.

    It routes a 1 to each tied pin and turns the pin's inverter on for a 0, but never sets the bit
    that connects the constant, and on silicon such a block multiplies wrongly. Vivado connects the
    constant itself and leaves the inverter off, so that is what this does.
    """
    yield from lines
    present = set(lines)
    blocks = {found.groups() for line in lines if (found := _DSP_BLOCK.match(line))}
    for tile, side, block in sorted(blocks):
        for bus, index in _TIED_DSP_PINS:
            not_inverted = f"{tile}.DSP48.{block}.ZIS_{bus}_INVERTED[{index}]"
            zero, one = (f"{tile}.{block}_{bus}{index}.DSP_{net}_{side}" for net in ("GND", "VCC"))
            if not present & {zero, one}:
                yield from [one] if not_inverted in present else [zero, not_inverted]


def assemble(lines: Iterable[str], part: str) -> bytes:
    """The .bit file, once it has been read back and found to hold exactly these features."""
    chip = fasm.Chip(DATABASE, nextpnr.die(part))
    required = (DATABASE / part / "required_features.fasm").read_text("utf-8").splitlines()
    frames, features = chip.assemble(fasm.parse([*lines, *required]))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def run(program: str, *arguments: str) -> None:
            command = (
                nextpnr.TOOLS / "bin" / program,
                "--part_file",
                DATABASE / part / "part.yaml",
            )
            tools.run(*command, *arguments, need=nextpnr.NEED, folder=folder)

        (folder / "ciphermill").write_text(fasm.format_frames(frames), "utf-8")
        run(
            "xc7frames2bit", "--part_name", part, "--frm_file", "ciphermill", "--output_file", "bit"
        )
        run("bitread", "-y", "-z", "-o", "bits", "bit")
        with (folder / "bits").open(encoding="utf-8") as bits:
            chip.check(fasm.parse_bits(bits), features)
        return (folder / "bit").read_bytes()
