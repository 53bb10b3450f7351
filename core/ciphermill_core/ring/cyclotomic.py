"""Reduction modulo a cyclotomic polynomial Φ_m, by additions alone."""

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.buffers import Words
from ciphermill_core.ring import modular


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

    Unless m = 2n, the primes are below 2^32.
    """
    n = product.shape[-1] // 2
    low, high = product[:, :n], product[:, n:]
    if m == 2 * n:
        return modular.subtract(low, high, q)
    # Φ_m is its own reversal, so the reversed quotient is the reversed top half over Φ_m.
    quotient = _times_power(high[:, ::-1], m, -1, q)[:, ::-1]
    return modular.subtract(low, _times_power(quotient, m, 1, q), q)


def _times_power(series: Words, m: int, exponent: int, q: Words) -> Words:
    """series·Φ_m^exponent modulo x^n, for an exponent of ±1.

    The magnitudes of that factor's coefficients sum to less than 2^31 in each of our rings. So the
    result fits a signed word, and what overflows on the way does no harm.
    """
    factors = [(d, sign * exponent) for d, sign in binomial_factors(m) if d < series.shape[-1]]
    values = series.astype(np.int64)
    for row in values:
        for d, sign in factors:
            if sign > 0:
                row[d:] -= row[:-d].copy()
            else:
                _running_sums(row, d)
    return modular.from_signed(values, q)


def _running_sums(row: NDArray[np.int64], stride: int) -> None:
    """Divide a power series by 1 − x^stride, in as few steps as either direction allows."""
    if stride * stride < len(row):
        for first in range(stride):
            row[first::stride] = row[first::stride].cumsum()
    else:
        for first in range(stride, len(row), stride):
            block = row[first : first + stride]
            block += row[first - stride :][: len(block)]
