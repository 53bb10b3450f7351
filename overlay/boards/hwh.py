"""The .hwh file of a Zynq-7000's bitstream: pynq takes addresses, interrupts and clocks from it."""

import re
from pathlib import Path
from string import Template

from ciphermill_core.errors import UnavailableError
from ciphermill_overlay import registers

# The PYNQ-Z2's boot loader runs the IO PLL at this rate. pynq copies two divisors from the .hwh,
# and FCLK0 is the PLL's rate over their product.
IO_PLL_MHZ = 1000
_LARGEST_DIVISOR = 63
SLOWEST_MHZ = IO_PLL_MHZ / _LARGEST_DIVISOR
_TEMPLATE = Path(__file__).with_name("zynq.hwh")


def clock_at_most(mhz: float) -> float:
    """The fastest FCLK0 that is not above `mhz`, give or take its rounding to three places."""
    return IO_PLL_MHZ / _divisor(mhz)


def describe(clock_mhz: float, timed_by: str) -> str:
    """The description of `mill_zynq`, which runs straight from FCLK0."""
    return Template(_TEMPLATE.read_text("utf-8")).substitute(
        divisor=_divisor(clock_mhz),
        clock_mhz=f"{clock_at_most(clock_mhz):.3f}",
        timed_by=timed_by,
        last_register=f"{0x40000000 + registers.WINDOW_BYTES - 1:#x}",
    )


def with_fclk0(description: str, mhz: float) -> str:
    """Vivado's description, with the divisors that give `mhz` on the board.

    Without the board's files, Vivado assumes a PLL of 1600 MHz and writes divisors to suit that.
    """
    for index, value in enumerate((_divisor(mhz), 1)):
        name = f"PCW_FCLK0_PERIPHERAL_DIVISOR{index}"
        description, count = re.subn(rf'(NAME="{name}" VALUE=")\d+', rf"\g<1>{value}", description)
        if count != 1:
            raise UnavailableError(f"the .hwh names {name} {count} times, and not once")
    return description


def _divisor(mhz: float) -> int:
    for divisor in range(1, _LARGEST_DIVISOR + 1):
        if IO_PLL_MHZ / divisor <= mhz + 0.0005:
            return divisor
    raise UnavailableError(f"{mhz:g} MHz is below the slowest clock, {SLOWEST_MHZ:.3f} MHz")
