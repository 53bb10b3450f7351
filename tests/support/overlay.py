"""Profiles and simulated boards for the overlay's tests."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from ciphermill_overlay.profiles import PROFILES

NARROW, WIDE = PROFILES["narrow16"], PROFILES["wide16"]
WIDE8 = PROFILES["wide8"]
# So small that short transforms take three passes.
CRAMPED = replace(NARROW, name="cramped", rows=1024)


def bitstream(folder):
    """A .bit and its .hwh that the simulated device takes."""
    from ciphermill_overlay.sim.device import BITSTREAM

    shutil.copy(BITSTREAM, folder / "ciphermill.hwh")
    (folder / "ciphermill.bit").touch()
    return folder / "ciphermill.bit"


def plug_in_board():
    """Have pynq find a simulated board. A file named after a `Fault` makes it strike once."""
    import pynq

    from ciphermill_overlay import registers
    from ciphermill_overlay.sim.device import Fault, SimulatedDevice

    folder = Path(os.environ["CIPHERMILL_BITSTREAM"]).parent

    class Board(SimulatedDevice):
        def write_registers(self, address, data):
            if address % registers.WINDOW_BYTES == registers.LENGTH.offset:
                for fault in Fault:
                    if (folder / fault.name).exists():
                        (folder / fault.name).unlink()
                        self.inject(fault, 3000)
            super().write_registers(address, data)

        def download(self, bitstream, parser=None):
            super().download(bitstream, parser)
            (folder / "downloads").write_text(str(self.downloads))

    pynq.Device.active_device = Board(NARROW)
