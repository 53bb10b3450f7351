"""The lanes' instructions, through the sequencer and the scratchpad, against integers."""

import cocotb

from ciphermill_overlay.isa import Opcode, Unit
from hdl.tb import common
from hdl.tb.bench import HALF, PROFILE, Bench
from hdl.tb.common import edgy

LANES, BITS, RADIX = PROFILE.lanes, PROFILE.kept_bits, PROFILE.radix
DIGIT_BITS = PROFILE.digit_bits
# Primes that are 1 modulo 2^13 and fill a word.
Q = {32: 2**32 - 17 * 8192 + 1, 49: 0x1FFFFFFF68001, 64: 2**64 - 2**32 + 1}[BITS]
VECTOR = {"modulus_high": Q >> 13, "factors": HALF * LANES}


def residues(rows, limit=Q):
    return [edgy(limit) for _ in range(rows * LANES)]


def twiddles(n):
    """A root of order 2n, and R times its powers in bit-reversed order."""
    roots = (pow(base, (Q - 1) // (2 * n), Q) for base in range(2, 100))
    root = next(root for root in roots if pow(root, n, Q) == Q - 1)
    return root, [pow(root, reverse(i, n), Q) * RADIX % Q for i in range(n)]


def reverse(index, n):
    return int(f"{index:0{n.bit_length() - 1}b}"[::-1], 2)


def evaluate(polynomial, point):
    return sum(c * pow(point, i, Q) for i, c in enumerate(polynomial)) % Q


@cocotb.test()
@cocotb.parametrize(size=[1, 3])
async def transforms_evaluate_at_the_roots_and_invert(dut, size):
    bench = await Bench(dut).start()
    rows, n = 1 << size, LANES << size
    last = n.bit_length() - 2
    root, table = twiddles(n)
    polynomials = [residues(rows), [Q - 1] * n]
    shape = {**VECTOR, "rows": 2 * rows, "size": size, "in_rows": 1}
    bench.load(HALF, table)
    bench.load(0, [*polynomials[0], *polynomials[1]])
    bench.add(Opcode.NTT, src=0, dst=32, last_stage=last, **shape)
    bench.add(Opcode.NTT, src=32, dst=64, first_stage=last, inverse=1, **shape)
    forward, back = bench.store(32, 2 * rows), bench.store(64, 2 * rows)
    await bench.run()
    for i, polynomial in enumerate(polynomials):
        values = [evaluate(polynomial, pow(root, 2 * j + 1, Q)) for j in range(n)]
        assert sorted(forward()[i * n :][:n]) == sorted(values)
        assert back()[i * n :][:n] == [n * c % Q for c in polynomial]


@cocotb.test()
async def spread_transforms_of_columns_skip_the_zeros(dut):
    bench = await Bench(dut).start()
    root, table = twiddles(16)
    words = residues(16)
    bench.load(HALF, table)
    bench.load(0, words)
    stages = {"size": 4, "first_stage": 2, "last_stage": 3, "spread": 1}
    bench.add(Opcode.NTT, src=0, dst=16, rows=16, **stages, **VECTOR)
    result = bench.store(16, 16)
    await bench.run()
    points = [pow(root, 2 * reverse(row, 16) + 1, Q) for row in range(16)]
    columns = [words[lane : 4 * LANES : LANES] for lane in range(LANES)]
    assert result() == [evaluate(column, point) for point in points for column in columns]


@cocotb.test()
@cocotb.parametrize(kind=["scalars", "rows", "rounded"])
async def sums_of_products(dut, kind):
    bench = await Bench(dut).start()
    rows, terms, size = 4, 3, 4 * LANES
    source, factors, addend = residues(rows * terms, 1 << BITS), residues(6), residues(rows)
    bench.load(0, source)
    bench.load(HALF, factors, Opcode.LOAD1)
    bench.load(40, addend)
    options = {
        "scalars": {"factors": HALF * LANES + 6, "add": 1},
        "rows": {"by_rows": 1, "factor_stride": 2, "period": 1, "add": 1},
        "rounded": {"modulus_high": 0},
    }[kind]
    shape = {"src": 0, "dst": 50, "rows": rows, "terms": terms, "src_stride": rows, "addend": 40}
    bench.add(Opcode.DOT, **{**VECTOR, **shape, **options})
    result = bench.store(50, rows)
    await bench.run()
    for i, word in enumerate(result()):
        picked = {"scalars": factors[6:], "rows": factors[i % (2 * LANES) :: 2 * LANES]}
        total = sum(source[i + t * size] * picked.get(kind, factors)[t] for t in range(terms))
        if kind == "rounded":
            assert word == (total + RADIX // 2) // RADIX
        else:
            assert word == (addend[i] + total * pow(RADIX, -1, Q)) % Q


@cocotb.test()
async def carries_cross_words_and_rows(dut):
    bench = await Bench(dut).start()
    ones, rows = (1 << DIGIT_BITS) - 1, 4
    cases = [
        ([ones] * (rows * LANES), [1] + [0] * (rows * LANES - 1), [1, 1]),
        ([ones] * (rows * LANES), [ones] * (rows * LANES), [ones - 1, 1]),
        (residues(rows, ones + 1), residues(rows, ones + 1), [ones // 2, ones // 3]),
        (residues(rows, 1 << BITS), residues(rows, 1 << BITS), [1, 77]),
    ]
    results = []
    for first, second, factors in cases:
        bench.load(0, first + second)
        bench.load(HALF, factors)
        shape = {"src": 0, "dst": 20, "rows": rows, "terms": 2, "src_stride": rows}
        bench.add(Opcode.DOT, carry=1, factors=HALF * LANES, **shape)
        results.append(bench.store(20, rows))
    await bench.run()
    for (first, second, factors), result in zip(cases, results, strict=True):
        x, y = (common.join(words, DIGIT_BITS) for words in (first, second))
        assert result() == common.split(x * factors[0] + y * factors[1], DIGIT_BITS, rows * LANES)


@cocotb.test()
async def join_weighs_neighbours_and_widen_parts_them(dut):
    bench = await Bench(dut).start()
    words, factor = residues(6, 1 << BITS), Q - 5
    bench.load(2, words)
    bench.load(HALF, [0, 0, 0, factor])
    bench.add(Opcode.JOIN, src=2, dst=21, rows=3, **{**VECTOR, "factors": HALF * LANES + 3})
    bench.add(Opcode.WIDEN, src=3, dst=HALF + 6, rows=10)
    joined, widened = bench.store(21, 3), bench.store(HALF + 6, 10)
    await bench.run()
    for word, low, high in zip(joined(), words[::2], words[1::2], strict=True):
        assert (word - low - high * factor * pow(RADIX, -1, Q)) % Q == 0
        assert word < Q or low >= Q
    assert widened() == [half for word in words[LANES:] for half in (word, 0)]


@cocotb.test()
async def permute_applies_an_automorphism(dut):
    bench = await Bench(dut).start()
    rows, n, start, step = 4, 4 * LANES, 5, 27
    words = residues(rows)
    identity = [int(row == lane) for row in range(LANES) for lane in range(LANES)]
    bench.load(HALF, words)
    bench.load(0, [sign * RADIX * one % Q for sign in (1, -1) for one in identity])
    shape = {"src": 0, "dst": 200, "rows": rows, "size": n.bit_length() - 1}
    bench.add(Opcode.PERMUTE, start=start, step=step, **shape, **VECTOR)
    result = bench.store(200, rows)
    await bench.run()
    signed = words + [-word % Q for word in words]
    assert result() == [signed[(start + j * step) % (2 * n)] for j in range(n)]


@cocotb.test()
async def loads_and_stores_get_through_while_a_transform_takes_their_banks(dut):
    bench = await Bench(dut).start()
    rows, n = 128, 2 * LANES
    last = n.bit_length() - 2
    words, leaving, coming = residues(rows), residues(40), [residues(48), residues(48)]
    bench.load(HALF, twiddles(n)[1])
    bench.load(0, words + leaving, Opcode.LOAD1, after=())
    shape = {**VECTOR, "src": 0, "dst": 0, "rows": rows, "size": 1, "in_rows": 1}
    bench.add(Opcode.NTT, last_stage=last, **shape)
    for _ in range(2):
        bench.add(Opcode.NTT, first_stage=last, inverse=1, **shape)
        bench.add(Opcode.NTT, last_stage=last, **shape)
    bench.add(Opcode.NTT, first_stage=last, inverse=1, **shape)
    left = bench.store(rows, 40, after=[Unit.LOAD1])
    bench.load(200, coming[0], Opcode.LOAD0, after=[Unit.LOAD1])
    bench.load(248, coming[1], Opcode.LOAD1, after=())
    came, back = bench.store(200, 96, after=[Unit.LOAD0, Unit.LOAD1]), bench.store(0, 8)
    await bench.run()
    assert left() == leaving
    assert came() == coming[0] + coming[1]
    assert back() == [n**3 * word % Q for word in words[: 8 * LANES]]
