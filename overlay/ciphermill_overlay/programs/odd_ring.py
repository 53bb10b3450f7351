"""Reduction modulo Φ_m by Barrett's method, which is exact for polynomials."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.ring import cyclotomic, modular, ntt
from ciphermill_core.ring.params import MAX_PRIMES
from ciphermill_overlay.isa import Space
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.programs.places import Tile, Vector, Window
from ciphermill_overlay.programs.products import Ring, Spectrum


def reduce(
    m: Machine, order: int, prime: int, sources: Sequence[Vector], results: Sequence[Vector]
) -> None:
    """Bring one or two polynomials from 2n coefficients to n. A result may lie over its source."""
    rows = results[0].rows
    reciprocal, folded = _spectra(order, rows * m.profile.lanes, prime)
    wide, narrow = Ring(m, prime, 2 * rows), Ring(m, prime, rows)
    with m.scope():
        products = m.vectors(Space.WORK, len(sources), 2 * rows)

        def keep_top(index: int, tile: Tile, window: Window) -> None:
            start, width, segments, stride = window
            if segments == 1:
                top = Window(rows, rows)
            else:
                top = Window(start + rows, width, segments // 2, stride)
            m.store(tile.split(2)[1], products[index], top)

        def subtract(index: int, tile: Tile, window: Window) -> None:
            # The remainder has degree below n, so working modulo x^n + 1 loses nothing.
            low, high = (m.load(m.data.take(tile.rows), x, window) for x in sources[index].split(2))
            m.combine(tile, [tile, high], [-narrow.scale * wide.scale, -1], prime, low)
            m.store(tile, results[index], window)
            m.data.free(low, high)

        highs = [source.split(2)[1] for source in sources]
        wide.sum_products([(highs, [reciprocal])], keep_top)
        quotients = [product.split(2)[1] for product in products]
        narrow.sum_products([(quotients, [folded])], subtract)


@lru_cache(maxsize=MAX_PRIMES)
def _spectra(order: int, n: int, prime: int) -> list[Spectrum]:
    """Those of `_constants`. A product with relinearisation needs each prime's twice."""
    residues = (modular.from_signed(x, modular.column([prime])) for x in _constants(order, n))
    return [Spectrum(ntt.forward(x, [prime]).ravel()) for x in residues]


@cache
def _constants(order: int, n: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """⌊x^2n / Φ⌋ in 2n coefficients, and Φ modulo x^n + 1."""
    # Φ is monic and its own reversal, so the first is 1/Φ as a power series, reversed.
    reciprocal = np.pad(_series(order, -1, n + 1)[::-1], (0, n - 1))
    folded = _series(order, 1, n)
    folded[0] -= 1
    return reciprocal, folded


def _series(order: int, exponent: int, terms: int) -> NDArray[np.int64]:
    """Φ^±1 modulo x^terms. Its coefficients are small, so sums that wrap on the way do no harm."""
    series = np.zeros(terms, np.int64)
    series[0] = 1
    for d, sign in cyclotomic.binomial_factors(order):
        if sign * exponent > 0:
            series[d:] -= series[:-d].copy()
        else:
            series = np.pad(series, (0, -terms % d)).reshape(-1, d).cumsum(axis=0).ravel()[:terms]
    return series
