"""FASM to frames and back, on a small chip made up here. The long tests use the real database."""

import json
import random

import pytest

from overlay.boards import fasm, open_flow
from overlay.boards.fasm import FasmError, Feature


def place(address, offset, words=2, frames=4):
    return {"baseaddr": hex(address), "frames": frames, "offset": offset, "words": words}


GRID = {
    "INT_X0Y0": {"type": "INT", "bits": {"CLB_IO_CLK": place(0x400, 0)}},
    "INT_X0Y1": {"type": "INT", "bits": {"CLB_IO_CLK": place(0x400, 99)}},
    "RAM_X1Y0": {
        "type": "RAM",
        "bits": {"CLB_IO_CLK": place(0x480, 2), "BLOCK_RAM": place(0xC00000, 2, 1)},
    },
}
FILES = {
    "segbits_int.db": "INT.OUT.A 00_01 !01_33 02_05\nINT.OUT.B 00_01 01_33 !02_05\n"
    "INT.OFF !03_63\nINT.ON 03_63\nINT.LEFT 00_09 00_10\nINT.RIGHT 00_11 00_12\n"
    "INT.ACROSS 00_10 00_11\n",
    "ppips_int.db": "INT.WIRE.END always\n",
    "segbits_ram.db": "RAM.IN_USE 01_00\n",
    "segbits_ram.block_ram.db": "".join(f"RAM.INIT[{i:02}] {i % 4}_{i // 4}\n" for i in range(12)),
}


@pytest.fixture
def chip(tmp_path):
    (tmp_path / "die").mkdir()
    for name, text in {**FILES, "die/tilegrid.json": json.dumps(GRID)}.items():
        (tmp_path / name).write_text(text)
    return fasm.Chip(tmp_path, "die")


def assemble(chip, *lines):
    return chip.assemble(fasm.parse(lines))


def test_features_set_the_bits_that_the_database_names(chip):
    frames, features = assemble(
        chip,
        *("# a comment", "", "INT_X0Y0.OUT.A", "INT_X0Y1.OUT.B  # another", "INT_X0Y1.ON"),
        *("INT_X0Y0.OFF", "INT_X0Y0.WIRE.END", "RAM_X1Y0.IN_USE", "RAM_X1Y0.INIT[7:4] = 4'b0010"),
    )
    bits = "00000400_000_01 00000402_000_05 00000400_099_01 00000401_100_01 00000403_100_31"
    bits += " 00000481_002_00 00c00001_002_01"
    assert frames == fasm.parse_bits(f"bit_{bit}\n" for bit in bits.split())
    assert Feature("RAM_X1Y0", "INIT", 5) in features
    assert len(features) == 5
    address, words = fasm.format_frames(frames).splitlines()[3].split()
    assert (address, words.split(",")) == ("0x00000403", ["0x00000000"] * 100 + ["0x80000000"])


@pytest.mark.parametrize("seed", range(20))
def test_what_is_assembled_reads_back(chip, seed):
    rng = random.Random(seed)
    lines = [f"INT_X0Y{y}.{rng.choice(['OUT.A', 'OUT.B', 'ON', 'LEFT'])}" for y in (0, 1)]
    frames, features = assemble(
        chip, *lines, f"RAM_X1Y0.INIT[11:0] = 12'b{rng.getrandbits(12):012b}"
    )
    assert chip.disassemble(frames) == features
    chip.check(frames, features)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["INT_X0Y0.OUT.C"], r"no feature INT_X0Y0\.OUT\.C"),
        (["INT_X9Y9.ON"], "no tile INT_X9Y9"),
        (["RAM_X1Y0.INIT[12:11] = 2'b00"], r"no feature RAM_X1Y0\.INIT\[12\]"),
        (["INT_X0Y0.WIRE.END[1]"], "no feature"),
        (["INT_X0Y0.OUT.A", "INT_X0Y0.OUT.B"], "OUT.B.* contradicts"),
        (["INT_X0Y0.ON", "INT_X0Y0.OFF"], "OFF.* contradicts"),
        (["", "RAM_X1Y0.INIT[3:0] = 4'hf"], "line 2 is not FASM that we read"),
        (["RAM_X1Y0.INIT[3:0] = 3'b101"], "wrong width"),
        (["RAM_X1Y0.INIT[3:0]"], "wrong width"),
    ],
)
def test_nothing_is_skipped(chip, lines, message):
    with pytest.raises(FasmError, match=message):
        assemble(chip, *lines)


@pytest.mark.parametrize(
    ("address", "flipped", "message"),
    [
        (0x402, 5, r"lacks 1 features, such as INT_X0Y0\.OUT\.A"),
        (0x403, 63, r"also holds 1 features, such as INT_X0Y0\.ON"),
        (0x400, 20, "frame 0x00000400 has a bit that belongs to no feature"),
        (0x999, 0, "frame 0x00000999"),
    ],
)
def test_one_wrong_bit_fails_the_read_back(chip, address, flipped, message):
    frames, features = assemble(chip, "INT_X0Y0.OUT.A")
    with pytest.raises(FasmError, match=message):
        chip.check({**frames, address: frames.get(address, 0) ^ 1 << flipped}, features)


def test_two_features_that_together_make_a_third_fail_the_read_back(chip):
    with pytest.raises(FasmError, match=r"also holds .*ACROSS"):
        chip.check(*assemble(chip, "INT_X0Y0.LEFT", "INT_X0Y0.RIGHT"))


@pytest.mark.long
def test_the_real_tools_write_a_bitstream_that_reads_back():
    open_flow.install()
    lines = [f"CLBLL_L_X18Y0.SLICEL_X0.ALUT.INIT[63:0] = 64'b{0xC1F3 << 20:064b}"]
    lines += open_flow.tie_dsp_pins(["DSP_R_X9Y0.DSP48.DSP_1.ZIS_CLK_INVERTED"])
    bitstream = open_flow.assemble(lines, "xc7z020clg400-1")
    # UG470's word of synchronisation, and the chip's IDCODE.
    assert 0 < bitstream.find(bytes.fromhex("aa995566")) < bitstream.find(bytes.fromhex("03727093"))
