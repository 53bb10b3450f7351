"""Turns instructions that are meant to run one after another into launches that overlap them.

The device has no interlocks. The assembler records which instruction last read and wrote each
row, of the scratchpad and of main memory, and gives each instruction the waits that it needs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ciphermill_overlay import isa
from ciphermill_overlay.isa import Opcode, Space, Unit
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.routine import Image, Launch

# A launch ends at these, which bounds what the driver has to hold in contiguous memory.
_MAX_INSTRUCTIONS = 1 << isa.COUNT_BITS - 1
_MAX_CONSTANT_BYTES = 6 << 20
# More than any instruction spends in starting and ending.
_OVERHEAD_CYCLES = 256


class Rows(NamedTuple):
    """Segments of rows in a space of main memory or, with no space, in the scratchpad."""

    space: Space | None
    first: int
    rows: int
    segments: int = 1
    stride: int = 0


class _History:
    """For each row, how many instructions each unit must finish to be done with it."""

    def __init__(self) -> None:
        # By (writes alone, all uses), then unit, then row.
        self._counts = np.zeros((2, len(Unit), 0), np.uint16)

    def at(self, place: Rows) -> NDArray[np.uint16]:
        end = place.first + (place.segments - 1) * place.stride + place.rows
        if end > (size := self._counts.shape[2]):
            self._counts = np.pad(self._counts, ((0, 0), (0, 0), (0, max(end - size, size))))
        kind, unit, row = self._counts.strides
        shape = (2, len(Unit), place.segments, place.rows)
        strides = (kind, unit, row * place.stride, row)
        return np.ndarray(shape, np.uint16, self._counts, row * place.first, strides)


class Assembler:
    """The scratchpad keeps its contents between launches, so a program may span many."""

    def __init__(self, profile: Profile) -> None:
        self._profile, self._latency = profile, profile.latency
        self._key_part: int | None
        self._launches: list[Launch] = []
        self._all_constants: list[list[bytes | bytearray]] = []
        self._begin()

    def constant(self, data: bytes | bytearray) -> int:
        """The row of CONSTANTS at which the next loads find these whole rows.

        A `bytearray` may be filled in until `finish`.
        """
        key = data if isinstance(data, bytes) else id(data)
        if key not in self._constant_rows:
            if self._constant_bytes + len(data) > _MAX_CONSTANT_BYTES:
                self._end()
            self._constant_rows[key] = self._constant_bytes // self._profile.row_bytes
            self._constants.append(data)
            self._constant_bytes += len(data)
        return self._constant_rows[key]

    def use_key(self, part: int) -> None:
        """Have KEY be this part of the key for the next loads."""
        if self._key_part not in (None, part):
            self._end()
        self._key_part = part

    def emit(
        self,
        opcode: Opcode,
        reads: Sequence[Rows],
        writes: Sequence[Rows],
        cycles: int,
        **fields: int,
    ) -> None:
        """Add an instruction that keeps its unit busy for at least `cycles`."""
        unit = isa.UNITS[opcode]
        waits = [0] * len(Unit)
        for kind, places in enumerate((reads, writes)):
            for place in places:
                counts = self._history[place.space].at(place)[kind].max(axis=(1, 2)).tolist()
                # Each unit keeps its own order, but the lanes' results take time to land.
                if kind or unit != Unit.VECTOR or self._has_landed(counts[unit]):
                    counts[unit] = 0
                waits = list(map(max, waits, counts))
        self._counts[unit] += 1
        for place in reads:
            self._history[place.space].at(place)[1, unit] = self._counts[unit]
        for place in writes:
            self._history[place.space].at(place)[:, unit] = self._counts[unit]
        if unit == Unit.VECTOR:
            self._steps.append(self._steps[-1] + cycles)
        self._serial_cycles += cycles + _OVERHEAD_CYCLES
        self._code.append(isa.encode(opcode, waits, isa.FORMATS[opcode].pack(**fields)))
        # Only here, so that the loads of a constant or a key stay in the launch that has it.
        if unit == Unit.VECTOR and len(self._code) >= _MAX_INSTRUCTIONS:
            self._end()

    def finish(self) -> tuple[Launch, ...]:
        self._end()
        for launch, constants in zip(self._launches, self._all_constants, strict=True):
            launch.image.data[launch.constants_offset :] = np.frombuffer(
                b"".join(constants), np.uint8
            )
        return tuple(self._launches)

    def _has_landed(self, count: int) -> bool:
        return self._steps[-1] - self._steps[count] >= self._latency

    def _begin(self) -> None:
        self._code: list[bytes] = []
        self._constants: list[bytes | bytearray] = []
        self._constant_rows: dict[bytes | int, int] = {}
        self._constant_bytes = self._serial_cycles = 0
        self._key_part = None
        self._counts = [0] * len(Unit)
        # The lanes' steps up to the end of each of their instructions.
        self._steps = [0]
        self._history = {space: _History() for space in (None, *Space)}

    def _end(self) -> None:
        if not self._code:
            return
        code = np.frombuffer(b"".join(self._code), np.uint8)
        length = -(-len(self._code) // isa.FETCH_GROUP) * isa.FETCH_GROUP
        row = self._profile.row_bytes
        offset = -(-length * isa.INSTRUCTION_BYTES // row) * row
        image = Image(np.pad(code, (0, offset + self._constant_bytes - len(code))))
        self._launches.append(Launch(image, length, offset, self._serial_cycles, self._key_part))
        self._all_constants.append(self._constants)
        self._begin()
