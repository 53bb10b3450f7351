"""Uniform arrays in the shapes of ciphertexts and keys, for timing. They encrypt nothing."""

from collections.abc import Sequence

import numpy as np

from ciphermill_core.buffers import Words
from ciphermill_core.ring import modular
from ciphermill_core.ring.params import RingParams


def random_ciphertext(params: RingParams, level: int, rng: np.random.Generator) -> Words:
    return _residues((2,), params.primes[:level], params.n, rng)


def random_key(params: RingParams, rng: np.random.Generator) -> Words:
    digits = len(params.digits(params.top_level))
    return _residues((digits, 2), params.key_primes, params.n, rng)


def _residues(
    outer: tuple[int, ...], primes: Sequence[int], n: int, rng: np.random.Generator
) -> Words:
    return rng.integers(0, modular.column(primes), (*outer, len(primes), n), np.uint64)
