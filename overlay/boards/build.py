"""Build ciphermill.bit and ciphermill.hwh for a board with Vivado: `make bitstream BOARD=…`."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from ciphermill_overlay import registers
from ciphermill_overlay.profiles import BOARDS, DESIGNS, PROFILES, Profile, board_for
from overlay.boards import wrappers

FLOW = Path(__file__).with_name("flow.tcl")


def prepare(board: str, profile: Profile, folder: Path) -> Path:
    """Write the wrappers and the flow's settings, and return the settings' path."""
    folder.mkdir(parents=True, exist_ok=True)
    settings = {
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


def main() -> None:
    profiles = {**PROFILES, **DESIGNS}
    parser = argparse.ArgumentParser(prog="python -m overlay.boards.build", description=__doc__)
    parser.add_argument("board", choices=BOARDS)
    parser.add_argument("--profile", choices=profiles, help="by default the board's first")
    parser.add_argument("--out", type=Path, default=Path("build/boards"))
    arguments = parser.parse_args()

    board = BOARDS[arguments.board]
    profile = profiles[arguments.profile or board.profiles[0]]
    if board_for(profile).family != board.family:
        parser.error(
            f"{profile.name} has {profile.port_bits}-bit memory ports, and {arguments.board} does "
            f"not: choose {' or '.join(board.profiles)}"
        )
    folder = arguments.out / f"{arguments.board}-{profile.name}"
    settings = prepare(arguments.board, profile, folder)
    command = ["vivado", "-mode", "batch", "-source", str(FLOW.resolve()), "-tclargs"]
    try:
        done = subprocess.run([*command, settings.name], cwd=folder, check=False)
    except FileNotFoundError:
        sys.exit("vivado is not on the PATH: source Vivado's settings64.sh first")
    if done.returncode:
        sys.exit(f"The build failed. Its log and reports are in {folder}.")
    print(f"Copy {folder}/ciphermill.bit and ciphermill.hwh to the board.")


if __name__ == "__main__":
    main()
