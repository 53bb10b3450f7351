"""Sums of long integers times multipliers with few set bits, on the shift-accumulate unit."""

from collections.abc import Sequence

import numpy as np

from ciphermill_core.control import Control
from ciphermill_core.errors import UnsupportedError
from ciphermill_overlay import isa
from ciphermill_overlay.assembler import Rows
from ciphermill_overlay.isa import Opcode, Space
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.programs.places import Tile, Window, ceil_div
from ciphermill_overlay.runner import Runner

_USED = 1 << 15


class _Shifter(Machine):
    def shift_add(self, total: Tile, source: Tile, positions: Tile, add: bool) -> None:
        self._assembler.emit(
            Opcode.SHIFT_ADD,
            [Rows(None, *source), Rows(None, *positions)],
            [Rows(None, *total)],
            total.rows * self.profile.row_bytes * 8 // self.profile.block_bits,
            dst=total.row,
            rows=total.rows,
            src=source.row,
            src_rows=source.rows,
            positions=positions.row,
            add=add,
        )


def sum_of_products(runner: Runner, longs: Sequence[int], shorts: Sequence[int]) -> int:
    """Σ long·short. Long integers go in pieces, whose overlapping sums the host adds."""
    profile, terms = runner.profile, len(longs)
    machine, row = _Shifter(profile), profile.row_bytes
    rows = max(ceil_div(max(longs).bit_length(), 8 * row), 1)
    piece = ceil_div(rows, ceil_div(rows, machine.factors.rows // 2 - 1))
    spill = ceil_div(max(shorts).bit_length() + terms.bit_length(), 8 * row)
    buffers = [machine.factors.take(1 + piece, 1) for _ in range(2)]
    totals = [machine.data.take(piece + spill, 1) for _ in range(2)]
    vectors = machine.vectors(Space.INPUT, terms, 1 + rows)

    starts = range(0, rows, piece)
    outputs = machine.vectors(Space.OUTPUT, len(starts), piece + spill)
    for index, (start, output) in enumerate(zip(starts, outputs, strict=True)):
        for term, vector in enumerate(vectors):
            buffer, length = buffers[(index * terms + term) % 2], min(piece, rows - start)
            positions = machine.load(buffer.cut(0, 1), vector)
            source = machine.load(buffer.cut(1, length), vector, Window(1 + start, length))
            machine.shift_add(totals[index % 2], source, positions, term > 0)
        machine.store(totals[index % 2], output)

    inputs = [
        np.frombuffer((x << 8 * row | _slots(b)).to_bytes((1 + rows) * row, "little"), profile.word)
        for x, b in zip(longs, shorts, strict=True)
    ]
    sums = runner.run(machine.finish(), inputs, Control()).reshape(len(starts), -1)
    return sum(
        int.from_bytes(words.tobytes(), "little") << 8 * row * start
        for start, words in zip(starts, sums, strict=True)
    )


def _slots(multiplier: int) -> int:
    if multiplier.bit_count() > isa.TAPS or multiplier.bit_length() > 1 << isa.POSITION_BITS:
        raise UnsupportedError(
            f"a multiplier has {multiplier.bit_count()} of {multiplier.bit_length()} bits set, and "
            f"the unit takes {isa.TAPS} of {1 << isa.POSITION_BITS}"
        )
    positions = (bit for bit in range(multiplier.bit_length()) if multiplier >> bit & 1)
    return sum((_USED | position) << 16 * slot for slot, position in enumerate(positions))
