"""The simulated overlay behind a Zynq-7000's clock and port registers, for pynq's own `Clocks`."""

import re
from types import SimpleNamespace

import numpy as np
import pynq

from ciphermill_overlay import driver, registers
from ciphermill_overlay.sim.device import Fault, SimulatedDevice
from tests.support.overlay import NARROW, bitstream

# Addresses and fields are those of the Zynq-7000's manual, UG585.
IO_PLL_CTRL, FPGA0_CLK_CTRL = 0xF8000108, 0xF8000170
AFI_CONTROLS = [0xF8008000 + 0x1000 * port + at for port in range(4) for at in (0x00, 0x14)]


class Zynq(SimulatedDevice):
    """Its time is the overlay's cycles at the clock that the registers give."""

    arch = "armv7l"

    def __init__(self):
        super().__init__(NARROW)
        # As a PYNQ-Z2 boots: a PLL of 20 × 50 MHz, FCLK0 at 100 MHz. The ports are left narrow.
        self.words = {IO_PLL_CTRL: 20 << 12, FPGA0_CLK_CTRL: 2 << 20 | 5 << 8}
        self.words |= dict.fromkeys(AFI_CONTROLS, 0xF01)
        self.crystal_mhz, self.mmcm_ratio = 50, 1
        # Above this clock, each launch reads a wrong bit.
        self.fails_above_mhz = 1000
        self.seconds, self.loaded_at_mhz = 0.0, []

    @property
    def mhz(self):
        control, feedback = self.words[FPGA0_CLK_CTRL], self.words[IO_PLL_CTRL] >> 12 & 127
        divisor = (control >> 8 & 63) * (control >> 20 & 63)
        return self.crystal_mhz * feedback / divisor * self.mmcm_ratio

    def sleep(self, _):
        self._board.call("mill_run", 20_000)
        self.seconds += 20_000 / self.mhz / 1e6

    def get_bitfile_metadata(self, bitfile_name):
        parser = super().get_bitfile_metadata(bitfile_name)
        # What Vivado writes for 100 MHz, when it assumes a PLL of 1600 MHz.
        parser.clock_dict = {0: {"enable": 1, "divisor0": 4, "divisor1": 4}}
        return parser

    def download(self, bitstream, parser=None):
        self.loaded_at_mhz.append(round(self.mhz, 1))
        super().download(bitstream, parser)

    def read_registers(self, address, length):
        if address >= 0xF8000000:
            return np.uint32(self.words.get(address, 0)).tobytes()
        if address % registers.WINDOW_BYTES == registers.CYCLES.offset:
            self.seconds += 2 / self.mhz / 1e6  # the read's own cycles
        return super().read_registers(address, length)

    def write_registers(self, address, data):
        if address >= 0xF8000000:
            self.words[address] = int.from_bytes(data, "little")
            return
        seeded = address % registers.WINDOW_BYTES == registers.STREAM_TERM.offset
        if seeded and self.mhz > self.fails_above_mhz:
            self.inject(Fault.FLIPPED_BIT, 0)
        super().write_registers(address, data)


def plug_in_zynq(folder, monkeypatch, clock_mhz="90.909"):
    """A board that `fpga` finds. With no `clock_mhz`, its bitstream has an MMCM, as Vivado's."""
    board, path = Zynq(), bitstream(folder)
    if clock_mhz:
        parameters = (
            f'<PARAMETERS><PARAMETER NAME="CLOCK_MHZ" VALUE="{clock_mhz}"/>'
            '<PARAMETER NAME="TIMED_BY" VALUE="nextpnr"/></PARAMETERS>'
        )
        hwh = path.with_suffix(".hwh")
        hwh.write_text(re.sub('(<MODULE INSTANCE="mill".*)', rf"\1{parameters}", hwh.read_text()))
    else:
        board.mmcm_ratio = NARROW.clock_mhz / 100
    monkeypatch.setenv("CIPHERMILL_BITSTREAM", str(path))
    monkeypatch.setattr(pynq.Device, "_active_device", board, raising=False)
    # pynq keeps the first device's clock registers for the life of the process.
    monkeypatch.setattr(pynq.Clocks, "_real_instance", pynq.ps._ClocksZynq(device=board), False)
    clock = SimpleNamespace(
        sleep=board.sleep, perf_counter=lambda: board.seconds, thread_time=float
    )
    monkeypatch.setattr(driver, "time", clock)
    return board
