"""Runs routines on the overlay, through pynq alone. It does not know a board from a simulator."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pynq

from ciphermill_core.control import Control
from ciphermill_core.errors import BackendFaultError, CancelledError, UnavailableError
from ciphermill_overlay import aes, isa, processor, registers
from ciphermill_overlay.device_queue import DeviceQueue
from ciphermill_overlay.memory import MEMORY_BYTES
from ciphermill_overlay.profiles import PROFILES, Profile
from ciphermill_overlay.registers import Register
from ciphermill_overlay.routine import Block, DeviceWords, Image, Launch, Routine, Stream

INSTANCE = "mill"

# A launch has hung once it has taken this many times its cycles without overlap, plus a margin,
# or once its clock has stood still for this many looks at it.
_PATIENCE, _MARGIN_CYCLES, _STILL_LOOKS = 4, 100_000, 20
# The longest sleep between looks at the status and at cancellation.
_NAP_SECONDS = 0.05
# The clock is measured over this long. A read of a register takes a thousandth of it on a board.
_MEASURING_SECONDS, _COUNTER_READS = 0.03, 10
_START, _STOP, _ACKNOWLEDGE = (
    registers.CONTROL.pack(**{command: 1}) for command in ("start", "stop", "acknowledge")
)


@dataclass
class Counters:
    cycles: int = 0
    wait_cycles: int = 0
    # The processor time spent in starting launches and waiting for them: a simulation's time.
    waiting_seconds: float = 0.0


class Driver:
    """Loads a bitstream. After any fault, it has loaded it again before it raises."""

    def __init__(
        self, bitstream: Path, device: Any = None, memory_bytes: int = MEMORY_BYTES
    ) -> None:
        # pynq delivers interrupts through asyncio.
        self._loop = asyncio.new_event_loop()
        self._overlay = pynq.Overlay(str(bitstream), download=False, device=device)
        if INSTANCE not in self._overlay.ip_dict:
            raise UnavailableError(f"the bitstream has no block named {INSTANCE!r}")
        # None for a description with no clocks, and so no processor to set up: the simulator's.
        self.clocking: processor.Clocking | None = None
        if self._overlay.clock_dict:
            self.clocking = processor.Clocking.of(self._overlay.ip_dict[INSTANCE]["parameters"])
            # The clock is ours to set, and pynq would set it again at each download.
            self._overlay.clock_dict = {}
        self._share = 1.0
        self._load()
        self.profile = self._read_profile(bitstream)
        self._counters = Counters()
        target = self._overlay.device
        self.queue = DeviceQueue(
            self,
            lambda size: pynq.allocate(size, np.uint8, target=target, cacheable=True),
            memory_bytes,
        )

    def __del__(self) -> None:
        self._loop.close()

    def run(
        self,
        routine: Routine,
        inputs: Sequence[DeviceWords],
        control: Control,
        key: Sequence[Image] = (),
        stream: Stream | None = None,
    ) -> DeviceWords:
        """OUTPUT, given the arrays that lie end to end in INPUT."""
        word = self.profile.word
        flat = [array.reshape(-1) for array in inputs] or [np.empty(0, word)]
        if len(flat) > 1:
            flat = [np.concatenate(flat, dtype=word, casting="unsafe")]
        source = Block.of(flat[0].astype(word, copy=False))
        return self.queue.read(self.queue.run_alone(routine, source, control, key, stream))

    def take_counters(self) -> Counters:
        """What has been counted since the last call."""
        counters, self._counters = self._counters, Counters()
        return counters

    @property
    def waiting_seconds(self) -> float:
        """As in `Counters`, so far."""
        return self._counters.waiting_seconds

    def reset(self) -> None:
        """Load the bitstream again, and trust nothing that was copied to the device."""
        self._load()
        self.queue.forget()

    @property
    def confirmed_mhz(self) -> float:
        """The fastest clock at which the bitstream's router says that it works."""
        return (self.clocking and self.clocking.confirmed_mhz) or self.profile.clock_mhz

    def slow_down(self, share: float) -> None:
        """Load the bitstream again, and from now on run at most at this share of its clock."""
        self._share = share
        self.reset()

    def measure_clock(self) -> float:
        """MHz, from the cycle counter and the processor's own time, during a long launch."""
        launch = _long_launch()
        try:
            self.queue.start_alone(launch)
            first_time, first_count = self._timed_count()
            time.sleep(_MEASURING_SECONDS)
            last_time, last_count = self._timed_count()
            ended = registers.STATUS.unpack(self._read(registers.STATUS))["done"]
            self.queue.cancel()
            if ended:
                raise BackendFaultError("the launch that measures the clock ended too soon")
        except BaseException:
            self.reset()
            raise
        return (last_count - first_count) / (last_time - first_time) / 1e6

    def _timed_count(self) -> tuple[float, int]:
        """The time and the cycle count, from the read that the kernel interrupted least."""
        reads = [
            (time.perf_counter(), self._read(registers.CYCLES), time.perf_counter())
            for _ in range(_COUNTER_READS)
        ]
        before, count, after = min(reads, key=lambda read: read[2] - read[0])
        return (before + after) / 2, count

    def set_stream(self, stream: Stream) -> None:
        self._change(registers.STREAM_TERM, stream.first)
        self._change(registers.ROUND_KEYS, int.from_bytes(aes.round_keys(stream.seed), "little"))

    def start(self, launch: Launch, program: int, bases: Sequence[int]) -> None:
        """With the device at rest, start the code at `program`, with a base for each space."""
        began = time.thread_time()
        self._change(registers.BASES, sum(base << 64 * space for space, base in enumerate(bases)))
        self._change(registers.PROGRAM, program)
        self._change(registers.STREAM_BLOCK, launch.stream_block)
        self._change(registers.STREAM_BITS, launch.stream_bits)
        self._write(registers.LENGTH, launch.length)
        self._write(registers.CONTROL, _START)
        self._counters.waiting_seconds += time.thread_time() - began

    def stop(self, launch: Launch) -> None:
        self._write(registers.CONTROL, _STOP)
        self.wait(launch, Control())

    def wait(self, launch: Launch, control: Control) -> None:
        """Until the launch has ended or been cancelled. After any other error, it may still run."""
        began, limit = time.thread_time(), _PATIENCE * launch.serial_cycles + _MARGIN_CYCLES
        cycles, still, cancelled = 0, 0, False
        while not (status := registers.STATUS.unpack(self._read(registers.STATUS)))["done"]:
            cycles, before = self._read(registers.CYCLES), cycles
            still = still + 1 if cycles == before else 0
            if cycles > limit or still > _STILL_LOOKS:
                raise BackendFaultError(
                    f"the overlay hung after {self._read(registers.RETIRED)} of {launch.length} "
                    f"instructions and {cycles} cycles, and was reset"
                )
            try:
                control.check()
            except CancelledError:
                cancelled = True
                self._write(registers.CONTROL, _STOP)
            if self._interrupt:
                with suppress(asyncio.TimeoutError):
                    nap = asyncio.wait_for(self._interrupt.wait(), _NAP_SECONDS)
                    self._loop.run_until_complete(nap)
        self._counters.cycles += self._read(registers.CYCLES)
        self._counters.wait_cycles += self._read(registers.WAIT_CYCLES)
        self._write(registers.CONTROL, _ACKNOWLEDGE)
        self._counters.waiting_seconds += time.thread_time() - began
        if status["bus_error"] or status["bad_opcode"]:
            cause = "a bus error" if status["bus_error"] else "an unknown instruction"
            raise BackendFaultError(f"the overlay met {cause}, and was reset")
        if cancelled:
            raise CancelledError

    def _load(self) -> None:
        if self.clocking:
            processor.set_fclk(self._share * self.clocking.fclk_mhz)
        self._overlay.download()
        if self.clocking:
            processor.set_port_widths(self._overlay)
        address = self._overlay.ip_dict[INSTANCE]["phys_addr"]
        self._mmio = pynq.MMIO(address, registers.WINDOW_BYTES, device=self._overlay.device)
        self._written: dict[int, int] = {}
        self._interrupt = None
        pins = [pin for pin in self._overlay.interrupt_pins if pin.startswith(f"{INSTANCE}/")]
        if pins:
            self._interrupt = self._loop.run_until_complete(_open_interrupt(pins[0]))

    def _read_profile(self, bitstream: Path) -> Profile:
        identity = registers.IDENTITY.unpack(self._read(registers.IDENTITY))
        if identity != {"magic": registers.MAGIC, "version": isa.VERSION}:
            raise UnavailableError(
                f"{bitstream} is not version {isa.VERSION} of Ciphermill's overlay: build it again"
            )
        shape = registers.SHAPE.unpack(self._read(registers.SHAPE))
        build = registers.BUILD.unpack(self._read(registers.BUILD))
        found = Profile(
            "custom",
            multiplier=isa.Multiplier(build.pop("multiplier")),
            **{name: 1 << logarithm for name, logarithm in shape.items()},
            **build,
        )
        names = (name for name, profile in PROFILES.items() if profile == found)
        return replace(found, name=next(names, found.name))

    def _read(self, register: Register) -> int:
        return int(self._mmio.read(register.offset))

    def _write(self, register: Register, value: int) -> None:
        for word in range(register.words):
            self._mmio.write(register.offset + 4 * word, value >> 32 * word & 0xFFFFFFFF)

    def _change(self, register: Register, value: int) -> None:
        """Write only the words that differ from what the register holds."""
        held = self._written.get(register.offset, ~value)
        if changed := value ^ held:
            for word in range(register.words):
                if changed >> 32 * word & 0xFFFFFFFF:
                    self._mmio.write(register.offset + 4 * word, value >> 32 * word & 0xFFFFFFFF)
            self._written[register.offset] = value


def _long_launch() -> Launch:
    """Fills the same rows with zeros for seconds, in steps after each of which it can stop."""
    rows, segments, length = 256, 256, 8192
    fill = isa.EXPAND.pack(rows=rows, segments=segments)
    code = isa.encode(isa.Opcode.EXPAND, (), fill) * length
    return Launch(Image(np.frombuffer(code, np.uint8)), length, 0, rows * segments * length)


async def _open_interrupt(pin: str) -> Any:
    """None where the kernel offers no UIO device for it, in which case the driver polls."""
    try:
        return pynq.Interrupt(pin)
    except (ValueError, OSError):
        return None
