"""Where the HDL is, in a checkout or an installed wheel."""

import re
from pathlib import Path

TOP = "mill_top"
# The overlay with a Zynq-7000's processor: a whole chip, which the open tools build.
ZYNQ_TOP = "mill_zynq"
DIRECTORY = Path(__file__).with_name("rtl")


def sources(top: str = TOP) -> list[Path]:
    """The SystemVerilog files that `top` needs, with packages before what imports them."""
    found: set[Path] = set()
    wanted = {DIRECTORY / f"{top}.sv"}
    while wanted:
        found |= wanted
        names = {name for path in wanted for name in re.findall(r"\bmill_\w+", code(path))}
        wanted = {DIRECTORY / f"{name}.sv" for name in names} - found
    return sorted(found, key=lambda path: (not path.stem.endswith("_pkg"), path))


def code(path: Path) -> str:
    """A file without its comments and layout, which change no hardware."""
    return " ".join(re.sub("//.*", "", path.read_text("utf-8")).split())
