"""Slots of one bit each modulo (Φ_m, 2), for m = 2^d − 1.

Φ_m splits into factors of degree d. With ζ the root of the smallest primitive polynomial of
degree d, slot k is the plaintext's value at ζ^j, for the k-th smallest j that is prime to m and
least among its doublings modulo m.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.buffers import Words
from ciphermill_core.ring import cyclotomic, modular


def count(m: int) -> int:
    return len(_exponents(m))


def encode(m: int, bits: Words) -> Words:
    """Invert the transform over all m-th roots, whose terms for one slot sum to a trace."""
    chosen = np.bitwise_xor.reduce(_traces(m)[bits == 1], axis=0)
    n = count(m) * m.bit_length()
    cyclic = np.zeros(2 * n, np.uint64)
    cyclic[:m] = np.unpackbits(chosen)[-np.arange(m) % m]
    plain: Words = cyclotomic.reduce(cyclic[None], m, modular.column([2]))[0]
    return plain


def decode(m: int, plain: Words) -> Words:
    """Each slot's value v is 0 or 1, so it equals Tr(v·ζ^s) for any s where Tr(ζ^s) = 1."""
    packed = np.packbits(plain.astype(np.uint8))
    folded = np.bitwise_xor.reduce(_readers(m) & packed, axis=1)
    bits: Words = np.unpackbits(folded[:, None], axis=1).sum(axis=1, dtype=np.uint64) & np.uint64(1)
    return bits


@cache
def _exponents(m: int) -> list[int]:
    doublings = range(1, m.bit_length())
    units = (j for j in range(1, m) if math.gcd(j, m) == 1)
    return [j for j in units if all(j < (j << shift) % m for shift in doublings)]


@cache
def _traces(m: int) -> NDArray[np.uint8]:
    """Row k packs Tr(ζ^(i·j)) for slot k's j and every i below m."""
    return _table(m, m, 0)


@cache
def _readers(m: int) -> NDArray[np.uint8]:
    """Row k packs Tr(ζ^(i·j + s)) for slot k's j and every i below the degree."""
    return _table(m, count(m) * m.bit_length(), int(_trace_sequence(m).argmax()))


def _table(m: int, length: int, shift: int) -> NDArray[np.uint8]:
    sequence, i = np.roll(_trace_sequence(m), -shift), np.arange(length, dtype=np.uint32)
    return np.stack([np.packbits(sequence[i * np.uint32(j) % np.uint32(m)]) for j in _exponents(m)])


@cache
def _trace_sequence(m: int) -> NDArray[np.uint8]:
    """Tr(ζ^i), the sum of the d conjugates ζ^(i·2^k), for every i below m."""
    cycles = (_powers_of_x(polynomial, m) for polynomial in range(m + 2, 2 * m + 2, 2))
    powers = np.array(next(cycle for cycle in cycles if len(cycle) == m))
    conjugates = [powers[(np.arange(m) << k) % m] for k in range(m.bit_length())]
    traces: NDArray[np.uint8] = np.bitwise_xor.reduce(conjugates).astype(np.uint8)
    return traces


def _powers_of_x(polynomial: int, m: int) -> list[int]:
    """One period of the powers of x modulo a binary polynomial of degree d."""
    powers, value = [1], 2
    while value != 1:
        powers.append(value)
        value = value << 1 ^ (polynomial if value << 1 > m else 0)
    return powers
