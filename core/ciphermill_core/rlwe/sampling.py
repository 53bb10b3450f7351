"""Secrets and noise, from the operating system's generator."""

import math
import os
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.buffers import Words
from ciphermill_core.rlwe.params import RlweParams

_TAIL_DEVIATIONS = 8


def noise_deviation(params: RlweParams) -> float:
    """SEAL's σ in its rings, and HEPCloud's in the others."""
    return 3.2 if params.negacyclic else 50.0


def ternary(n: int) -> NDArray[np.int64]:
    return _below(3, n).astype(np.int64) - 1


def noise(params: RlweParams) -> NDArray[np.int64]:
    """A discrete Gaussian polynomial, by inverting its distribution function."""
    thresholds = _thresholds(noise_deviation(params))
    drawn = np.searchsorted(thresholds, _words(params.n) >> np.uint64(11), side="right")
    return drawn.astype(np.int64) - len(thresholds) // 2


def uniform(n: int, primes: Sequence[int]) -> Words:
    return np.stack([_below(prime, n) for prime in primes])


def _below(bound: int, count: int) -> Words:
    mask, kept = np.uint64(2 ** bound.bit_length() - 1), np.empty(0, np.uint64)
    while len(kept) < count:
        drawn = _words(count - len(kept) + 64) & mask
        kept = np.concatenate([kept, drawn[drawn < np.uint64(bound)]])
    return kept[:count]


def _words(count: int) -> Words:
    return np.frombuffer(os.urandom(8 * count), np.uint64)


@cache
def _thresholds(deviation: float) -> Words:
    """Where a uniform 53-bit number passes from each value to the next."""
    tail = math.ceil(_TAIL_DEVIATIONS * deviation)
    weights = np.exp(-0.5 * (np.arange(-tail, tail + 1) / deviation) ** 2)
    thresholds: Words = (weights.cumsum()[:-1] / weights.sum() * 2**53).astype(np.uint64)
    return thresholds
