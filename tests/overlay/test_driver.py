"""The driver over the real pynq and the simulated board: memory, faults and interrupts."""

import asyncio
import subprocess
import sys
from collections import OrderedDict
from dataclasses import replace

import numpy as np
import pynq
import pytest

from ciphermill_core.backends.gmp import GmpBackend
from ciphermill_core.control import Control
from ciphermill_core.errors import (
    BackendFaultError,
    CancelledError,
    UnavailableError,
    UnsupportedError,
)
from ciphermill_core.ring import samples
from ciphermill_core.rlwe.named import find_primes
from ciphermill_core.rlwe.params import seal_params
from ciphermill_overlay import isa, registers, routine_cache, selftest
from ciphermill_overlay.backend import FpgaBackend, SimulatedBackend
from ciphermill_overlay.driver import Driver
from ciphermill_overlay.fv_engine import OverlayFvEngine
from ciphermill_overlay.programs import switching
from ciphermill_overlay.routine import Image, Launch, Routine
from ciphermill_overlay.runner import Sampled
from ciphermill_overlay.sim.device import BITSTREAM, Fault, SimulatedDevice
from tests.support.overlay import NARROW, bitstream

PARAMS = seal_params(512, find_primes(30, 8192, 7), 257)
RNG = np.random.default_rng(0)
KEY = samples.random_key(PARAMS, RNG)
CIPHERTEXT = samples.random_ciphertext(PARAMS, PARAMS.top_level, RNG)


def rotation(engine):
    key = engine.load_key(KEY)
    return lambda control=None: engine.apply_galois([CIPHERTEXT], 3, key, control or Control())[0]


EXPECTED = rotation(GmpBackend().fv(PARAMS))()


@pytest.fixture
def device():
    return SimulatedDevice(NARROW)


@pytest.fixture
def driver(device):
    return Driver(BITSTREAM, device)


@pytest.fixture
def rotate(driver):
    return rotation(OverlayFvEngine(driver, PARAMS))


def after_each_look(device, action):
    """Call `action` whenever the driver has read the status."""
    read = device.read_registers

    def watched(address, length):
        data = read(address, length)
        if address % registers.WINDOW_BYTES == registers.STATUS.offset:
            action()
        return data

    device.read_registers = watched


def test_it_reads_the_profile_from_the_hardware(driver):
    assert (driver.profile, driver.profile.name) == (NARROW, "narrow16")


def test_another_version_of_the_hardware_is_refused(device, monkeypatch):
    monkeypatch.setattr(isa, "VERSION", isa.VERSION + 1)
    with pytest.raises(UnavailableError, match="build it again"):
        Driver(BITSTREAM, device)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(Fault.READ_ERROR, "bus error"), (Fault.WRITE_ERROR, "bus error"), (Fault.HANG, "hung")],
)
def test_a_fault_resets_the_device(device, rotate, fault, cause):
    device.inject(fault, 5000)
    with pytest.raises(BackendFaultError, match=cause):
        rotate()
    assert device.downloads == 2
    assert np.array_equal(rotate(), EXPECTED)


def test_a_stopped_clock_is_a_hang(device, rotate, monkeypatch):
    monkeypatch.setattr("ciphermill_overlay.sim.device._CYCLES_PER_POLL", 0)
    read = device.read_registers
    device.read_registers = lambda address, length: (
        bytes(4) if address % 4096 == registers.CYCLES.offset else read(address, length)
    )
    with pytest.raises(BackendFaultError, match="hung after 0 of"):
        rotate()


def test_an_unknown_instruction_is_a_fault(driver):
    launch = Launch(Image(np.full(128, 15, np.uint8)), 4, 128, 1000)
    with pytest.raises(BackendFaultError, match="unknown instruction"):
        driver.run(Routine((launch,), 0, 0), [], Control())


@pytest.mark.parametrize(("every", "runs_before"), [(10**9, 0), (1, 1)])
def test_the_model_catches_a_wrong_result(device, driver, every, runs_before):
    rotate = rotation(OverlayFvEngine(Sampled(driver, every), PARAMS))
    for _ in range(runs_before):
        rotate()
    device.inject(Fault.FLIPPED_BIT, 5000)
    with pytest.raises(BackendFaultError, match="differ from those of its instruction-level model"):
        rotate()
    assert device.downloads == 2
    assert np.array_equal(rotate(), EXPECTED)


def test_the_self_test_catches_a_wrong_result(device, driver):
    selftest.check(driver)
    device.inject(Fault.FLIPPED_BIT, 0)
    with pytest.raises(BackendFaultError, match="self-test"):
        selftest.check(driver)


@pytest.mark.parametrize("call", ["flush", "invalidate"])
def test_the_simulator_shows_a_missing_cache_operation(device, rotate, call):
    setattr(device, call, lambda *_: None)
    with pytest.raises((AssertionError, BackendFaultError)):
        np.testing.assert_array_equal(rotate(), EXPECTED)


def test_cancelling_stops_a_launch_without_a_reset(device, driver, rotate):
    rotate()
    whole, control = driver.take_counters().cycles, Control()
    after_each_look(device, control.cancel)
    with pytest.raises(CancelledError):
        rotate(control)
    assert driver.take_counters().cycles < whole
    assert np.array_equal(rotate(), EXPECTED)
    assert device.downloads == 1


