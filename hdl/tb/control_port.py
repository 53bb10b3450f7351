"""mill_control_port between a stalling AXI3 master and a model of the overlay's registers."""

import random

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge

CONTROLLER = 0x10000
# The interrupt controller's registers, from AMD's PG099.
PENDING, ENABLE, SET_ENABLE, CLEAR_ENABLE, MASTER_ENABLE = 0x04, 0x08, 0x10, 0x14, 0x1C
test = cocotb.test(timeout_time=200, timeout_unit="us")


class Port:
    def __init__(self, dut):
        self.dut, self.words = dut, {}

    async def start(self):
        dut = self.dut
        for name in ("aw_valid", "w_valid", "b_ready", "ar_valid", "r_ready"):
            dut[f"s_{name}_i"].value = 0
        dut.irq_i.value, dut.rst_i.value = 0, 1
        Clock(dut.clk_i, 10, "ns", impl="gpi").start()
        await ClockCycles(dut.clk_i, 2)
        cocotb.start_soon(self._registers())
        await ClockCycles(dut.clk_i, 2)
        dut.rst_i.value = 0
        return self

    async def write(self, address, words):
        name = random.getrandbits(12)
        # The data may come before the address.
        addressing = cocotb.start_soon(self._offer("aw", id=name, addr=address >> 2))
        for left, word in zip(reversed(range(len(words))), words, strict=True):
            await self._offer("w", data=word, last=left == 0)
        await addressing
        assert await self._take("b", "id") == [name]

    async def read(self, address, count):
        name, words = random.getrandbits(12), []
        await self._offer("ar", id=name, addr=address >> 2, len=count - 1)
        for left in reversed(range(count)):
            word, *marks = await self._take("r", "r_data", "id", "r_last")
            assert marks == [name, left == 0]
            words.append(word)
        return words

    async def _offer(self, channel, **fields):
        await ClockCycles(self.dut.clk_i, random.choice([1, 1, 2, 6]))
        for field, value in {**fields, "valid": 1}.items():
            self.dut[f"s_{channel}_{field}_i"].value = int(value)
        await self._until(f"s_{channel}_ready_o")
        for field in fields:
            pin = self.dut[f"s_{channel}_{field}_i"]
            pin.value = random.getrandbits(len(pin))
        self.dut[f"s_{channel}_valid_i"].value = 0

    async def _take(self, channel, *fields):
        await ClockCycles(self.dut.clk_i, random.choice([1, 1, 9]))
        self.dut[f"s_{channel}_ready_i"].value = 1
        await self._until(f"s_{channel}_valid_o")
        self.dut[f"s_{channel}_ready_i"].value = 0
        return [int(self.dut[f"s_{field}_o"].value) for field in fields]

    async def _until(self, pin):
        await RisingEdge(self.dut.clk_i)
        while not self.dut[pin].value:
            await RisingEdge(self.dut.clk_i)

    async def _registers(self):
        dut = self.dut
        writes = reads = False
        while True:
            dut.m_b_valid_i.value, dut.m_r_valid_i.value = writes, reads
            dut.m_w_ready_i.value = dut.m_ar_ready_i.value = random.getrandbits(1)
            await RisingEdge(dut.clk_i)
            address = int(dut.m_addr_o.value)
            if writes := bool(dut.m_w_valid_o.value and dut.m_w_ready_i.value):
                self.words[address] = int(dut.m_w_data_o.value)
            if reads := bool(dut.m_ar_valid_o.value and dut.m_ar_ready_i.value):
                dut.m_r_data_i.value = self.words[address]


@test
async def bursts_of_both_kinds_at_once_reach_their_words(dut):
    port, expected = await Port(dut).start(), {}
    address, words = 0, [7]
    await port.write(address, words)
    for turn, count in enumerate((1, 16, 2, 5, 1, 3), 1):
        expected |= {address + 4 * i: word for i, word in enumerate(words)}
        new_address, new_words = 0x280 * turn, [random.getrandbits(32) for _ in range(count)]
        writing = cocotb.start_soon(port.write(new_address, new_words))
        assert await port.read(address, len(words)) == words
        await writing
        address, words = new_address, new_words
    assert port.words == expected | {address + 4 * i: word for i, word in enumerate(words)}


@test
async def the_interrupt_passes_only_while_enabled(dut):
    port = await Port(dut).start()
    # Register, value, the overlay's interrupt, then what is pending and what the processor sees.
    for register, value, irq, pending, seen in [
        (ENABLE, 0, 1, 0, 0),
        (SET_ENABLE, 1, 1, 1, 0),
        (MASTER_ENABLE, 3, 1, 1, 1),
        (CLEAR_ENABLE, 2, 1, 1, 1),
        (CLEAR_ENABLE, 1, 1, 0, 0),
        (SET_ENABLE, 2, 1, 0, 0),
        (SET_ENABLE, 1, 0, 0, 0),
        (ENABLE, 1, 1, 1, 1),
    ]:
        dut.irq_i.value = irq
        await port.write(CONTROLLER + register, [value])
        assert await port.read(CONTROLLER + PENDING, 1) == [pending]
        assert dut.irq_o.value == seen
    assert port.words == {}
