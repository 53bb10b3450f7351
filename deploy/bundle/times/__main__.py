"""Project a PYNQ-Z2's times for whole jobs, with the overlay and without: `make board-times`.

The bundle's own wheels run under QEMU, which counts their instructions. The overlay is simulated.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ciphermill_overlay.profiles import BOARDS, PROFILES, Profile
from ciphermill_overlay.sim import build
from deploy.bundle import archive, image, tools
from deploy.bundle.times.jobs import JOBS

_BOARD, _MACHINE = "pynq-z2", "armv7l"
# An assumption: one Cortex-A9 at 650 MHz completes 0.6 instructions a cycle.
_MILLIONS_A_SECOND = 390


def count(root: Path, profile: Profile, jobs: Sequence[str]) -> Iterator[dict[str, int]]:
    python = image.python_version(root)
    with tempfile.TemporaryDirectory() as temporary:
        wheels, ours, pynq = (Path(temporary, name) for name in ("wheels", "ours", "pynq"))
        archive.collect_wheels(wheels, _MACHINE, python)
        for wheel in wheels.iterdir():
            tools.run(tools.python(python), "-m", "zipfile", "--extract", wheel, ours)
        image.add_pynq(pynq, _BOARD, python)
        yield from emulate(root, [ours, pynq], profile, jobs)


def emulate(
    root: Path, packages: Sequence[Path], profile: Profile, jobs: Sequence[str]
) -> Iterator[dict[str, int]]:
    # Debian's static QEMU takes no plugins.
    qemu = tools.debian("qemu-plugins", "amd64", "qemu-user")
    plugin = qemu / "count.so"
    source = Path(__file__).with_name("plugin.c")
    tools.run("cc", "-O2", "-Wall", "-Werror", "-shared", "-fPIC", source, "-o", plugin)
    command: list[str | Path] = [
        *(qemu / "usr/bin/qemu-arm", "-cpu", "cortex-a9", "-L", root, "-B", str(1 << 32)),
        *("-plugin", f"{plugin},simulator={build.library(profile)}", "-U", "LD_LIBRARY_PATH"),
        root / "usr/bin/python3",
        *("-m", "deploy.bundle.times.emulated", profile.name, *jobs),
    ]
    variables = {
        # This machine's libraries come first, since the simulator was built with them.
        "LD_LIBRARY_PATH": f"/usr/lib/x86_64-linux-gnu:{qemu}/usr/lib/x86_64-linux-gnu",
        "PYTHONWARNINGS": "ignore",
        "PYTHONHOME": str(root / "usr"),
        "PYTHONPATH": ":".join(map(str, [*packages, tools.ROOT])),
    }
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(
            command, cwd=home, env={**variables, "HOME": home}, stdout=subprocess.PIPE
        ) as process,
    ):
        assert process.stdout
        yield from map(json.loads, process.stdout)
    if process.returncode:
        raise SystemExit("The jobs failed under QEMU.")


def row(found: dict[str, int], clock_mhz: float, millions_a_second: float) -> str:
    """The processor and the overlay are taken never to work at the same time."""
    alone, beside = found["native_warm"] / 1e6, found["fpga_warm"] / 1e6
    without = alone / millions_a_second
    with_overlay = beside / millions_a_second + found["cycles"] / 1e6 / clock_mhz
    first = with_overlay + (found["fpga_first"] / 1e6 - beside) / millions_a_second
    return (
        f"| {found['job']} | {alone:,.1f} | {beside:,.1f} | {found['cycles']:,} | "
        f"{1e3 * without:,.0f} | {1e3 * with_overlay:,.1f} | {without / with_overlay:.1f} | "
        f"{first:.1f} |"
    )


def main() -> None:
    profiles = BOARDS[_BOARD].profiles
    parser = argparse.ArgumentParser(prog="python -m deploy.bundle.times", description=__doc__)
    parser.add_argument("--job", action="append", choices=JOBS, help="by default all")
    parser.add_argument("--profile", choices=profiles, default=profiles[0])
    parser.add_argument("--root", help="of a board's image; by default Debian 12's")
    parser.add_argument(
        "--rate", type=float, default=_MILLIONS_A_SECOND, help="millions of instructions a second"
    )
    options = parser.parse_args()
    profile = PROFILES[options.profile]
    clock = profile.projected_clock
    print(
        f"Projected for {profile.name} at {clock.mhz:.4g} MHz, {clock.source}, "
        f"and {options.rate:g} million instructions a second.\n\n"
        "| Job | Instructions without, millions | With | Overlay's cycles | Without, ms "
        "| With, ms | Times faster | First run with, s |\n|---|--:|--:|--:|--:|--:|--:|--:|"
    )
    for found in count(image.root(_MACHINE, options.root), profile, options.job or list(JOBS)):
        print(row(found, clock.mhz, options.rate), flush=True)


if __name__ == "__main__":
    main()
