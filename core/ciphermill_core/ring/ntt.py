"""SEAL's negacyclic transform in numpy, for formats and key generation.

Word i of the transform of a is a(ψ^(2·rev(i)+1)), for the smallest primitive 2n-th root ψ.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.buffers import Words
from ciphermill_core.ring import modular


def forward(polynomials: Words, primes: Sequence[int]) -> Words:
    """Transform an array of shape (…, primes, n)."""
    result = polynomials.copy()
    n = result.shape[-1]
    for index in np.ndindex(result.shape[:-1]):
        prime = primes[index[-1]]
        roots, q = _roots(n, prime, 1), modular.column([prime])
        for groups in _group_counts(n):
            x, y, twiddles = _butterflies(result[index], roots, groups)
            product = modular.multiply_residues(y, twiddles, prime)
            x[...], y[...] = modular.add(x, product, q), modular.subtract(x, product, q)
    return result


def inverse(transforms: Words, primes: Sequence[int]) -> Words:
    result = transforms.copy()
    n = result.shape[-1]
    for index in np.ndindex(result.shape[:-1]):
        prime = primes[index[-1]]
        roots, q = _roots(n, prime, -1), modular.column([prime])
        for groups in reversed(_group_counts(n)):
            x, y, twiddles = _butterflies(result[index], roots, groups)
            difference = modular.subtract(x, y, q)
            x[...], y[...] = modular.add(x, y, q), modular.multiply(difference, twiddles, q)
        result[index] = modular.multiply(result[index], modular.column([pow(n, -1, prime)]), q)
    return result


def automorphism(transforms: Words, element: int) -> Words:
    """x → x^element, which in NTT form only moves words within each row."""
    n = transforms.shape[-1]
    reversal = bit_reversal(n)
    moved: Words = transforms.take(reversal[(2 * reversal + 1) * element % (2 * n) // 2], axis=-1)
    return moved


@lru_cache(maxsize=1024)
def minimal_root(n: int, prime: int) -> int:
    """The smallest primitive 2n-th root of unity modulo the prime."""
    candidates = (pow(base, (prime - 1) // (2 * n), prime) for base in range(2, prime))
    root = next(r for r in candidates if pow(r, n, prime) == prime - 1)
    even_powers = powers(root * root % prime, n, prime)
    return int(modular.multiply_residues(even_powers, modular.column([root]), prime).min())


def powers(base: int, count: int, modulus: int) -> Words:
    """base^0 … base^(count − 1), for a count that is a power of two."""
    table = np.ones((1, 1), np.uint64)
    while table.size < count:
        step = modular.column([pow(base, table.size, modulus)])
        table = np.hstack([table, modular.multiply_residues(table, step, modulus)])
    return table.ravel()


@lru_cache(maxsize=8)
def bit_reversal(n: int) -> NDArray[np.intp]:
    """rev(0) … rev(n − 1). Callers share the array."""
    return np.arange(n).reshape([2] * (n.bit_length() - 1)).T.ravel()


@lru_cache(maxsize=128)
def _roots(n: int, prime: int, sign: int) -> Words:
    return powers(pow(minimal_root(n, prime), sign, prime), n, prime)[bit_reversal(n)]


def _group_counts(n: int) -> list[int]:
    return [1 << stage for stage in range(n.bit_length() - 1)]


def _butterflies(row: Words, roots: Words, groups: int) -> tuple[Words, Words, Words]:
    """Views of one stage's two operands and its twiddles, with the longer axis last."""
    pairs = row.reshape(groups, 2, -1)
    x, y, twiddles = pairs[:, 0], pairs[:, 1], roots[groups : 2 * groups, None]
    return (x.T, y.T, twiddles.T) if groups > x.shape[1] else (x, y, twiddles)
