"""Uniform arrays in the shapes of FV objects, for timing. They encrypt nothing."""

from collections.abc import Sequence

import numpy as np

from ciphermill_core.backends.fv_engine import Words
from ciphermill_core.fv import modular
from ciphermill_core.fv.params import FvParams


def random_ciphertext(params: FvParams, level: int, rng: np.random.Generator) -> Words:
    return _residues((2,), params.primes[:level], params.n, rng)


def random_key(params: FvParams, rng: np.random.Generator) -> Words:
    digits = len(params.digits(params.top_level))
    return _residues((digits, 2), params.key_primes, params.n, rng)


def _residues(
    outer: tuple[int, ...], primes: Sequence[int], n: int, rng: np.random.Generator
) -> Words:
    return rng.integers(0, modular.column(primes), (*outer, len(primes), n), np.uint64)
