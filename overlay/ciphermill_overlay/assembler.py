"""Turns instructions that are meant to run one after another into launches that overlap them.

The device has no interlocks. The assembler notes which rows each instruction reads and writes, in
the scratchpad and in main memory. At the end of a launch it works out the waits that each needs,
and encodes them all. That is done on arrays, since a routine may have 200,000 instructions.
"""

import struct
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ciphermill_overlay import hazards, isa
from ciphermill_overlay.code_fields import OPCODE, PAYLOADS, WAITS
from ciphermill_overlay.hazards import Accesses, Hazards, Integers
from ciphermill_overlay.isa import Opcode, Space, Unit
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.routine import Image, Launch

# A launch ends at these, which bounds what the driver has to hold in contiguous memory.
_MAX_INSTRUCTIONS = 1 << isa.COUNT_BITS - 1
_MAX_CONSTANT_BYTES = 6 << 20
# More than any instruction spends in starting and ending.
_OVERHEAD_CYCLES = 256
# The unit of each opcode, and where each space starts in one numbering of all rows.
_UNITS = np.array([isa.UNITS.get(opcode, 0) for opcode in sorted(Opcode)], np.int64)
_FIRST_ROWS: dict[int | None, int] = {space: i << 32 for i, space in enumerate([None, *Space])}


class Rows(NamedTuple):
    """Segments of rows in a space of main memory or, with no space, in the scratchpad."""

    space: Space | None
    first: int
    rows: int
    segments: int = 1
    stride: int = 0


class Assembler:
    """The scratchpad keeps its contents between launches, so a program may span many."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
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
        numbers, values = self._alike[(opcode, *fields)]
        numbers.append(self._length)
        values += fields.values()
        self._summaries += (opcode, cycles, len(reads), len(writes))
        places = self._places
        for place in reads:
            places += place
        for place in writes:
            places += place
        self._length += 1
        # Only here, so that the loads of a constant or a key stay in the launch that has it.
        if self._length >= _MAX_INSTRUCTIONS and isa.UNITS[opcode] == Unit.VECTOR:
            self._end()

    def finish(self) -> tuple[Launch, ...]:
        self._end()
        for launch, constants in zip(self._launches, self._all_constants, strict=True):
            launch.image.data[launch.constants_offset :] = np.frombuffer(
                b"".join(constants), np.uint8
            )
        return tuple(self._launches)

    def _begin(self) -> None:
        self._length = self._constant_bytes = 0
        # For an opcode and the names of its fields: which instructions have those, and the values.
        self._alike: defaultdict[tuple[Any, ...], tuple[list[int], list[int]]]
        self._alike = defaultdict(lambda: ([], []))
        # End to end: each instruction's opcode, cycles, reads and writes; and the `Rows` of those.
        self._summaries: list[int] = []
        self._places: list[int | None] = []
        self._constants: list[bytes | bytearray] = []
        self._constant_rows: dict[bytes | int, int] = {}
        self._key_part = None

    def _end(self) -> None:
        if not self._length:
            return
        length = -(-self._length // isa.FETCH_GROUP) * isa.FETCH_GROUP
        row = self._profile.row_bytes
        offset = -(-length * isa.INSTRUCTION_BYTES // row) * row
        image = Image(np.zeros(offset + self._constant_bytes, np.uint8))
        code = image.data[: self._length * isa.INSTRUCTION_BYTES]
        opcodes, cycles, reads, writes = _table(self._summaries, 4).T
        self._encode_fields(code.reshape(-1, isa.INSTRUCTION_BYTES))
        OPCODE.add(code, opcodes)
        waits = self._waits(_UNITS[opcodes], cycles, hazards.find(self._accesses(reads, writes)))
        for field, counts in zip(WAITS, waits.T, strict=True):
            field.add(code, counts)
        serial_cycles = int(cycles.sum()) + _OVERHEAD_CYCLES * self._length
        self._launches.append(Launch(image, length, offset, serial_cycles, self._key_part))
        self._all_constants.append(self._constants)
        self._begin()

    def _encode_fields(self, instructions: NDArray[np.uint8]) -> None:
        for (opcode, *names), (numbers, values) in self._alike.items():
            code = np.zeros(len(numbers) * isa.INSTRUCTION_BYTES, np.uint8)
            for name, column in zip(names, _table(values, len(names)).T, strict=True):
                field = PAYLOADS[opcode][name]
                if (wrong := column[(column < 0) | (column > field.largest)]).size:
                    raise ValueError(
                        f"{opcode.name}.{name} is {wrong[0]}, outside 0 to {field.largest}"
                    )
                field.add(code, column)
            instructions[numbers] = code.reshape(len(numbers), -1)

    def _accesses(self, reads: Integers, writes: Integers) -> Accesses:
        width = len(Rows._fields)
        self._places[::width] = map(_FIRST_ROWS.__getitem__, self._places[::width])
        origin, first, rows, segments, stride = _table(self._places, width).T
        # An instruction's reads are group 2i, and its writes group 2i + 1.
        sizes = np.column_stack([reads, writes]).ravel().astype(np.intp, copy=False)
        groups = np.arange(2 * self._length).repeat(sizes)
        return Accesses(groups // 2, groups % 2 == 1, origin + first, rows, segments, stride)

    def _waits(self, units: Integers, cycles: Integers, found: Hazards) -> Integers:
        """For each instruction and each unit, how many instructions the unit must have finished."""
        earlier, later, reads = found
        of_unit = units[:, None] == np.arange(len(Unit))
        counts = of_unit.cumsum(axis=0)[of_unit]
        awaited = units[earlier]
        needed = awaited != units[later]
        # Each unit keeps its own order, but the lanes' results take time to land.
        ends = np.cumsum(cycles * (units == Unit.VECTOR))
        on_the_way = (ends - cycles)[later] - ends[earlier] < self._profile.latency
        needed |= reads & (awaited == Unit.VECTOR) & on_the_way
        kept = np.flatnonzero(needed)
        waits = np.zeros(of_unit.size, np.int64)
        np.maximum.at(waits, later[kept] * len(Unit) + awaited[kept], counts[earlier[kept]])
        return waits.reshape(of_unit.shape)


def _table(values: Sequence[Any], columns: int) -> Integers:
    """`struct` converts a list twice as quickly as numpy does."""
    return np.frombuffer(struct.pack(f"{len(values)}q", *values), np.int64).reshape(-1, columns)
