"""Named sets of the overlay's build parameters."""

from dataclasses import dataclass, field

import numpy as np

from ciphermill_overlay.isa import STEP_BITS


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

    @property
    def parameters(self) -> dict[str, int]:
        """By their names in the HDL."""
        return {
            "WordBits": self.word_bits,
            "Lanes": self.lanes,
            "Rows": self.rows,
            "PortBits": self.port_bits,
            "MaxBurst": self.max_burst,
            "AddressBits": self.address_bits,
            "ClockMhz": self.clock_mhz,
        }

    @property
    def word(self) -> np.dtype[np.uint32] | np.dtype[np.uint64]:
        return np.dtype(np.uint32) if self.word_bits == 32 else np.dtype(np.uint64)

    @property
    def row_bytes(self) -> int:
        return self.lanes * self.word_bits // 8

    @property
    def prime_bits(self) -> int:
        """The widest prime. The lanes take a whole word, but the host's tables stop at 61 bits."""
        return min(self.word_bits, 61)

    @property
    def reduction_steps(self) -> int:
        """Enough that R leaves room for a sum of 128 products of words."""
        return -(-(self.word_bits + 7) // STEP_BITS)

    @property
    def radix(self) -> int:
        """Montgomery's R."""
        return 1 << STEP_BITS * self.reduction_steps

    @property
    def latency(self) -> int:
        """Cycles from a read of the scratchpad until its result can be read back."""
        return 13 + 2 * self.reduction_steps

    def describe(self) -> str:
        return f"profile {self.name}: {self.lanes} lanes of {self.word_bits} bits"


PROFILES = {
    profile.name: profile
    for profile in (
        Profile("narrow16", 32, 16, 8192, 64, 16, 32, 150),
        Profile("narrow32", 32, 32, 4096, 128, 64, 40, 200),
        Profile("wide16", 64, 16, 8192, 128, 64, 40, 200),
    )
}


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


BOARDS = {
    "pynq-z2": Board("xc7z020clg400-1", ("narrow16",), 48, 1.68, 128),
    "kv260": Board("xck26-sfvc784-2LV-c", ("wide16", "narrow32"), 64, 9.6, 512),
    "zcu104": Board("xczu7ev-ffvc1156-2-e", ("wide16", "narrow32"), 64, 8.5, 512),
}


def board_for(profile: Profile) -> Board:
    """The first board whose ports are this profile's."""
    return BOARDS["pynq-z2" if profile.port_bits == 64 else "kv260"]
