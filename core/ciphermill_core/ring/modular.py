"""Exact arithmetic on arrays of residues, for moduli below 2^62.

Arrays have their primes on the second axis from the end. Operands and results are fully reduced.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.buffers import Words

_HALF = 31


def column(values: Sequence[int]) -> Words:
    """One value for each prime, shaped to broadcast along the coefficients."""
    return np.array(values, np.uint64).reshape(-1, 1)


def add(a: Words, b: Words, q: Words) -> Words:
    total = a + b
    # Where total < q the difference wraps to a huge word, so the minimum is the residue.
    return np.minimum(total, total - q, out=total)


def subtract(a: Words, b: Words, q: Words) -> Words:
    difference = a - b
    return np.minimum(difference, difference + q, out=difference)


def negate(a: Words, q: Words) -> Words:
    return subtract(np.zeros(1, np.uint64), a, q)


def multiply(a: Words, b: Words, q: Words) -> Words:
    """a·b mod q, for a < q and any b < 2^62.

    b is taken in halves, so each quotient is below 2^32 and a double finds it to within one.
    Each remainder is then in (−q, q), and wrapping 64-bit arithmetic gives it exactly.
    """
    x, y, modulus = a.view(np.int64), b.view(np.int64), q.view(np.int64)
    high, low = y >> _HALF, y & ((1 << _HALF) - 1)
    ratio = x / modulus
    rest = x * high - np.rint(ratio * high).astype(np.int64) * modulus
    quotient = np.rint(rest * (2.0**_HALF / modulus) + ratio * low).astype(np.int64)
    rest = (rest << _HALF) + x * low - quotient * modulus
    rest += modulus & (rest >> 63)
    product: Words = rest.view(np.uint64)
    return product


def multiply_residues(a: Words, b: Words, modulus: int) -> Words:
    """a·b mod one modulus, with both below it. Up to 2^32 the product fits a word."""
    if modulus >> 32:
        return multiply(a, b, column([modulus]))
    product, q = a * b, np.uint64(modulus)
    product -= product // q * q
    return product


def multiply_signed(values: NDArray[np.int64], bound: int, factor: int, prime: int) -> Words:
    """values·factor mod prime, for one polynomial within `bound` of zero and a factor below prime.

    Below 2^48 one double finds each quotient to within one, which is five times as quick.
    """
    if bound >> 48:
        q = column([prime])
        return multiply(from_signed(values, q), column([factor]), q).ravel()
    rest = values * factor - np.rint(values * (factor / prime)).astype(np.int64) * prime
    rest += prime & (rest >> 63)
    product: Words = rest.view(np.uint64)
    return product


def from_signed(values: NDArray[np.int64], q: Words) -> Words:
    """The residues of one polynomial with signed coefficients."""
    # numpy has a vector loop for division by one number, and none for remainders.
    modulus = q.view(np.int64)
    multiples = values // modulus
    multiples *= modulus
    residues: Words = np.subtract(values, multiples, out=multiples).view(np.uint64)
    return residues


def centre(values: Words, modulus: int) -> NDArray[np.int64]:
    """The representatives in [−modulus/2, modulus/2)."""
    signed = values.view(np.int64)
    return np.where(signed >= (modulus + 1) // 2, signed - modulus, signed)
