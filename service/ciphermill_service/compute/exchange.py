"""Memory that a worker shares with its child, for a call's operands and outputs.

A pipe would copy them three times each way, which takes a third as long as a product.
"""

import mmap
import os
import tempfile
from collections.abc import Sequence
from typing import BinaryIO

from ciphermill_core import frames
from ciphermill_core.buffers import Buffer
from ciphermill_core.limits import MIB
from ciphermill_core.summary import Summary
from ciphermill_service.store.interface import full

_PIECE_BYTES = MIB


def new_file(most_bytes: int) -> BinaryIO:
    """Room for operands of so many bytes, and for such outputs. Only what is used takes memory."""
    in_memory = hasattr(os, "memfd_create")
    file = os.fdopen(os.memfd_create("calls"), "r+b") if in_memory else tempfile.TemporaryFile()  # noqa: SIM115
    file.truncate(2 * most_bytes + MIB)
    return file


class Exchange:
    """The operands come first and then the outputs, all in frames."""

    def __init__(self, descriptor: int) -> None:
        self._memory = memoryview(mmap.mmap(descriptor, 0))

    def put_operands(self, framed: Buffer) -> None:
        self._memory[: len(framed)] = framed

    def operands(self, size: int) -> list[memoryview]:
        return list(frames.split(self._memory[:size]))

    def new_outputs(self, operand_bytes: int) -> "SharedOutputs":
        return SharedOutputs(self._memory[operand_bytes:])

    def take_outputs(self, operand_bytes: int, size: int) -> list[bytes]:
        """A copy, in pieces that a connection can be given one at a time."""
        outputs = self._memory[operand_bytes:][:size]
        return [bytes(outputs[at : at + _PIECE_BYTES]) for at in range(0, size, _PIECE_BYTES)]


class SharedOutputs:
    def __init__(self, memory: memoryview) -> None:
        self._memory = memory
        self.size = 0
        self.summaries: list[Summary] = []

    def add(self, pieces: Sequence[Buffer], summary: Summary) -> None:
        for piece in (frames.HEADER.pack(sum(map(len, pieces))), *pieces):
            if self.size + len(piece) > len(self._memory):
                raise full()
            self._memory[self.size : self.size + len(piece)] = piece
            self.size += len(piece)
        self.summaries.append(summary)

    def discard(self) -> None:
        self.size, self.summaries = 0, []
