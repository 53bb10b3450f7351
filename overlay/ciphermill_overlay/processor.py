"""What a board's processor must be told for the overlay: its clock, and the width of its ports."""

import math
from dataclasses import dataclass
from typing import Any

import pynq

# What Vivado's design takes from the processor. An MMCM makes the overlay's clock from it.
_MMCM_INPUT_MHZ = 100.0
# Each of the two dividers between the processor's PLL and FCLK0 has six bits.
_MAX_DIVISOR = 63
# The Zynq-7000's four HP ports each have a read and a write control register (UG585, AFI).
_AFI_BASE, _AFI_STRIDE, _AFI_PORTS, _AFI_CONTROLS = 0xF8008000, 0x1000, 4, (0x00, 0x14)
_AFI_32_BITS = 1


@dataclass(frozen=True)
class Clocking:
    """How a bitstream gets its clock from the processor's FCLK0."""

    # The overlay's clock that the router confirmed, or None if that is its profile's.
    confirmed_mhz: float | None
    timed_by: str
    fclk_mhz: float
    # The shares of that clock at which it may be tried, fastest first.
    shares: tuple[float, ...]

    @classmethod
    def of(cls, parameters: dict[str, str]) -> "Clocking":
        """From the overlay's parameters in the .hwh. Only a design with no MMCM names a clock."""
        if "CLOCK_MHZ" in parameters:
            mhz = float(parameters["CLOCK_MHZ"])
            return cls(mhz, parameters.get("TIMED_BY", "unknown"), mhz, (1, 0.8, 0.6, 0.45, 0.3))
        # Much slower, and the MMCM's oscillator may leave its range. Without its lock the overlay
        # stays in reset, and a read of its registers hangs the processor.
        return cls(None, "Vivado", _MMCM_INPUT_MHZ, (1, 0.9, 0.8, 0.7))


def set_fclk(mhz: float) -> None:
    """Set FCLK0 to the fastest rate that is at most `mhz`.

    pynq copies only the divisors from a .hwh, and these suit only the PLL that its writer assumed.
    Asked for a rate, it takes the nearest, which may be faster.
    """
    pynq.Clocks.set_pl_clk(0, _MAX_DIVISOR, 1)
    # A rate such as 1000/11 arrives rounded, and must not cost a whole step of the divider.
    divisor = math.ceil(pynq.Clocks.fclk0_mhz * _MAX_DIVISOR / mhz * 0.9999)
    second = math.ceil(divisor / _MAX_DIVISOR)
    pynq.Clocks.set_pl_clk(0, math.ceil(divisor / second), second)


def set_port_widths(overlay: Any) -> None:
    """Make a Zynq-7000's HP ports 64 bits wide. On UltraScale+, pynq sets the widths itself.

    No bitstream sets them: they stay as the boot loader or the last design left them.
    """
    if not any(":processing_system7:" in block["type"] for block in overlay.ip_dict.values()):
        return
    afi = pynq.MMIO(_AFI_BASE, _AFI_PORTS * _AFI_STRIDE, device=overlay.device)
    for port in range(_AFI_PORTS):
        for control in _AFI_CONTROLS:
            offset = port * _AFI_STRIDE + control
            afi.write(offset, int(afi.read(offset)) & ~_AFI_32_BITS)
