"""The FV operations that need no ring product, so every backend shares them."""

from collections.abc import Sequence

import numpy as np

from ciphermill_core.buffers import Words
from ciphermill_core.fv import modular
from ciphermill_core.fv.params import FvParams


def add(a: Words, b: Words, params: FvParams) -> Words:
    """The sum of ciphertexts at one level. The one with fewer parts counts as padded with zeros."""
    if len(a) < len(b):
        a, b = b, a
    total = modular.add(a[: len(b)], b, _primes(a, params))
    return total if len(a) == len(b) else np.concatenate([total, a[len(b) :]])


def subtract(a: Words, b: Words, params: FvParams) -> Words:
    if len(a) != len(b):
        return add(a, negate(b, params), params)
    return modular.subtract(a, b, _primes(a, params))


def negate(a: Words, params: FvParams) -> Words:
    return modular.negate(a, _primes(a, params))


def scale_plain(plain: Words, level: int, params: FvParams) -> Words:
    """q·plain / t, rounded as SEAL rounds it: a one-part ciphertext to add to others."""
    primes, t = params.primes[:level], params.t
    q, moduli = params.modulus(level), modular.column(primes)
    # With r = q·plain mod t, centred, the rounded quotient is (q·plain − r) / t ≡ −r / t mod q.
    rest = modular.multiply(plain[None], modular.column([q % t]), modular.column([t]))
    inv_t = modular.column([pow(t, -1, prime) for prime in primes])
    signed = rest.view(np.int64)
    minus_rest = modular.from_signed(np.where(signed >= t // 2, t - signed, -signed), moduli)
    return modular.multiply(minus_rest, inv_t, moduli)[None]


def switch_down(ciphertext: Words, level: int, params: FvParams) -> Words:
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


def _primes(ciphertext: Words, params: FvParams) -> Words:
    return modular.column(params.key_primes[: ciphertext.shape[1]])
