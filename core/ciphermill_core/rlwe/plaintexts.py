"""Plaintexts of integers modulo t."""

import math

import numpy as np

from ciphermill_core.buffers import Words
from ciphermill_core.ring import crt
from ciphermill_core.rlwe import transforms
from ciphermill_core.rlwe.params import RlweParams


def coefficients(plain: Words, params: RlweParams) -> Words:
    """The n coefficients modulo t of a plaintext that may be in NTT form."""
    if plain.ndim == 1:
        return plain
    primes = params.primes[: params.lowest_level]
    lifted = crt.compose(transforms.inverse(plain[: len(primes)], primes), primes)
    q = math.prod(primes)
    return np.array([(c - q * (2 * c > q)) % params.t for c in map(int, lifted)], np.uint64)
