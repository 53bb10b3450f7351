"""The instruction encoding: the one source for the HDL, the assembler, the model and the docs.

An instruction is 256 bits, lowest byte first: the opcode, one wait count for each unit, then the
fields of the opcode's format. `python -m ciphermill_overlay.generate` writes the HDL's copy.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

VERSION = 2
INSTRUCTION_BYTES = 32
OPCODE_BITS = 4
COUNT_BITS = 16
ROW_BITS = 14
# The fetcher reads this many instructions at once, so programs are padded to a multiple.
FETCH_GROUP = 4
# Every modulus is 1 modulo 2^STEP_BITS, so a step of Montgomery reduction takes one product.
STEP_BITS = 13
# SHIFT_ADD's multiplier has at most TAPS set bits, all below bit 2^POSITION_BITS.
TAPS = 15
POSITION_BITS = 12


class Unit(IntEnum):
    """Each runs its own instructions in order, at the same time as the others."""

    LOAD0 = 0
    LOAD1 = 1
    EXPAND = 2
    STORE = 3
    VECTOR = 4


class Opcode(IntEnum):
    NOP = 0
    LOAD0 = 1
    LOAD1 = 2
    EXPAND = 3
    STORE = 4
    NTT = 5
    DOT = 6
    PERMUTE = 7
    SHIFT_ADD = 8
    JOIN = 9
    WIDEN = 10


class Multiplier(IntEnum):
    """What the vector unit is built from. All but the first are published designs."""

    MONTGOMERY = 0  # any modulus, named by each instruction
    SOLINAS_64 = 1  # 2^64 − 2^32 + 1
    SOLINAS_32 = 2  # 2^32 − 2^20 + 1
    FERMAT_32 = 3  # 2^32 + 1
    FERMAT_64 = 4  # 2^64 + 1
    PROTH = 5  # 12289 or 40961
    SHIFT_64 = 6  # no lanes, but SHIFT_ADD in blocks of this many bits
    SHIFT_128 = 7
    SHIFT_256 = 8


class Space(IntEnum):
    """A buffer in main memory, named by its base register."""

    CONSTANTS = 0
    KEY = 1
    INPUT = 2
    WORK = 3
    OUTPUT = 4


PAYLOAD_SHIFT = OPCODE_BITS + COUNT_BITS * len(Unit)
PAYLOAD_BITS = 8 * INSTRUCTION_BYTES - PAYLOAD_SHIFT


@dataclass(frozen=True)
class Field:
    name: str
    bits: int
    meaning: str


class Format:
    """The fields of a payload, lowest bits first."""

    def __init__(self, name: str, meaning: str, fields: Sequence[Field]) -> None:
        self.name, self.meaning, self.fields = name, meaning, tuple(fields)
        self.bits = 0
        self._places: dict[str, tuple[int, int]] = {}
        for field in fields:
            self._places[field.name] = (self.bits, (1 << field.bits) - 1)
            self.bits += field.bits

    def pack(self, **values: int) -> int:
        """Fields that are left out are zero."""
        payload = 0
        for name, value in values.items():
            shift, mask = self._places[name]
            if not 0 <= value <= mask:
                raise ValueError(f"{self.name}.{name} is {value}, outside 0 to {mask}")
            payload |= value << shift
        return payload

    def unpack(self, payload: int) -> dict[str, int]:
        return {name: payload >> shift & mask for name, (shift, mask) in self._places.items()}


_WALK = (
    Field("row", ROW_BITS, "First scratchpad row"),
    Field("rows", ROW_BITS + 1, "Rows in each segment"),
    Field("segments", ROW_BITS + 1, "Number of segments"),
    Field("row_stride", ROW_BITS, "Rows from one segment's start to the next"),
)
_VECTOR = (
    Field("modulus_high", 64 - STEP_BITS, "(q − 1) / 2^13"),
    Field("dst", ROW_BITS, "First row written"),
    Field("src", ROW_BITS, "First row read"),
    Field("rows", ROW_BITS, "Rows written"),
    Field("factors", 18, "Word address of the factors, in the half that does not hold the source"),
)

TRANSFER = Format(
    "transfer",
    "Copy segments of rows between main memory and the scratchpad.",
    [
        *_WALK,
        Field("space", 3, "Base register"),
        Field("offset", 32, "Bytes from the base; a multiple of a row"),
        Field("stride", 32, "Bytes from one segment's start to the next"),
    ],
)
EXPAND = Format(
    "expand",
    "Fill segments of rows with AES-128-CTR key stream, a digit in each word, then zeros after "
    "STREAM_BITS bits.",
    [*_WALK, Field("term", 32, "Added to STREAM_TERM for the counter's high half")],
)
NTT = Format(
    "ntt",
    "Run butterfly stages on each transform. The first reads `src`; the rest work in `dst`.",
    [
        *_VECTOR,
        Field(
            "size",
            4,
            "log2 of the rows in one transform; `dst` and what is read of `src` are aligned",
        ),
        Field("first_stage", 5, "Stage s has 2^s groups, with twiddles from factor 2^s on"),
        Field("last_stage", 5, "Stages count up, or down if `inverse`"),
        Field("inverse", 1, "Undo the stages, doubling each time; reads the twiddles mirrored"),
        Field("in_rows", 1, "The transform goes on inside rows, down to pairs of words"),
        Field("spread", 1, "Take all but the first 2^−first_stage of each source as zeros"),
    ],
)
DOT = Format(
    "dot",
    "dst = addend + Σ source·factor / R mod q. With `modulus_high` zero, the rounded quotient.",
    [
        *_VECTOR,
        Field("terms", 8, "Products in each sum"),
        Field("src_stride", ROW_BITS - 1, "Rows from one term's source to the next, in its half"),
        Field("by_rows", 1, "Factors are rows, word by word, rather than one scalar a term"),
        Field("factor_stride", ROW_BITS - 1, "Rows from one term's factors to the next"),
        Field("period", 4, "Rows of factors repeat after 2^period"),
        Field("add", 1, "There is an addend"),
        Field("addend", ROW_BITS, "Its first row"),
        Field("carry", 1, "Instead, sum without reducing and carry from each digit to the next"),
    ],
)
PERMUTE = Format(
    "permute",
    "dst[j] = ±factors[k mod n], for k = start + j·step mod 2n, negated where k ≥ n. "
    "`src` holds R times the identity matrix, then its negative.",
    [
        *_VECTOR,
        Field("size", 5, "log2 n"),
        Field("start", 18, "k for the first word"),
        Field("step", 18, "What k gains from each word to the next"),
    ],
)
JOIN = Format(
    "join_words",
    "dst[j] = src[2j] + src[2j + 1]·factor / R mod q, word by word. `src` is an even row.",
    _VECTOR,
)
WIDEN = Format(
    "widen",
    "dst[2j] = src[j] and dst[2j + 1] = 0, word by word. `dst` is an even row, and there is no "
    "modulus or factor.",
    _VECTOR,
)
SHIFT_ADD = Format(
    "shift_add",
    "dst += src·2^p for each position p, as long integers. On the shift profiles only.",
    [
        Field("dst", ROW_BITS, "First row of the sum"),
        Field("rows", ROW_BITS, "Its rows; a carry out of the last is lost"),
        Field("src", ROW_BITS, "First row of the multiplicand, in the other half"),
        Field("src_rows", ROW_BITS, "Its rows, at least one; zeros follow"),
        Field("positions", ROW_BITS, "A row there of 15 16-bit words: 2^15 + p, or 0 for none"),
        Field("add", 1, "Otherwise the sum starts at zero"),
    ],
)

FORMATS = {
    Opcode.LOAD0: TRANSFER,
    Opcode.LOAD1: TRANSFER,
    Opcode.EXPAND: EXPAND,
    Opcode.STORE: TRANSFER,
    Opcode.NTT: NTT,
    Opcode.DOT: DOT,
    Opcode.PERMUTE: PERMUTE,
    Opcode.SHIFT_ADD: SHIFT_ADD,
    Opcode.JOIN: JOIN,
    Opcode.WIDEN: WIDEN,
}
UNITS = {opcode: Unit.__members__.get(opcode.name, Unit.VECTOR) for opcode in FORMATS}


def encode(opcode: Opcode, waits: Sequence[int], payload: int) -> bytes:
    """The instruction starts once each unit has finished `waits[unit]` since the launch."""
    word = opcode | payload << PAYLOAD_SHIFT
    for unit, count in enumerate(waits):
        word |= count << OPCODE_BITS + COUNT_BITS * unit
    return word.to_bytes(INSTRUCTION_BYTES, "little")


def decode(instruction: bytes) -> tuple[Opcode, dict[str, int]]:
    word = int.from_bytes(instruction, "little")
    opcode = Opcode(word % (1 << OPCODE_BITS))
    return opcode, FORMATS[opcode].unpack(word >> PAYLOAD_SHIFT) if opcode else {}


def decode_waits(instruction: bytes) -> list[int]:
    word = int.from_bytes(instruction, "little") >> OPCODE_BITS
    return [word >> COUNT_BITS * unit & (1 << COUNT_BITS) - 1 for unit in Unit]
