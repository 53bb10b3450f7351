"""The register map: the one source for the HDL, the driver and the docs."""

from dataclasses import dataclass

from ciphermill_overlay.isa import Field, Format, Space

MAGIC = 0xC1F3
WINDOW_BYTES = 0x1000


@dataclass(frozen=True)
class Register:
    """One or more 32-bit words, lowest first."""

    name: str
    offset: int
    access: str
    meaning: str
    words: int = 1
    layout: Format | None = None

    def pack(self, **values: int) -> int:
        assert self.layout is not None
        return self.layout.pack(**values)

    def unpack(self, word: int) -> dict[str, int]:
        assert self.layout is not None
        return self.layout.unpack(word)


def _fields(name: str, offset: int, access: str, meaning: str, *fields: Field) -> Register:
    return Register(name, offset, access, meaning, layout=Format(name.lower(), meaning, fields))


IDENTITY = _fields(
    "IDENTITY",
    0x00,
    "read",
    "What this is",
    Field("version", 16, "of the instruction set"),
    Field("magic", 16, f"{MAGIC:#x}"),
)
SHAPE = _fields(
    "SHAPE",
    0x04,
    "read",
    "The profile; each field is a logarithm to base 2",
    Field("word_bits", 4, "bits in a word"),
    Field("lanes", 4, "words in a row"),
    Field("rows", 4, "rows in the scratchpad"),
    Field("port_bits", 4, "width of the memory ports"),
    Field("max_burst", 4, "beats in a burst"),
)
BUILD = _fields(
    "BUILD",
    0x08,
    "read",
    "The rest of the profile",
    Field("clock_mhz", 12, "the clock that it was built for"),
    Field("dropped_bits", 8, "the top bits of a word that the chip does not hold"),
    Field("address_bits", 8, "of the memory ports"),
    Field("multiplier", 4, "0 for any modulus, or one of the published designs"),
)
CONTROL = _fields(
    "CONTROL",
    0x0C,
    "write",
    "Commands",
    Field("start", 1, "launch, unless busy"),
    Field("stop", 1, "start no more instructions"),
    Field("acknowledge", 1, "clear `done`"),
)
STATUS = _fields(
    "STATUS",
    0x10,
    "read",
    "The state of the last launch",
    Field("busy", 1, "running"),
    Field("done", 1, "ended; drives the interrupt"),
    Field("stopped", 1, "ended early"),
    Field("bus_error", 1, "memory answered with an error"),
    Field("bad_opcode", 1, "an instruction was unknown"),
)
CYCLES = Register("CYCLES", 0x14, "read", "Cycles since the launch, until its end")
WAIT_CYCLES = Register("WAIT_CYCLES", 0x18, "read", "Those in which the lanes were given no work")
RETIRED = Register("RETIRED", 0x1C, "read", "Instructions finished since the launch")
PROGRAM = Register("PROGRAM", 0x20, "write", "Address of the program, a multiple of 128", 2)
LENGTH = Register("LENGTH", 0x28, "write", "Instructions in the program, a multiple of 4")
STREAM_TERM = Register("STREAM_TERM", 0x30, "write", "High half of EXPAND's counter", 2)
STREAM_BLOCK = Register("STREAM_BLOCK", 0x38, "write", "Low half of EXPAND's first counter")
STREAM_BITS = Register("STREAM_BITS", 0x3C, "write", "Bits of key stream in each EXPAND")
BASES = Register(
    "BASES",
    0x40,
    "write",
    "Addresses of " + ", ".join(Space.__members__) + ", two words each, multiples of a row",
    2 * len(Space),
)
ROUND_KEYS = Register("ROUND_KEYS", 0x100, "write", "The AES key schedule's 176 bytes", 44)

REGISTERS = (
    *(IDENTITY, SHAPE, BUILD, CONTROL, STATUS, CYCLES, WAIT_CYCLES, RETIRED, PROGRAM, LENGTH),
    *(STREAM_TERM, STREAM_BLOCK, STREAM_BITS, BASES, ROUND_KEYS),
)
