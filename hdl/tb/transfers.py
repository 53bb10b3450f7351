"""The registers, the fetcher, the dispatcher, LOAD, STORE and EXPAND."""

import random

import cocotb
from cocotb.triggers import ClockCycles
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from ciphermill_overlay import aes, isa, registers
from ciphermill_overlay.isa import Opcode, Space, Unit
from hdl.tb import common
from hdl.tb.bench import HALF, PROFILE, ROW, Bench


def random_rows(count):
    return [common.edgy(1 << PROFILE.kept_bits) for _ in range(count * PROFILE.lanes)]


@cocotb.test()
async def registers_describe_the_profile(dut):
    bench = await Bench(dut).start()
    assert await bench.read(registers.IDENTITY) == {
        "magic": registers.MAGIC,
        "version": isa.VERSION,
    }
    for name, logarithm in (await bench.read(registers.SHAPE)).items():
        assert 1 << logarithm == getattr(PROFILE, name)
    for name, value in (await bench.read(registers.BUILD)).items():
        assert value == getattr(PROFILE, name)
    assert not any((await bench.read(registers.STATUS)).values())
    await bench.run()


@cocotb.test()
async def strided_transfers_touch_only_their_own_bytes(dut):
    bench = await Bench(dut).start()
    source, target = (bench.memory.buffers[space] for space in (Space.KEY, Space.WORK))
    size = PROFILE.word_bits // 8
    words = (random.getrandbits(PROFILE.kept_bits) for _ in range(len(source) // size))
    source[:] = b"".join(word.to_bytes(size, "little") for word in words)
    expected = bytearray(target)
    for i, (rows, segments) in enumerate([(1, 1), (1, 11), (37, 1), (5, 4), (3, 2)]):
        walk = {"row": HALF - 40 + 45 * i, "rows": rows, "segments": segments}
        walk["row_stride"] = rows + 1
        read = {"offset": ROW * random.randrange(200), "stride": ROW * random.randrange(9)}
        write = {"offset": ROW * (128 * i + i % 2), "stride": ROW * (rows + 2)}
        bench.add([Opcode.LOAD0, Opcode.LOAD1][i % 2], after=(), space=Space.KEY, **walk, **read)
        bench.add(Opcode.STORE, space=Space.WORK, **walk, **write)
        for segment in range(segments):
            start, end = (side["offset"] + segment * side["stride"] for side in (read, write))
            expected[end : end + rows * ROW] = source[start : start + rows * ROW]
    await bench.run()
    assert target == expected


@cocotb.test()
async def a_long_program_passes_a_row_through_memory_in_order(dut):
    bench = await Bench(dut).start()
    words = random_rows(1)
    bench.load(0, words)
    for hop in range(36):  # more than the fetcher's buffer and a unit's queue hold
        where = {"rows": 1, "segments": 1, "space": Space.WORK, "offset": hop * ROW}
        bench.add(Opcode.STORE, row=hop, **where)
        bench.add(Opcode.LOAD1, row=hop + 1, **where)
    result = bench.store(36, 1)
    await bench.run()
    assert result() == words


@cocotb.test(skip=not PROFILE.dropped_bits)
async def loads_ignore_the_dropped_bits_and_stores_clear_them(dut):
    bench = await Bench(dut).start()
    words = [common.edgy(1 << PROFILE.word_bits) for _ in range(4 * PROFILE.lanes)]
    bench.load(0, words)
    result = bench.store(0, 4)
    await bench.run()
    assert result() == [word % (1 << PROFILE.kept_bits) for word in words]


@cocotb.test(skip=not PROFILE.serves_jobs)
async def expand_gives_the_key_stream_then_zeros(dut):
    bench = await Bench(dut).start()
    key, term, block, rows = random.randbytes(16), 2**40 - 1, 250, 5
    await bench.write(registers.ROUND_KEYS, int.from_bytes(aes.round_keys(key), "little"))
    await bench.write(registers.STREAM_TERM, term)
    await bench.write(registers.STREAM_BLOCK, block)
    for bits in (0, 128, PROFILE.row_bits + 77, PROFILE.row_bits * rows):
        await bench.write(registers.STREAM_BITS, bits)
        bench.load(100, random_rows(6))
        for i in range(2):
            bench.add(Opcode.EXPAND, after=(), row=10 * i, rows=rows, segments=1, term=i)
        results = [bench.store(10 * i, rows) for i in range(2)]
        await bench.run()
        for i, result in enumerate(results):
            counter = (term + i << 64 | block).to_bytes(16, "big")
            cipher = Cipher(algorithms.AES(key), modes.CTR(counter)).encryptor()
            stream = int.from_bytes(cipher.update(bytes(rows * ROW)), "little")
            assert common.join(result(), PROFILE.digit_bits) == stream % (1 << bits)


@cocotb.test()
@cocotb.parametrize(cause=["read", "write", "opcode", "stop"])
async def an_early_end_leaves_the_ports_clean_for_the_next_launch(dut, cause):
    bench = await Bench(dut).start()
    nowhere = {"row": 0, "rows": 9, "segments": 1, "offset": 1 << 18}
    bench.load(0, random_rows(40))
    if cause == "opcode":
        bench.program.append(b"\x0f" + bytes(isa.INSTRUCTION_BYTES - 1))
    elif cause == "stop":
        bench.program.append(isa.encode(Opcode.STORE, [9] * len(Unit), 0))
    else:
        bench.add(Opcode.LOAD1 if cause == "read" else Opcode.STORE, **nowhere)
    skipped = bench.store(0, 1)
    await bench.launch()
    if cause == "stop":
        await ClockCycles(dut.clk, 100)
        await bench.write(registers.LENGTH, 0)  # dropped, since a program runs
        await bench.write(registers.CONTROL, registers.CONTROL.pack(stop=1))
    flags = {"opcode": {"bad_opcode"}, "stop": set()}.get(cause, {"bus_error"})
    assert await bench.finish() == {"done", "stopped", *flags}
    assert set(skipped()) == {int("a5" * (PROFILE.word_bits // 8), 16)}

    words = random_rows(3)
    bench.load(7, words, Opcode.LOAD1)
    result = bench.store(7, 3)
    await bench.run()
    assert result() == words
