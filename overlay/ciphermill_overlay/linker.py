"""Joins the launches of many routines into one, whose operands may lie anywhere in memory.

A routine is written as if its operands lay end to end in INPUT. The linker finds which operand each
transfer touches, and adds that operand's address to the transfer's offset. All spaces then have the
same base. It also raises every wait by the instructions that come before the routine, so a routine
starts only once those before it have finished.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.errors import UnsupportedError
from ciphermill_overlay import isa
from ciphermill_overlay.code_fields import OPCODE, PAYLOADS, WAITS
from ciphermill_overlay.isa import Opcode, Space, Unit
from ciphermill_overlay.routine import Image, Launch

# A piece's addresses are those of its image, WORK, OUTPUT, each operand, and its part of the key.
_IMAGE, _WORK, _OUTPUT, _FIRST_OPERAND = range(4)
_NO_TRANSFER = -1
# The base is rounded down to this, so that it seldom changes. Offsets reach twice as far.
_BASE_BYTES = 1 << 31
# A view of the code would keep its buffer from being freed.
_NO_IMAGE = Image(np.empty(0, np.uint8))
_SPACE, _OFFSET, _ROWS, _SEGMENTS, _STRIDE = (
    PAYLOADS[Opcode.STORE][name] for name in ("space", "offset", "rows", "segments", "stride")
)
_TRANSFERS = [opcode for opcode, layout in isa.FORMATS.items() if layout is isa.TRANSFER]


class Piece:
    """One launch of a routine, whose operands have these sizes."""

    def __init__(self, launch: Launch, operand_bytes: Sequence[int], row_bytes: int) -> None:
        self.launch = launch
        self.code = code = launch.image.data[: launch.length * isa.INSTRUCTION_BYTES]
        self.address_count = _FIRST_OPERAND + len(operand_bytes) + (launch.key_part is not None)
        opcodes = OPCODE.read(code)
        self.counts = np.zeros(len(Unit), np.int64)
        for opcode, unit in isa.UNITS.items():
            self.counts[unit] += np.count_nonzero(opcodes == opcode)

        # For each instruction, which of the piece's addresses it takes, and how far from it.
        self.addresses = np.full(launch.length, _NO_TRANSFER, np.int32)
        self.shifts = np.zeros(launch.length, np.int32)
        spaces = np.where(np.isin(opcodes, _TRANSFERS), _SPACE.read(code), _NO_TRANSFER)
        for space, address, shift in (
            (Space.CONSTANTS, _IMAGE, launch.constants_offset),
            (Space.WORK, _WORK, 0),
            (Space.OUTPUT, _OUTPUT, launch.output_offset),
            (Space.KEY, self.address_count - 1, 0),
        ):
            self.addresses[spaces == space], self.shifts[spaces == space] = address, shift

        reads = spaces == Space.INPUT
        offset, rows, segments, stride = (
            field.read(code)[reads] for field in (_OFFSET, _ROWS, _SEGMENTS, _STRIDE)
        )
        starts = np.cumsum([0, *operand_bytes], dtype=np.int64)
        operands = np.searchsorted(starts, offset, "right") - 1
        if np.any(offset + (segments - 1) * stride + rows * row_bytes > starts[operands + 1]):
            raise ValueError("a routine reads two of its operands in one transfer")
        self.addresses[reads], self.shifts[reads] = _FIRST_OPERAND + operands, -starts[operands]


def link(
    pieces: Sequence[Piece], addresses: Sequence[int], room: NDArray[np.uint8]
) -> tuple[Launch, int]:
    """One launch that runs the pieces in order, written into `room`, and the base of its spaces.

    `addresses` are those of each piece in turn. No unit has more instructions than a wait counts.
    """
    joined, which, serial_cycles = _join(tuple(pieces))
    base = min(addresses) // _BASE_BYTES * _BASE_BYTES
    if max(addresses) - base >= 3 * _BASE_BYTES // 2:
        raise UnsupportedError("the board's contiguous memory spans more than 1 GB")
    code = room[: joined.size]
    code[:] = joined
    # Instructions that are no transfers take the last, and so gain nothing.
    amounts = np.array([*addresses, base], np.int64) - base << _OFFSET.shift
    words = _OFFSET.words(code)
    words += amounts.take(which)
    return Launch(_NO_IMAGE, len(which), code.size, serial_cycles), base


@lru_cache(maxsize=16)
def _join(pieces: tuple[Piece, ...]) -> tuple[NDArray[np.uint8], NDArray[np.intp], int]:
    """All that does not depend on the addresses, which is often the same for many launches."""
    code = np.concatenate([piece.code for piece in pieces])
    lengths = [piece.launch.length for piece in pieces]
    counts = np.array([piece.counts for piece in pieces])
    for wait, before in zip(WAITS, (counts.cumsum(axis=0) - counts).T, strict=True):
        wait.add(code, before.repeat(lengths))
    _OFFSET.add(code, np.concatenate([piece.shifts for piece in pieces], dtype=np.int64))
    own = np.concatenate([piece.addresses for piece in pieces])
    firsts = np.cumsum([0, *(piece.address_count for piece in pieces[:-1])]).repeat(lengths)
    which = np.where(own == _NO_TRANSFER, _NO_TRANSFER, own + firsts).astype(np.intp)
    return code, which, sum(piece.launch.serial_cycles for piece in pieces)
