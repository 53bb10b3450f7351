"""The operations that need no ring product, on arrays of shape (parts, level, n)."""

from collections.abc import Sequence

import numpy as np

from ciphermill_core.buffers import Words
from ciphermill_core.ring import modular
from ciphermill_core.ring.params import RingParams


def add(a: Words, b: Words, params: RingParams) -> Words:
    """The sum of ciphertexts at one level. The one with fewer parts counts as padded with zeros."""
    if len(a) < len(b):
        a, b = b, a
    total = modular.add(a[: len(b)], b, _primes(a, params))
    return total if len(a) == len(b) else np.concatenate([total, a[len(b) :]])


def subtract(a: Words, b: Words, params: RingParams) -> Words:
    if len(a) != len(b):
        return add(a, negate(b, params), params)
    return modular.subtract(a, b, _primes(a, params))


def negate(a: Words, params: RingParams) -> Words:
    return modular.negate(a, _primes(a, params))


def switch_down(ciphertext: Words, level: int, params: RingParams) -> Words:
    """Divide by one prime after another, rounding to nearest, until `level` are left."""
    while (count := ciphertext.shape[1]) > level:
        *primes, last = params.key_primes[:count]
        q = modular.column(primes)
        rest = modular.from_signed(modular.centre(ciphertext[:, -1:], last), q)
        inv_last = modular.column([pow(last, -1, prime) for prime in primes])
        ciphertext = modular.multiply(modular.subtract(ciphertext[:, :-1], rest, q), inv_last, q)
    return ciphertext


def automorphism(polynomials: Words, element: int, primes: Sequence[int]) -> Words:
    """x → x^element modulo x^n + 1, on an array of shape (…, primes, n) in coefficient form."""
    count, n = polynomials.shape[-2:]
    sources = np.arange(n) * pow(element, -1, 2 * n) % (2 * n)
    moved = polynomials.take(sources % n, axis=-1)
    return np.where(sources < n, moved, modular.negate(moved, modular.column(primes[:count])))


def _primes(ciphertext: Words, params: RingParams) -> Words:
    return modular.column(params.key_primes[: ciphertext.shape[1]])
