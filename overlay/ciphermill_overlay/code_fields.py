"""Reads and writes one field in all the instructions of a program at once."""

import numpy as np
from numpy.typing import NDArray

from ciphermill_overlay import isa


class CodeField:
    """The same bits of every instruction, reached through 64 bits that hold them."""

    def __init__(self, shift: int, bits: int) -> None:
        # numpy is quicker where those are aligned.
        self._byte = shift // 64 * 8 if shift % 64 + bits <= 64 else shift // 8
        self.shift, self.largest = shift - 8 * self._byte, (1 << bits) - 1
        assert self.shift + bits <= 64

    def words(self, code: NDArray[np.uint8]) -> NDArray[np.int64]:
        count, step = code.size // isa.INSTRUCTION_BYTES, isa.INSTRUCTION_BYTES
        return np.ndarray((count,), np.int64, code, self._byte, (step,))

    def read(self, code: NDArray[np.uint8]) -> NDArray[np.int64]:
        return self.words(code) >> self.shift & self.largest

    def add(self, code: NDArray[np.uint8], amounts: NDArray[np.int64]) -> None:
        """The sums fit the field."""
        words = self.words(code)
        words += amounts << self.shift


def _payload(layout: isa.Format) -> dict[str, CodeField]:
    fields, shift = {}, isa.PAYLOAD_SHIFT
    for field in layout.fields:
        fields[field.name] = CodeField(shift, field.bits)
        shift += field.bits
    return fields


OPCODE = CodeField(0, isa.OPCODE_BITS)
WAITS = [CodeField(isa.OPCODE_BITS + isa.COUNT_BITS * unit, isa.COUNT_BITS) for unit in isa.Unit]
PAYLOADS = {opcode: _payload(layout) for opcode, layout in isa.FORMATS.items()}
