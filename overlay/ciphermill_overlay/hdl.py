"""Where the HDL is, in a checkout or an installed wheel."""

from pathlib import Path

TOP = "mill_top"
DIRECTORY = Path(__file__).with_name("rtl")


def sources() -> list[Path]:
    """Every SystemVerilog file, with packages before what imports them."""
    return sorted(DIRECTORY.glob("*.sv"), key=lambda path: (not path.stem.endswith("_pkg"), path))
