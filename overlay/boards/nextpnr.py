"""Pack a netlist with nextpnr, give it our places and routes, and have it time them.

The results are kept for the next build.
"""

import json
import re
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TextIO

from ciphermill_core.errors import UnavailableError
from ciphermill_overlay import tools
from overlay.boards import placer, router
from overlay.boards.placer import sites

TOOLS = Path(__file__).parents[2] / ".tools" / "router"
DATABASE = TOOLS / "root/usr/share/prjxray/database/zynq7"
NEED = "the open flow needs the tools that scripts/router-tools installs"

_PROGRAM = TOOLS / "bin" / "nextpnr-himbaechel-xilinx"
_CHIPS = TOOLS / "root/usr/share/nextpnr/himbaechel/xilinx"
# What the placer aims for. The bitstream's clock is chosen afterwards.
_AIM_MHZ = 125
_EFFORT = 10
_HOOKS = Path(__file__).with_name("nextpnr_hooks.py")
_CALLS = {"pre-place": "apply_places(ctx)", "pre-route": "apply_routes(ctx, STRENGTH_WEAK)"}
# What the second hook prints, and what nextpnr does when the clock has to leave its own wires.
_WAITING, _STRAY_CLOCK = "Waiting for routes.", "failed to find a route using dedicated resources"


def version() -> str:
    done = subprocess.run([_PROGRAM, "--version"], capture_output=True, text=True, check=True)
    return "nextpnr " + str(re.findall(r"Version ([\d.]+)", done.stdout + done.stderr)[0])


def die(part: str) -> str:
    """The part's name without its package and speed grade."""
    return str(re.findall(r"xc7z\d+", part)[0])


def place_and_route(netlist: Path, part: str, seed: int, log_path: Path) -> Path:
    """A folder with design.fasm, design.sdf and report.json."""
    chip = _CHIPS / f"chipdb-{die(part)}.bin"
    common = ["--device", part, "--chipdb", str(chip), "--json", str(netlist)]
    common += ["--freq", str(_AIM_MHZ), "--timing-allow-fail"]

    def place(folder: Path, target: Path) -> None:
        _run([*common, "--pack-only", "--write", "packed.json"], folder, log)
        (top,) = json.loads((folder / "packed.json").read_text("utf-8"))["modules"].values()
        found = placer.place(
            top["cells"],
            sites.sites(DATABASE, die(part)),
            sites.processor_pins(DATABASE),
            seed=seed,
            effort=_EFFORT,
            aim_mhz=_AIM_MHZ,
            log=log,
        )
        target.write_text(json.dumps(found), "utf-8")

    def route(folder: Path, target: Path) -> None:
        def find_routes() -> None:
            placed = json.loads((folder / "placed.json").read_text("utf-8"))
            routes = router.route(placed, chip, log)
            (folder / "routes.json").write_text(json.dumps(routes), "utf-8")

        (folder / "places.json").symlink_to(places)
        # Both find their work done, and only check it.
        steps = ["--placer", "static", "--router", "router1"]
        for step, call in _CALLS.items():
            (folder / f"{step}.py").write_text(f"{hooks}\n{call}\n", "utf-8")
            steps += [f"--{step}", f"{step}.py"]
        target.mkdir()
        steps += ["-o", f"fasm={target}/design.fasm", "--sdf", f"{target}/design.sdf"]
        _run([*common, *steps, "--report", f"{target}/report.json"], folder, log, find_routes)

    hooks = _HOOKS.read_text("utf-8")
    settings = [version(), netlist.name, str((part, seed, _AIM_MHZ, _EFFORT))]
    with log_path.open("a", buffering=1, encoding="utf-8") as log:
        places = tools.cached("places.json", [*settings, *placer.sources()], place)
        return tools.cached("routed", [places.name, hooks, *router.sources()], route)


def _run(
    arguments: Sequence[str],
    folder: Path,
    log: TextIO,
    find_routes: Callable[[], None] | None = None,
) -> None:
    with subprocess.Popen(
        [_PROGRAM, *arguments],
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        assert process.stdin
        assert process.stdout
        try:
            for line in process.stdout:
                log.write(line)
                if find_routes and _WAITING in line:
                    find_routes()
                    print(file=process.stdin, flush=True)
                if _STRAY_CLOCK in line:
                    raise UnavailableError(
                        "signals took wires that the clock needs: try another SEED"
                    )
        except BaseException:
            process.kill()
            raise
    if process.returncode:
        raise UnavailableError(f"nextpnr failed: see {log.name}")
