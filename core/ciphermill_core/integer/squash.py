"""The public half of recrypt: z_i = c·y_i modulo 2, rounded to five bits."""

from collections.abc import Sequence

import numpy as np
from gmpy2 import mpz
from numpy.typing import NDArray

from ciphermill_core.backends.integer_engine import IntegerEngine, SeededIntegers
from ciphermill_core.bigint import limbs
from ciphermill_core.control import Control
from ciphermill_core.integer.adder import PRECISION
from ciphermill_core.integer.keys import CntKey

_HALF = np.uint64(1 << 62)
_DROPPED = np.uint64(64 - PRECISION)
_HALF_A_PLACE = np.uint64(1 << 63 - PRECISION)


class Squashed:
    """Ciphertexts made ready for their products with the y_i.

    Only the top of each product modulo 2 matters. With Y = 2^κ·y in L words of 32 bits, that is
    Σ Y_j·(c·2^(32j − κ) mod 2): one dot product, in words where 2^64 stands for 2. Cutting the
    second factors to a word leaves it short by under L·2^−31. Recrypt adds sixteen of these,
    which is under 0.0046 at large.
    """

    def __init__(self, key: CntKey, values: Sequence[mpz]) -> None:
        self._key = key
        self._words = -(-(key.params.kappa + 1) // 32)
        shift = 32 * (self._words - 1) - key.params.gamma
        self._weights = np.empty((len(values), self._words), np.uint64)
        for weights, value in zip(self._weights, values, strict=True):
            words = _as_words(value << shift, self._words + 1)
            weights[::-1] = np.ndarray(self._words, np.uint64, words, strides=(4,))

    def box(self, engine: IntegerEngine, box: int, control: Control) -> NDArray[np.uint8]:
        """16·z_i modulo 32, by ciphertext and by place in the box. Advances `control` by one each.

        The first box also takes the stored y, and the 1/2 that turns the final floor into a
        rounding. One of its members is always chosen, so each is counted once.
        """
        params = self._key.params
        first = params.elements + box * params.box_size
        # Stream bits past κ + 1 add whole multiples of 2, so they need no cutting.
        terms = SeededIntegers(self._key.seed, 32 * self._words, first, params.box_size)
        fractions = engine.seeded_dots(terms, self._weights, control).T
        if box == 0:
            words = _as_words(self._key.y_offset, self._words).astype(np.uint64)
            stored = np.einsum("cj,j->c", self._weights, words)
            fractions += (stored + _HALF)[:, np.newaxis]
        return ((fractions + _HALF_A_PLACE) >> _DROPPED).astype(np.uint8)


def _as_words(value: mpz, count: int) -> NDArray[np.uint32]:
    words = np.zeros(count, np.uint32)
    data = limbs.to_bytes(value)
    words.view(np.uint8)[: len(data)] = data
    return words
