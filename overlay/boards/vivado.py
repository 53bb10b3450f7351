"""Build a board's bitstream with Vivado, as a block design."""

import re
import subprocess
from pathlib import Path

from ciphermill_core.errors import UnavailableError
from ciphermill_overlay import registers
from ciphermill_overlay.profiles import BOARDS, Profile
from overlay.boards import hwh, wrappers

FLOW = Path(__file__).with_name("flow.tcl")
# What the design's MMCM takes from the processor.
_FCLK_MHZ = 100


def build(board: str, profile: Profile, folder: Path) -> None:
    settings = prepare(board, profile, folder)
    command = ["vivado", "-mode", "batch", "-source", str(FLOW.resolve()), "-tclargs"]
    try:
        done = subprocess.run([*command, settings.name], cwd=folder, check=False)
    except FileNotFoundError:
        raise UnavailableError(
            "vivado is not on the PATH: source Vivado's settings64.sh first"
        ) from None
    if done.returncode:
        raise UnavailableError(f"Vivado failed. Its log and reports are in {folder}.")
    if BOARDS[board].family == "xc7":
        path = folder / "ciphermill.hwh"
        path.write_text(hwh.with_fclk0(path.read_text("utf-8"), _FCLK_MHZ), "utf-8")


def prepare(board: str, profile: Profile, folder: Path) -> Path:
    """Write the wrappers and the flow's settings, and return the settings' path."""
    settings: dict[str, list[str | int]] = {
        "board": [board],
        "part": [BOARDS[board].part],
        "clock_mhz": [profile.clock_mhz],
        "port_bits": [profile.port_bits],
        "window_bytes": [registers.WINDOW_BYTES],
        "block": [wrappers.TOP],
        "masters": [*wrappers.READ_PORTS, wrappers.WRITE_PORT],
        "sources": [path.as_posix() for path in wrappers.write(profile, folder.resolve())],
    }
    lines = []
    for name, values in settings.items():
        words = " ".join(re.sub(r"([^\w/.-])", r"\\\1", str(value)) for value in values)
        lines.append(f"set {name} {words if len(values) == 1 else f'[list {words}]'}\n")
    (folder / "settings.tcl").write_text("".join(lines), "utf-8")
    return folder.resolve() / "settings.tcl"
