"""Pack, place and route a netlist. The results are kept for the next build."""

import json
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

from ciphermill_core.errors import UnavailableError
from ciphermill_overlay import tools
from overlay.boards import placer
from overlay.boards.placer import sites

TOOLS = Path(__file__).parents[2] / ".tools" / "router"
DATABASE = TOOLS / "root/usr/share/prjxray/database/zynq7"
NEED = "the open flow needs the tools that scripts/router-tools installs"

_PROGRAM = TOOLS / "bin" / "nextpnr-himbaechel-xilinx"
_CHIPS = TOOLS / "root/usr/share/nextpnr/himbaechel/xilinx"
# What the placer and the router aim for. The bitstream's clock is chosen afterwards.
_AIM_MHZ = 118
_EFFORT = 10
_ROUTER_SETTINGS = {
    # The processor's wires turn up to ten rows from their pins. With a far wider margin, the
    # router strings a net's sinks together in long, slow chains.
    "router2/bbMargin/y": "12",
    # A greedier and much quicker search than the default of 1.25.
    "router2/estimateWeight": "2.5",
}
# The router never gives up by itself.
_MOST_PASSES = 400
_HOOKS = Path(__file__).with_name("nextpnr_hooks.py")
_CALLS = {
    "pre-place": "apply_places(ctx)",
    "pre-route": "reserve_clock_buffers(ctx, STRENGTH_LOCKED)",
}


def version() -> str:
    done = subprocess.run([_PROGRAM, "--version"], capture_output=True, text=True, check=True)
    return "nextpnr " + re.findall(r"Version ([\d.]+)", done.stdout + done.stderr)[0]


def die(part: str) -> str:
    """The part's name without its package and speed grade."""
    return str(re.findall(r"xc7z\d+", part)[0])


def place_and_route(netlist: Path, part: str, seed: int, log_path: Path) -> Path:
    """A folder with design.fasm, design.sdf and report.json."""
    common = ["--device", part, "--chipdb", str(_CHIPS / f"chipdb-{die(part)}.bin")]
    common += ["--json", "netlist.json", "--freq", str(_AIM_MHZ), "--timing-allow-fail"]

    def make(folder: Path, target: Path) -> None:
        design = json.loads(netlist.read_text("utf-8"))
        # nextpnr takes these only from the netlist.
        _top(design)["settings"] = _ROUTER_SETTINGS
        (folder / "netlist.json").write_text(json.dumps(design), "utf-8")
        steps = ["--placer", "static", "--router", "router2"]
        for step, call in _CALLS.items():
            (folder / f"{step}.py").write_text(f"{_HOOKS.read_text('utf-8')}\n{call}\n", "utf-8")
            steps += [f"--{step}", f"{step}.py"]
        target.mkdir()
        with log_path.open("w", buffering=1, encoding="utf-8") as log:
            _run([*common, "--pack-only", "--write", "packed.json"], folder, log)
            places = placer.place(
                _top(json.loads((folder / "packed.json").read_text("utf-8")))["cells"],
                sites.sites(DATABASE, die(part)),
                sites.processor_pins(DATABASE),
                seed=seed,
                effort=_EFFORT,
                aim_mhz=_AIM_MHZ,
                log=log,
            )
            (folder / "places.json").write_text(json.dumps(places), "utf-8")
            results = ["-o", f"fasm={target}/design.fasm", "--sdf", f"{target}/design.sdf"]
            _run([*common, *steps, *results, "--report", f"{target}/report.json"], folder, log)

    settings = str((part, seed, _AIM_MHZ, _EFFORT, _ROUTER_SETTINGS, _HOOKS.read_text("utf-8")))
    return tools.cached("routed", [version(), netlist.name, settings, *placer.sources()], make)


def _top(design: Any) -> Any:
    (top,) = design["modules"].values()
    return top


def _run(arguments: Sequence[str], folder: Path, log: TextIO) -> None:
    with subprocess.Popen(
        [_PROGRAM, *arguments],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        assert process.stdout
        for line in process.stdout:
            log.write(line)
            if found := re.search(rf"iter={_MOST_PASSES} wires=\d+ overused=([1-9]\d*)", line):
                process.kill()
                raise UnavailableError(
                    f"{found[1]} wires are overused after {_MOST_PASSES} passes: see {log.name}"
                )
    if process.returncode:
        raise UnavailableError(f"nextpnr failed: see {log.name}")
