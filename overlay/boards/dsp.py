"""A DSP block's delays, which depend on which of its registers are on.

They are in picoseconds, from the database's `timings/DSP_R.sdf`: the slow corner of speed grade −1.
All assume the register behind the multiplier, MREG. `open_flow` refuses a block without it.
"""

from collections.abc import Set
from typing import Any

EARLIEST_OUTPUT, HOLD = 304, 210
_SETUP_OF_A_REGISTER = {"A": 362, "B": 450, "C": 233}
# Through the multiplier. No other input needs longer.
_LONGEST_SETUP = 1928


def registers(cell: dict[str, Any]) -> set[str]:
    """Those that are on, such as AREG, in a cell of a netlist."""
    return {key for key, value in cell["parameters"].items() if "REG" in key and value.strip("0")}


def setup(registers: Set[str], port: str) -> int:
    bus = port.rstrip("0123456789")
    has_register = bus in _SETUP_OF_A_REGISTER and f"{bus}REG" in registers
    return _SETUP_OF_A_REGISTER[bus] if has_register else _LONGEST_SETUP


def latest_output(registers: Set[str], port: str) -> int:
    return 434 if "PREG" in registers and port.rstrip("0123456789") == "P" else 2305
