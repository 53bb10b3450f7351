"""The big-integer kernels. Integers are little-endian arrays in C order; the GIL is released."""

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.backends.integer_engine import SeededIntegers
from ciphermill_core.control import Control
from ciphermill_core.integer.limbs import Bytes

MAX_MULTIPLIER_BYTES: int
MAX_MODULUS_BITS: int

class Kernels:
    def __init__(self, threads: int, simd: str) -> None: ...
    def sums(
        self,
        terms: SeededIntegers,
        corrections: NDArray[np.uint8] | None,
        multipliers: NDArray[np.uint8],
        outs: list[NDArray[np.uint64]],
        control: Control,
    ) -> bool:
        """`corrected_sums` into `outs`, or False at once if a χ_i is too short for its δ_i."""

    def fold(
        self,
        terms: SeededIntegers,
        piece_words: int,
        powers: NDArray[np.uint8],
        out: NDArray[np.uint64],
        control: Control,
    ) -> None:
        """Write Σ_k powers[0, k]·(piece k of χ_i) to the i-th equal share of `out`."""

    def products(
        self,
        sums: list[tuple[Transform, list[tuple[Bytes, Bytes]], NDArray[np.uint64]]],
        control: Control,
    ) -> None:
        """For each (transform, pairs, out), write Σ a·b to `out`."""

    def dots(
        self,
        terms: SeededIntegers,
        weights: NDArray[np.uint64],
        out: NDArray[np.uint64],
        control: Control,
    ) -> None:
        """`seeded_dots` into `out`."""

class Transform:
    """A size and digit width that is exact for sums of up to `terms` products."""

    terms: int
    bits: int

    @staticmethod
    def whole(a_bytes: int, b_bytes: int, terms: int) -> Transform:
        """For whole products. It may take fewer terms at a time than were asked for."""

    @staticmethod
    def wrapping(a_bytes: int, b_bytes: int, least_bits: int) -> Transform:
        """For a signed number that is congruent to one product modulo 2^`bits` + 1."""

def residue(number: Bytes, modulus: int) -> int: ...
