"""Build ciphermill.bit and ciphermill.hwh for a board: `make bitstream BOARD=…`."""

import argparse
import shutil
import sys
from pathlib import Path

from ciphermill_core.errors import UnavailableError
from ciphermill_overlay.profiles import BOARDS, DESIGNS, PROFILES, board_for
from overlay.boards import hwh, open_flow, vivado

_PROFILES = {**PROFILES, **DESIGNS}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m overlay.boards.build", description=__doc__)
    parser.add_argument("board", choices=BOARDS)
    parser.add_argument("--tools", choices=("vivado", "open"), help="Vivado, if it is on the PATH")
    parser.add_argument("--profile", choices=_PROFILES, help="by default the board's first")
    parser.add_argument("--clock", type=float, metavar="MHZ", help="at most this; open tools only")
    parser.add_argument("--seed", type=int, help="of the placer; open tools only")
    parser.add_argument("--out", type=Path, default=Path("build/boards"))
    arguments = parser.parse_args()

    board = BOARDS[arguments.board]
    can_be_open = board.family == "xc7"
    tools = arguments.tools or ("open" if can_be_open and not shutil.which("vivado") else "vivado")
    if tools == "open" and not can_be_open:
        parser.error(f"the open tools cannot build for {arguments.board}, which needs Vivado")
    if tools == "vivado" and (arguments.clock, arguments.seed) != (None, None):
        parser.error("--clock and --seed are for the open tools")
    if arguments.clock is not None and not hwh.SLOWEST_MHZ <= arguments.clock <= 250:
        parser.error(f"--clock must be from {hwh.SLOWEST_MHZ:.1f} to 250 MHz")
    profile = _PROFILES[arguments.profile or board.profiles[0]]
    if board_for(profile).family != board.family:
        parser.error(
            f"{profile.name} has {profile.port_bits}-bit memory ports, and {arguments.board} does "
            f"not: choose {' or '.join(board.profiles)}"
        )

    folder = arguments.out / f"{arguments.board}-{profile.name}"
    folder.mkdir(parents=True, exist_ok=True)
    _remove_products(folder)
    try:
        if tools == "vivado":
            vivado.build(arguments.board, profile, folder)
        else:
            open_flow.build(board, profile, folder, arguments.clock, arguments.seed)
    except BaseException as error:
        _remove_products(folder)
        if isinstance(error, UnavailableError):
            sys.exit(f"The build failed: {error}")
        raise
    print(f"Copy {folder}/ciphermill.bit and ciphermill.hwh to the board.")


def _remove_products(folder: Path) -> None:
    for path in folder.glob("ciphermill.*"):
        path.unlink()


if __name__ == "__main__":
    main()
