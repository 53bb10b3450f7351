"""Simulate the whole chip under the real driver: `make check-bitstream`.

The netlist is the one that the router gets, with Yosys's models of the primitives.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ciphermill_core.integer.params import CNT
from ciphermill_core.rlwe.named import find_primes, named_params
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_overlay import figures, hdl, selftest, synthesis, tools
from ciphermill_overlay.profiles import BOARDS, PROFILES, Profile
from ciphermill_overlay.runner import Runner
from ciphermill_overlay.sim import build

_MODELS = Path(__file__).with_name("models")
_TOP = ("--top-module", "simulated_board")


def chip_sources() -> list[Path]:
    return [*hdl.sources(hdl.ZYNQ_TOP), _MODELS / "PS7.sv", _MODELS / "BUFG.sv"]


def rtl_library(profile: Profile, sources: Sequence[Path]) -> Path:
    """Quick to compile and slow to run, for tests."""
    sources = [*sources, _MODELS / "simulated_board.sv"]
    return build.library(profile, sources, design=_TOP, optimise="-O0")


def netlist_library(profile: Profile) -> Path:
    netlist = synthesis.as_verilog(synthesis.netlist(profile, hdl.ZYNQ_TOP))
    shared = tools.run("yosys-config", "--datdir", need="the netlist needs Yosys's models").strip()
    design = [*_TOP, "-DNETLIST", "-v", f"{shared}/xilinx/cells_sim.v"]
    design += [
        "-Wno-fatal",
        "-Wno-lint",
        "-Wno-style",
        "-Wno-SPECIFYIGN",
        "-Wno-MODDUP",
        "--output-split-cfuncs",
        "500",
    ]
    models = [_MODELS / f"{name}.sv" for name in ("PS7", "RAMB18E1", "simulated_board")]
    return build.library(profile, [*models, netlist], design=design, optimise="-O1")


def cases(profile: Profile, full: bool) -> dict[str, Callable[[Runner], figures.Work]]:
    """A netlist is slow to simulate, so the sizes are cut down unless `full`."""
    special, *primes = find_primes(profile.prime_bits, 8192, 3)
    ring = (
        named_params("overlay-4096")
        if full
        else RlweParams(256, 512, 65537, tuple(primes), special)
    )
    key = CNT["toy"] if full else replace(CNT["toy"], gamma=8192, tau=8, secret_bits=15)
    return {
        f"an FV product at n = {ring.n}": partial(figures.fv_product, ring),
        f"a CNT bit of {key.gamma} bits, from {key.tau} terms": partial(figures.cnt_bits, key, 1),
    }


def main() -> None:
    from ciphermill_overlay.driver import Driver
    from ciphermill_overlay.sim.device import BITSTREAM, SimulatedDevice

    parser = argparse.ArgumentParser(prog="python -m overlay.boards.simulate", description=__doc__)
    parser.add_argument("profile", choices=BOARDS["pynq-z2"].profiles)
    parser.add_argument("--full", action="store_true", help="overlay-4096 and CNT toy themselves")
    options = parser.parse_args()
    profile = PROFILES[options.profile]

    driver = Driver(BITSTREAM, SimulatedDevice(profile, library=netlist_library(profile)))
    selftest.check(driver)
    print(f"self-test: passed in {driver.take_counters().cycles:,} simulated cycles", flush=True)
    for name, setup in cases(profile, options.full).items():
        work, is_right = setup(driver)
        if not is_right(work()):
            sys.exit(f"{name}: a wrong answer")
        print(f"{name}: right in {driver.take_counters().cycles:,} simulated cycles", flush=True)


if __name__ == "__main__":
    main()
