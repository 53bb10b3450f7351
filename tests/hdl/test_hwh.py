"""pynq reads the open flow's two files, and writes only the registers that it should.

`make check-bitstream` runs this on a real build, named in BUILT, and with the PYNQ-Z2's pynq 3.1.
"""

import os
import re
import shutil
import struct
from pathlib import Path
from unittest.mock import Mock

import pynq
import pytest
from pynq.pl_server import embedded_device

from ciphermill_overlay.processor import Clocking
from overlay.boards import hwh

# Addresses and fields are those of the Zynq-7000's manual, UG585.
IO_PLL_CTRL, FCLK_CONTROLS = 0xF8000108, [0xF8000170 + 0x10 * i for i in range(4)]
CONTROLLER = 0x40010000


class Board(pynq.Device):
    """pynq's own handling of files and ports, over registers that are only remembered."""

    def __init__(self):
        super().__init__("recording")
        self.capabilities = {"REGISTER_RW": True}
        # As a PYNQ-Z2 boots: a PLL of 20 × 50 MHz.
        self.words = {IO_PLL_CTRL: 20 << 12, **dict.fromkeys(FCLK_CONTROLS, 4 << 20 | 5 << 8)}
        self.writes = []

    get_bitfile_metadata = embedded_device.EmbeddedDevice.get_bitfile_metadata

    def download(self, bitstream, parser=None):
        self.loaded = parser.bin_data
        embedded_device.EmbeddedDevice.set_axi_port_width(self, parser)
        self.post_download(bitstream, parser)

    def read_registers(self, address, length):
        return self.words.get(address, 0).to_bytes(4, "little")

    def write_registers(self, address, data):
        self.words[address] = int.from_bytes(data, "little")
        self.writes.append((address, self.words[address]))


@pytest.fixture
def loaded(tmp_path, monkeypatch):
    if built := os.environ.get("BUILT"):
        for suffix in ("bit", "hwh"):
            shutil.copy(Path(built, f"ciphermill.{suffix}"), tmp_path)
    else:
        header = struct.pack(">h9xhci", 9, 1, b"e", 4)
        (tmp_path / "ciphermill.bit").write_bytes(header + bytes.fromhex("aa995566"))
        (tmp_path / "ciphermill.hwh").write_text(hwh.describe(1000 / 11, "nextpnr 0.11.1"))
    board = Board()
    # Only a board has XRT's xclbinutil.
    monkeypatch.setattr(embedded_device, "_create_xclbin", lambda _: embedded_device.DEFAULT_XCLBIN)
    monkeypatch.setattr(pynq.Device, "_active_device", board, raising=False)
    monkeypatch.setattr(pynq.Clocks, "_real_instance", pynq.ps._ClocksZynq(device=board), False)
    return board, pynq.Overlay(str(tmp_path / "ciphermill.bit"), device=board)


def test_loading_sets_the_confirmed_clock_and_nothing_but_clocks(loaded):
    board, overlay = loaded
    clocking = Clocking.of(overlay.ip_dict["mill"]["parameters"])
    assert re.fullmatch(r"nextpnr [\d.]+", clocking.timed_by)
    assert {address for address, _ in board.writes} == set(FCLK_CONTROLS)
    words = [board.words[address] for address in FCLK_CONTROLS]
    rates = [1000 / (word >> 8 & 63) / (word >> 20 & 63) for word in words]
    # pynq puts the clocks that a design does not use at 100 MHz. All stay on the IO PLL.
    assert rates == pytest.approx([clocking.confirmed_mhz, 100, 100, 100], abs=0.001)
    assert [word & 0x30 for word in words] == [0] * 4
    # Linux looks for the word of synchronisation, byte-swapped and aligned, or refuses the file.
    assert board.loaded.index(bytes.fromhex("665599aa")) % 4 == 0


def test_the_registers_are_where_the_top_level_decodes_them(loaded):
    blocks = loaded[1].ip_dict
    assert (blocks["mill"]["phys_addr"], blocks["mill"]["addr_range"]) == (0x40000000, 0x1000)
    assert blocks["interrupts"]["phys_addr"] == CONTROLLER


def test_an_interrupt_takes_only_registers_that_the_control_port_has(loaded, monkeypatch):
    board, _ = loaded
    find_uio = Mock()
    monkeypatch.setattr(pynq.interrupt, "get_uio_irq", find_uio)
    monkeypatch.setattr(pynq.interrupt, "UioController", Mock())
    board.writes.clear()
    interrupt, event = pynq.Interrupt("mill/irq"), Mock()
    interrupt.parent().add_event(event, interrupt.number)
    board.words[CONTROLLER + 0x04] = 1
    interrupt.parent().set()

    find_uio.assert_called_once_with(61)  # IRQ_F2P[0]
    event.set.assert_called_once()
    # Disable all, enable ours, enable the output; then disable ours and acknowledge it.
    writes = [(address - CONTROLLER, value) for address, value in board.writes]
    assert writes == [(0x08, 0), (0x10, 1), (0x1C, 3), (0x14, 1), (0x0C, 1)]
