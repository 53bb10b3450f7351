"""SHIFT_ADD against integers."""

import random

import cocotb

from ciphermill_overlay import isa
from ciphermill_overlay.isa import Opcode, Unit
from hdl.tb import common
from hdl.tb.bench import HALF, PROFILE, ROW, Bench

LIMIT = 1 << isa.POSITION_BITS
SOURCE_ROWS, SUM_ROWS = 20, 37


def words(number, rows):
    return common.split(number, PROFILE.word_bits, rows * PROFILE.lanes)


@cocotb.test()
async def shifted_copies_add_up(dut):
    bench = await Bench(dut).start()
    bits = 8 * ROW * SOURCE_ROWS
    ones = (1 << bits) - 1
    terms = [
        (
            ones,
            [0, 1, 31, 32, 63, 64, 65, 127, 128, 255, 256, 257, LIMIT - 64, LIMIT - 2, LIMIT - 1],
        ),
        (random.getrandbits(bits), random.sample(range(LIMIT), isa.TAPS)),
        (ones, list(range(isa.TAPS))),
        (ones, []),
        (1, [0]),
    ]
    shape = {"dst": 3, "rows": SUM_ROWS, "src": HALF + 1, "src_rows": SOURCE_ROWS}
    for i, (number, positions) in enumerate(terms):
        slots = common.join([1 << 15 | position for position in positions], 16)
        bench.load(HALF, words(slots, 1) + words(number, SOURCE_ROWS))
        bench.add(Opcode.SHIFT_ADD, positions=HALF, add=i > 0, **shape)
        # A store from the same banks makes the unit hold its steps.
        bench.store(4, 24, after=[Unit.LOAD0])
    result = bench.store(3, SUM_ROWS)
    await bench.run()
    total = sum(number << position for number, positions in terms for position in positions)
    assert result() == words(total, SUM_ROWS)


@cocotb.test()
@cocotb.parametrize(opcode=[Opcode.NTT, Opcode.EXPAND])
async def a_missing_unit_is_an_unknown_opcode(dut, opcode):
    bench = await Bench(dut).start()
    bench.add(opcode, rows=2)
    await bench.launch()
    assert await bench.finish() == {"done", "stopped", "bad_opcode"}