def test_a_broken_off_wait_leaves_nothing_running(device, rotate):
    errors = [KeyboardInterrupt]

    def interrupt():
        if errors:
            raise errors.pop()

    after_each_look(device, interrupt)
    with pytest.raises(KeyboardInterrupt):
        rotate()
    assert device.downloads == 2
    assert np.array_equal(rotate(), EXPECTED)


@pytest.mark.parametrize("bound", ["the driver's", "the board's"])
def test_a_key_larger_than_memory_streams(device, bound, monkeypatch):
    monkeypatch.setattr(switching, "_KEY_PART_BYTES", 1)
    monkeypatch.setattr(routine_cache, "_routines", OrderedDict())
    room = 3 * CIPHERTEXT.size * 4 + 4096 + KEY.size * 4 // 2
    device.contiguous_bytes = room
    options = {"memory_bytes": room} if bound == "the driver's" else {}
    rotate = rotation(OverlayFvEngine(Driver(BITSTREAM, device, **options), PARAMS))
    for _ in range(2):
        assert np.array_equal(rotate(), EXPECTED)


def test_a_key_that_fits_is_copied_once(device, rotate):
    rotate()
    flushed, flush = [], device.flush
    device.flush = lambda *arguments: (flushed.append(arguments[-1]), flush(*arguments))
    rotate()
    assert flushed == [CIPHERTEXT.size * 4]


def test_work_larger_than_memory_is_refused(device, rotate):
    device.contiguous_bytes = 50_000
    with pytest.raises(UnsupportedError, match="contiguous memory"):
        rotate()
    device.contiguous_bytes = 1 << 20
    assert np.array_equal(rotate(), EXPECTED)


def test_it_sleeps_on_the_interrupt_where_there_is_one(device, monkeypatch):
    monkeypatch.setattr("ciphermill_overlay.sim.device._CYCLES_PER_POLL", 5000)
    waits = []

    class Interrupt:
        def __init__(self, pin):
            self.pin, self.loop = pin, asyncio.get_event_loop()

        async def wait(self):
            waits.append((self.pin, asyncio.get_event_loop() is self.loop))
            if len(waits) == 1:
                await asyncio.Event().wait()  # lost

    read = device.get_bitfile_metadata

    def with_a_pin(name):
        parser = read(name)
        parser.interrupt_pins = {"mill/irq": {"controller": "intc", "fullpath": "mill/irq"}}
        return parser

    device.get_bitfile_metadata = with_a_pin
    monkeypatch.setattr(pynq, "Interrupt", Interrupt)
    assert np.array_equal(rotation(OverlayFvEngine(Driver(BITSTREAM, device), PARAMS))(), EXPECTED)
    assert len(waits) > 1
    assert set(waits) == {("mill/irq", True)}


def test_a_board_takes_one_backend_at_a_time(device, tmp_path, monkeypatch):
    monkeypatch.setenv("CIPHERMILL_BITSTREAM", str(bitstream(tmp_path)))
    monkeypatch.setattr(pynq.Device, "_active_device", device, raising=False)
    first = FpgaBackend()
    assert np.array_equal(rotation(first.fv(PARAMS))(), EXPECTED)
    usage = first.take_usage()
    assert (usage.simulated, usage.clock_mhz) == (False, 83.333)
    assert usage.cycles > usage.memory_wait_cycles > 0
    with pytest.raises(UnavailableError, match="another process"):
        FpgaBackend()
    assert device.downloads == 1


def test_the_papers_designs_are_refused(monkeypatch):
    design = replace(NARROW, multiplier=isa.Multiplier.SOLINAS_32)
    monkeypatch.setattr(Driver, "_read_profile", lambda *_: design)
    with pytest.raises(UnavailableError, match="papers' designs"):
        SimulatedBackend()


@pytest.mark.parametrize(
    ("backend", "variable", "value", "cause"),
    [
        (FpgaBackend, "CIPHERMILL_BITSTREAM", "", "set CIPHERMILL_BITSTREAM"),
        (FpgaBackend, "CIPHERMILL_BITSTREAM", "absent.bit", "absent.bit does not exist"),
        (SimulatedBackend, "PATH", "", "Verilator is not on the PATH"),
        (SimulatedBackend, "CIPHERMILL_SIM_PROFILE", "huge", "one of narrow16, "),
        (SimulatedBackend, "CIPHERMILL_ROUTINE_BYTES", "1 GB", "not a whole number"),
        (SimulatedBackend, "CIPHERMILL_OVERLAY_CHECK_EVERY", "often", "not a whole number"),
    ],
)
def test_what_is_missing_is_named(backend, variable, value, cause, monkeypatch):
    monkeypatch.setenv(variable, value)
    with pytest.raises(UnavailableError, match=cause):
        backend()


def test_the_backend_imports_without_pynq_or_pydantic():
    script = (
        "import sys; sys.modules['pynq'] = sys.modules['pydantic'] = None\n"
        "from ciphermill_overlay.backend import SimulatedBackend\n"
        "print(SimulatedBackend.missing())"
    )
    assert "ciphermill[fpga]" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_routines_are_kept_up_to_a_bound(monkeypatch):
    monkeypatch.setattr(routine_cache, "_routines", OrderedDict())
    monkeypatch.setattr(routine_cache, "_MAX_BYTES", 250)
    writes = []

    def write(name):
        writes.append(name)
        return Routine((Launch(Image(np.zeros(100, np.uint8)), 0, 0, 0),) * 2, 0, 0)

    for name in "abacab":
        routine_cache.written(write, name)
    assert writes == list("abcb")
