"""Reduction modulo a cyclotomic polynomial Φ_m, by additions alone."""

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.backends.fv_engine import Words
from ciphermill_core.fv import modular


def binomial_factors(m: int) -> list[tuple[int, int]]:
    """Pairs (d, ±1) with Φ_m = Π (1 − x^d)^±1, for m > 1."""
    factors, rest, prime = [(m, 1)], m, 2
    while rest > 1:
        if rest % prime == 0:
            factors += [(d // prime, -sign) for d, sign in factors]
        while rest % prime == 0:
            rest //= prime
        prime += 1
    return factors


def reduce(product: Words, m: int, q: Words) -> Words:
    """Bring residues of shape (primes, 2n) to (primes, n), where Φ_m has degree n.

    Unless m = 2n, the primes are below 2^32, so that a running sum of n residues fits a word.
    """
    n = product.shape[-1] // 2
    low, high = product[:, :n], product[:, n:]
    if m == 2 * n:
        return modular.subtract(low, high, q)
    # Φ_m is its own reversal, so the reversed quotient is the reversed top half over Φ_m.
    quotient = _times_power(high[:, ::-1], m, -1, q)[:, ::-1]
    return modular.subtract(low, _times_power(quotient, m, 1, q), q)


def _times_power(series: Words, m: int, exponent: int, q: Words) -> Words:
    """series·Φ_m^exponent modulo x^n, for an exponent of ±1."""
    n, modulus = series.shape[-1], q.view(np.int64)
    factors = [(d, sign * exponent) for d, sign in binomial_factors(m) if d < n]
    values = series.astype(np.int64)
    # Each difference adds a bit and each running sum log2(n / d) bits, up to the 62 that fit.
    room = spare = 62 - int(q.max()).bit_length()
    for d, sign in factors:
        growth = 1 if sign > 0 else (n // d + 1).bit_length()
        if growth > room:
            values %= modulus
            room = spare
        room -= growth
        if sign > 0:
            values[:, d:] -= values[:, :-d].copy()
        else:
            values = _running_sums(values, d)
    return modular.from_signed(values, q)


def _running_sums(values: NDArray[np.int64], stride: int) -> NDArray[np.int64]:
    """values / (1 − x^stride), as a power series."""
    rows, n = values.shape
    padded = np.pad(values, ((0, 0), (0, -n % stride)))
    return padded.reshape(rows, -1, stride).cumsum(axis=1).reshape(rows, -1)[:, :n]
