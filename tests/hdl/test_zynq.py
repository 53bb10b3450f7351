"""The open flow's top level, between the real driver and a memory that stalls every channel."""

from dataclasses import replace

import pytest

from ciphermill_core.errors import BackendFaultError
from ciphermill_overlay import registers, selftest
from ciphermill_overlay.driver import Driver
from ciphermill_overlay.sim.device import BITSTREAM, Fault, SimulatedDevice
from hdl import lint
from overlay.boards import simulate
from tests.hdl.small import NARROW

# Where simulated_board.sv puts the interrupt controller's registers, and the processor's pins.
SET_ENABLE, MASTER_ENABLE, INTERRUPT_PINS = 0x810, 0x81C, 0xFFC


@pytest.fixture
def device():
    library = simulate.rtl_library(NARROW, simulate.chip_sources())
    return SimulatedDevice(NARROW, library=library, stall_percent=30)


def test_the_self_test_passes_before_and_after_a_reset(device):
    driver = Driver(BITSTREAM, device)
    assert driver.profile == NARROW
    selftest.check(driver)
    driver.reset()
    selftest.check(driver)


@pytest.mark.parametrize("fault", [Fault.READ_ERROR, Fault.WRITE_ERROR], ids=lambda f: f.name)
def test_the_memorys_errors_come_through(device, fault):
    driver = Driver(BITSTREAM, device)
    device.inject(fault, 0)
    with pytest.raises(BackendFaultError, match="bus error"):
        selftest.check(driver)


def test_the_end_of_a_launch_raises_the_processors_first_interrupt(device):
    def pins_after(offset, value):
        device.write_registers(offset, value.to_bytes(4, "little"))
        device.read_registers(registers.IDENTITY.offset, 8)
        return int.from_bytes(device.read_registers(INTERRUPT_PINS, 4), "little")

    control = registers.CONTROL
    assert pins_after(registers.LENGTH.offset, 0) == pins_after(SET_ENABLE, 1) == 0
    assert pins_after(MASTER_ENABLE, 3) == 0
    assert pins_after(control.offset, control.pack(start=1)) == 1
    assert pins_after(control.offset, control.pack(acknowledge=1)) == 0


def test_ports_that_the_processor_lacks_do_not_build():
    assert "bursts of at most 16" in lint.zynq_warnings(replace(NARROW, max_burst=32))
