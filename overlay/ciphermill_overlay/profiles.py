"""Named sets of the overlay's build parameters."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ciphermill_overlay.isa import STEP_BITS, Multiplier

_FIXED_MODULI = {
    Multiplier.SOLINAS_64: (2**64 - 2**32 + 1,),
    Multiplier.SOLINAS_32: (2**32 - 2**20 + 1,),
    Multiplier.FERMAT_32: (2**32 + 1,),
    Multiplier.FERMAT_64: (2**64 + 1,),
    Multiplier.PROTH: (12289, 40961),
}
_SHIFTER_LATENCY = 17


class Clock(NamedTuple):
    mhz: float
    source: str


@dataclass(frozen=True)
class Profile:
    """The parameters of `mill_top`. Two profiles that build the same hardware are equal."""

    name: str = field(compare=False)
    word_bits: int
    lanes: int
    rows: int
    port_bits: int
    max_burst: int
    address_bits: int
    clock_mhz: int
    multiplier: Multiplier = Multiplier.MONTGOMERY
    # The top bits of each word in main memory, which loads ignore and stores clear.
    dropped_bits: int = 0

    @property
    def parameters(self) -> dict[str, int]:
        """By their names in the HDL."""
        return {
            "Multiplier": int(self.multiplier),
            "WordBits": self.word_bits,
            "DroppedBits": self.dropped_bits,
            "Lanes": self.lanes,
            "Rows": self.rows,
            "PortBits": self.port_bits,
            "MaxBurst": self.max_burst,
            "AddressBits": self.address_bits,
            "ClockMhz": self.clock_mhz,
        }

    @property
    def word(self) -> np.dtype[np.unsignedinteger[Any]]:
        """A word of 128 bits is two of these."""
        return np.dtype(f"u{min(self.word_bits, 64) // 8}")

    @property
    def row_bytes(self) -> int:
        return self.lanes * self.word_bits // 8

    @property
    def kept_bits(self) -> int:
        """Of a word in the scratchpad."""
        return self.word_bits - self.dropped_bits

    @property
    def digit_bits(self) -> int:
        """Those of a long integer that a word holds: the largest power of two that fits."""
        return 1 << self.kept_bits.bit_length() - 1

    @property
    def digit(self) -> np.dtype[np.unsignedinteger[Any]]:
        return np.dtype(f"u{self.digit_bits // 8}")

    @property
    def row_bits(self) -> int:
        """Those of a long integer that a row holds."""
        return self.lanes * self.digit_bits

    @property
    def prime_bits(self) -> int:
        """The widest prime. The lanes take a whole word, but the host's tables stop at 61 bits."""
        return min(self.kept_bits, 61)

    @property
    def serves_jobs(self) -> bool:
        """Whether the backends can run on it. The published designs run only their own products."""
        return self.multiplier is Multiplier.MONTGOMERY

    @property
    def moduli(self) -> tuple[int, ...]:
        """Those that the lanes are built for, if they are fixed."""
        return _FIXED_MODULI.get(self.multiplier, ())

    @property
    def block_bits(self) -> int:
        """Of the shift-accumulate unit, or zero."""
        step = self.multiplier - Multiplier.SHIFT_64
        return 64 << step if step >= 0 else 0

    @property
    def value_bits(self) -> int:
        """The bits of a word that the lanes use."""
        return max(self.moduli).bit_length() if self.moduli else self.kept_bits

    @property
    def step_bits(self) -> int:
        """Every modulus is 1 modulo 2^step_bits."""
        return min((((q - 1) & (1 - q)).bit_length() - 1 for q in self.moduli), default=STEP_BITS)

    @property
    def reduction_steps(self) -> int:
        """Enough that R leaves room for a sum of 128 products of words."""
        return -(-(self.value_bits + 7) // self.step_bits)

    @property
    def reduction_cycles(self) -> int:
        """Two a step, and one more where a step's product takes exactly two DSPs."""
        return 2 * self.reduction_steps + (
            self.serves_jobs and 24 < self.kept_bits - STEP_BITS <= 48
        )

    @property
    def product_cycles(self) -> int:
        """One in the DSPs, one to join a limb's tiles, and a tree over limbs of up to 17 bits."""
        return 2 + ((self.value_bits - 1) // 17).bit_length()

    @property
    def radix(self) -> int:
        """Montgomery's R."""
        return 1 << self.step_bits * self.reduction_steps

    @property
    def latency(self) -> int:
        """Cycles from a read of the scratchpad until its result can be read back."""
        if self.block_bits:
            return _SHIFTER_LATENCY
        return 11 + self.product_cycles + self.reduction_cycles

    @property
    def cipher_cycles(self) -> int:
        """For each block of AES. Rows of 256 bits get only two of its ten rounds in hardware."""
        return 1 if self.row_bits > 256 else 5

    @property
    def projected_clock(self) -> "Clock":
        """The clock that times are projected at: a routed bitstream's, or else the target."""
        return ROUTED.get(self, Clock(self.clock_mhz, "a target that no router has confirmed"))

    def describe(self) -> str:
        return f"profile {self.name}: {self.lanes} lanes of {self.kept_bits} bits"


PROFILES = {
    profile.name: profile
    for profile in (
        Profile("narrow16", 32, 16, 8192, 64, 16, 32, 150),
        Profile("narrow8", 32, 8, 8192, 64, 16, 32, 100),
        Profile("wide8", 64, 8, 8192, 64, 16, 32, 150, dropped_bits=15),
        Profile("narrow32", 32, 32, 4096, 128, 64, 40, 200),
        Profile("wide16", 64, 16, 8192, 128, 64, 40, 200),
    )
}
# The clocks of the bitstreams that the open flow builds, margin included. A build must reach these.
ROUTED = {
    PROFILES[name]: Clock(mhz, "timed by nextpnr 0.11.1 after routing")
    for name, mhz in (("wide8", 100), ("narrow16", 83.333))
}
# The published multipliers, which docs/designs.md describes.
DESIGNS = {
    profile.name: profile
    for profile in (
        Profile("solinas64", 64, 8, 2048, 64, 16, 32, 140, Multiplier.SOLINAS_64),
        Profile("solinas32", 32, 8, 2048, 64, 16, 32, 150, Multiplier.SOLINAS_32),
        Profile("fermat32", 64, 8, 2048, 64, 16, 32, 150, Multiplier.FERMAT_32),
        Profile("fermat64", 128, 8, 2048, 128, 64, 40, 200, Multiplier.FERMAT_64),
        Profile("proth", 16, 16, 2048, 64, 16, 32, 150, Multiplier.PROTH),
        Profile("shift64", 32, 8, 2048, 64, 16, 32, 150, Multiplier.SHIFT_64),
        Profile("shift128", 32, 8, 2048, 64, 16, 32, 150, Multiplier.SHIFT_128),
        Profile("shift256", 32, 8, 2048, 128, 64, 40, 200, Multiplier.SHIFT_256),
    )
}


@dataclass(frozen=True)
class Resources:
    lut: int  # those used as memory too
    ff: int
    dsp: int
    bram: int  # of 36 kbit
    uram: int


@dataclass(frozen=True)
class Board:
    """A board, and the memory that the simulator gives it."""

    part: str
    profiles: tuple[str, ...]
    # Cycles from an address to its first beat, and from a burst's last beat to its response.
    latency: int
    # What the DRAM sustains over all ports together: 80% of its peak on Z2, 50% on the others.
    gigabytes_per_second: float
    contiguous_megabytes: int
    resources: Resources

    @property
    def family(self) -> str:
        """By Yosys's name for it."""
        return "xc7" if self.part.startswith("xc7") else "xcup"


_ULTRASCALE = ("wide16", "narrow32")
BOARDS = {
    "pynq-z2": Board(
        "xc7z020clg400-1",
        ("wide8", "narrow16", "narrow8"),
        48,
        1.68,
        128,
        Resources(53_200, 106_400, 220, 140, 0),
    ),
    "kv260": Board(
        "xck26-sfvc784-2LV-c", _ULTRASCALE, 64, 9.6, 512, Resources(117_120, 234_240, 1248, 144, 64)
    ),
    "zcu104": Board(
        "xczu7ev-ffvc1156-2-e",
        _ULTRASCALE,
        64,
        8.5,
        512,
        Resources(230_400, 460_800, 1728, 312, 96),
    ),
}


def board_for(profile: Profile) -> Board:
    """The first board whose ports are this profile's."""
    return BOARDS["pynq-z2" if profile.port_bits == 64 else "kv260"]
