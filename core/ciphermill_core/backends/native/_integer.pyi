"""The big-integer kernels. Integers are little-endian arrays in C order; the GIL is released."""

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.backends.integer_engine import SeededIntegers
from ciphermill_core.control import Control

MAX_MULTIPLIER_BYTES: int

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
        products: list[tuple[NDArray[np.uint8], NDArray[np.uint8], int | None, NDArray[np.uint64]]],
        control: Control,
    ) -> None:
        """For each (a, b, least_bits, out), write a·b to `out`.

        With `least_bits`, write a signed number congruent to it modulo 2^`wrap_bits` + 1.
        """

def wrap_bits(a_bytes: int, b_bytes: int, least_bits: int) -> int: ...
