"""Polynomials over Z_q as arrays of shape (coefficients, limbs), lowest first on both axes.

A limb is a 64-bit word. There are as many as q − 1 needs, and every coefficient is below q.
"""

from collections.abc import Iterable

import numpy as np
from gmpy2 import mpz

from ciphermill_core.buffers import Words


def count(q: int) -> int:
    return ((q - 1).bit_length() + 63) // 64


def from_integers(values: Iterable[int | mpz], q: int) -> Words:
    """Reduce any integers modulo q."""
    size = 8 * count(q)
    data = b"".join([(value % q).to_bytes(size, "little") for value in values])
    return np.frombuffer(data, np.uint64).reshape(-1, count(q))


def to_integers(polynomial: Words) -> list[int]:
    data, size = polynomial.tobytes(), 8 * polynomial.shape[1]
    return [int.from_bytes(data[i : i + size], "little") for i in range(0, len(data), size)]


def resized(polynomial: Words, length: int) -> Words:
    """The first `length` coefficients, zeros included."""
    if len(polynomial) >= length:
        return polynomial[:length]
    padded = np.zeros((length, polynomial.shape[1]), np.uint64)
    padded[: len(polynomial)] = polynomial
    return padded


def trimmed(polynomial: Words) -> Words:
    """Without the zeros above the leading coefficient."""
    if not len(polynomial) or polynomial[-1].any():
        return polynomial
    return polynomial[: np.flatnonzero(polynomial.any(axis=1)).max(initial=-1) + 1]


def subtract(a: Words, b: Words, q: int) -> Words:
    """a − b modulo q, for arrays of one shape."""
    difference, borrow = _subtract_wrapping(a, b)
    # Adding q is subtracting its complement, modulo the limbs' range.
    size = 8 * a.shape[1]
    complement = np.frombuffer((-q % 256**size).to_bytes(size, "little"), np.uint64)
    return _subtract_wrapping(difference, borrow[:, None] * complement)[0]


def negate(a: Words, q: int) -> Words:
    return subtract(np.zeros_like(a), a, q)


def _subtract_wrapping(a: Words, b: Words) -> tuple[Words, Words]:
    difference = a - b
    borrow = a[:, 0] < b[:, 0]
    for limb in range(1, a.shape[1]):
        column = difference[:, limb]
        onward = (a[:, limb] < b[:, limb]) | (borrow & (column == 0))
        column -= borrow
        borrow = onward
    return difference, borrow.astype(np.uint64)
