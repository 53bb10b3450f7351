"""Between residues and whole integers."""

import math
from collections.abc import Sequence

import numpy as np
from gmpy2 import mpz

from ciphermill_core.backends.fv_engine import Words


def compose(residues: Words, primes: Sequence[int]) -> list[mpz]:
    """The integers in [0, Π primes) with these residues, of shape (primes, n)."""
    if len(primes) == 1:
        return list(map(mpz, residues[0].tolist()))
    half = len(primes) // 2
    low, high = compose(residues[:half], primes[:half]), compose(residues[half:], primes[half:])
    p, q = math.prod(primes[:half]), math.prod(primes[half:])
    inv_p_mod_q, p_big, q_big = mpz(pow(p, -1, q)), mpz(p), mpz(q)
    return [x + (y - x) * inv_p_mod_q % q_big * p_big for x, y in zip(low, high, strict=True)]


def decompose(values: Sequence[mpz], primes: Sequence[int]) -> Words:
    return np.array([[int(v % prime) for v in values] for prime in map(mpz, primes)], np.uint64)
