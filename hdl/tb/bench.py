"""The coprocessor between AXI models, with every channel stalling at random."""

import logging
import random

from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge, with_timeout
from cocotbext import axi

from ciphermill_overlay import isa, registers
from ciphermill_overlay.isa import Opcode, Space, Unit
from hdl.tb import common
from overlay.boards import wrappers

PROFILE = common.profile()
ROW = PROFILE.row_bytes
HALF = PROFILE.rows // 2
MARKER = b"\xa5"
_SPACE_BYTES = 1 << 18


def _stalls():
    """Runs of free cycles, of scattered stalls and of none but stalls."""
    while True:
        chance = random.choice([0, 0, 0.2, 0.6, 1])
        yield from (random.random() < chance for _ in range(random.randrange(1, 24)))


class Memory:
    """A buffer for each space and one for the program. Any other address is a bus error."""

    def __init__(self):
        # High, so that every address bit counts, and just short of 4 KB boundaries.
        first = (1 << PROFILE.address_bits) - (1 << 24) - 128
        self.bases = [first + 2 * _SPACE_BYTES * i for i in range(len(Space) + 1)]
        self.buffers = [bytearray(MARKER * _SPACE_BYTES) for _ in self.bases]

    def _find(self, address, size):
        index, start = divmod(address - self.bases[0], 2 * _SPACE_BYTES)
        if not 0 <= index < len(self.buffers) or start + size > _SPACE_BYTES:
            raise LookupError(f"nothing at {address:#x}")
        return memoryview(self.buffers[index])[start : start + size]

    async def read(self, address, size):
        return bytes(self._find(address, size))

    async def write(self, address, data):
        self._find(address, len(data))[:] = data


class Bench:
    def __init__(self, dut):
        self.dut, self.memory = dut, Memory()
        self.program, self._counts = [], [0] * len(Unit)
        self._used = {Space.INPUT: 0, Space.OUTPUT: 0}
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)

    async def start(self):
        dut = self.dut
        dut.rst.value = 1
        Clock(dut.clk, 10, "ns", impl="gpi").start()
        await ClockCycles(dut.clk, 2)
        self.control = axi.AxiLiteMaster(axi.AxiLiteBus.from_prefix(dut, "s_axi"), dut.clk)
        self.readers = [
            axi.AxiSlaveRead(axi.AxiReadBus.from_prefix(dut, bus.lower()), dut.clk)
            for bus in wrappers.READ_PORTS
        ]
        bus = axi.AxiWriteBus.from_prefix(dut, wrappers.WRITE_PORT.lower())
        self.writer = axi.AxiSlaveWrite(bus, dut.clk)
        for port in (*self.readers, self.writer):
            port.target = self.memory
        for port in (*self.readers, self.writer, self.control.read_if, self.control.write_if):
            for name in ("ar", "r", "aw", "w", "b"):
                if channel := getattr(port, f"{name}_channel", None):
                    channel.queue_occupancy_limit = 12
                    channel.set_pause_generator(_stalls())
        await ClockCycles(dut.clk, 2)
        dut.rst.value = 0
        await self.write(registers.BASES, common.join(self.memory.bases[:-1], 64))
        await self.write(registers.PROGRAM, self.memory.bases[-1])
        return self

    async def write(self, register, value):
        await self.control.write(register.offset, value.to_bytes(4 * register.words, "little"))

    async def read(self, register):
        value = await self.control.read_dword(register.offset)
        return register.unpack(value) if register.layout else value

    def add(self, opcode, *, after=tuple(Unit), **fields):
        """An instruction that waits for all so far of the units `after`."""
        waits = [count if unit in after else 0 for unit, count in enumerate(self._counts)]
        self.program.append(isa.encode(opcode, waits, isa.FORMATS[opcode].pack(**fields)))
        self._counts[isa.UNITS[opcode]] += 1

    def load(self, row, words, opcode=Opcode.LOAD0, **options):
        data = b"".join(word.to_bytes(PROFILE.word_bits // 8, "little") for word in words)
        rows = -(-len(data) // ROW)
        offset = self._take(Space.INPUT, rows)
        self.memory.buffers[Space.INPUT][offset : offset + len(data)] = data
        self.add(
            opcode, row=row, rows=rows, segments=1, space=Space.INPUT, offset=offset, **options
        )

    def store(self, row, rows, **options):
        """Returns a function that gives the words once the program has run."""
        offset = self._take(Space.OUTPUT, rows)
        where = {"space": Space.OUTPUT, "offset": offset}
        self.add(Opcode.STORE, row=row, rows=rows, segments=1, **where, **options)

        def words():
            data = self.memory.buffers[Space.OUTPUT][offset : offset + rows * ROW]
            number = int.from_bytes(data, "little")
            return common.split(number, PROFILE.word_bits, rows * PROFILE.lanes)

        return words

    async def launch(self):
        padding = bytes(isa.INSTRUCTION_BYTES * (-len(self.program) % isa.FETCH_GROUP))
        code = b"".join(self.program) + padding
        self.program, self._counts = [], [0] * len(Unit)
        await self.memory.write(self.memory.bases[-1], code)
        await self.write(registers.LENGTH, len(code) // isa.INSTRUCTION_BYTES)
        await self.write(registers.CONTROL, registers.CONTROL.pack(start=1))

    async def finish(self):
        """Wait for the interrupt, acknowledge it, and return the status bits that were set."""
        await ClockCycles(self.dut.clk, 2)
        if not self.dut.irq.value:
            await with_timeout(RisingEdge(self.dut.irq), 100, "us")
        status = await self.read(registers.STATUS)
        await self.write(registers.CONTROL, registers.CONTROL.pack(acknowledge=1))
        await ClockCycles(self.dut.clk, 2)
        assert not self.dut.irq.value
        return {name for name, value in status.items() if value}

    async def run(self):
        instructions = len(self.program)
        await self.launch()
        assert await self.finish() == {"done"}
        assert await self.read(registers.RETIRED) == instructions

    def _take(self, space, rows):
        self._used[space] += rows * ROW
        return self._used[space] - rows * ROW
