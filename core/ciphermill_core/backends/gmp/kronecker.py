"""Kronecker substitution: a polynomial as one integer, its value at x = 2^width.

Widths are in bits and multiples of 8. Coefficients may be negative, and those of any result must
lie strictly within ±2^(width − 1).
"""

from typing import cast

import gmpy2
import numpy as np
from gmpy2 import mpz

from ciphermill_core.buffers import Words
from ciphermill_core.ring import limbs


def width_for(bound: int) -> int:
    """A width that holds coefficients up to ±bound."""
    return (bound.bit_length() + 8) // 8 * 8


def pack(coefficients: list[mpz], width: int) -> mpz:
    """Pack non-negative coefficients."""
    return gmpy2.pack(cast("list[int]", coefficients), width)


def pack_words(words: Words, width: int) -> mpz:
    """Pack coefficients given as an array of shape (n,) or (n, limbs)."""
    digits = np.ascontiguousarray(words).view(np.uint8).reshape(len(words), -1)[:, : width // 8]
    slots = np.zeros((len(words), width // 8), np.uint8)
    slots[:, : digits.shape[1]] = digits
    return mpz.from_bytes(slots.tobytes(), "little")


def repeat(value: int, count: int, width: int) -> mpz:
    """The polynomial with `count` coefficients, all this non-negative value."""
    return mpz.from_bytes(value.to_bytes(width // 8, "little") * count, "little")


def unpack(packed: mpz, count: int, width: int) -> list[mpz]:
    """`count` non-negative coefficients."""
    coefficients = cast("list[mpz]", gmpy2.unpack(packed, width))
    return coefficients + [mpz(0)] * (count - len(coefficients))


def unpack_offset(packed: mpz, count: int, width: int, offset: int) -> list[mpz]:
    """The coefficients modulo x^count + 1, each plus an offset that makes it non-negative."""
    high, low = gmpy2.f_divmod_2exp(packed, count * width)
    folded = low - high + repeat(offset, count, width)
    return unpack(folded % (gmpy2.bit_set(mpz(1), count * width)), count, width)


def ring_product(a: Words, b: Words, size: int, q: int) -> Words:
    bound = min(len(a), len(b)) * q * q
    width = width_for(bound)
    product = pack_words(a, width) * pack_words(b, width)
    # The offset is a multiple of q, so it vanishes in the reduction.
    return limbs.from_integers(unpack_offset(product, size, width, bound), q)
