"""SealPIR's query expansion (Angel, Chen, Laine and Setty, 2018): a coefficient as a ciphertext.

Round j maps x to x^(n/2^j + 1), which keeps the even multiples of 2^j among the powers and
negates the odd ones. A sum and a difference part the two, and double them.
"""

from typing import NamedTuple

import numpy as np

from ciphermill_core.buffers import Words
from ciphermill_core.rlwe import transforms
from ciphermill_core.rlwe.params import RlweParams


def elements(n: int, count: int) -> list[int]:
    """The Galois element of each round, for this many coefficients."""
    return [(n >> bit) + 1 for bit in range((count - 1).bit_length())]


class Monomial(NamedTuple):
    """The factor x^−shift / 2^halvings modulo q.

    Halving before the rounds leaves the noise as it was, where an inverse modulo t after them
    would multiply it by t.
    """

    shift: int = 0
    halvings: int = 0

    def words(self, level: int, params: RlweParams) -> Words:
        """In NTT form."""
        primes, words = params.primes[:level], np.zeros((level, params.n), np.uint64)
        sign = -1 if self.shift else 1
        words[:, -self.shift] = [sign * pow(2, -self.halvings, q) % q for q in primes]
        return transforms.forward(words, primes)
