"""Between residues and whole integers."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from gmpy2 import mpz

from ciphermill_core.buffers import Words

# Pieces of residues multiply limbs of weights. Up to 512 such products and a carry fit a word, and
# the whole sum is at most two limbs longer than the modulus.
_PIECE_BITS = 30
_LIMB_BITS = 24


def compose(residues: Words, primes: Sequence[int]) -> list[mpz]:
    """The integers in [0, Π primes) with these residues, of shape (primes, n)."""
    if len(primes) == 1:
        return list(map(mpz, residues[0].tolist()))
    q, shifts = math.prod(primes), range(0, max(primes).bit_length(), _PIECE_BITS)
    size = q.bit_length() // _LIMB_BITS + 3
    units = [q // prime * pow(q // prime, -1, prime) for prime in primes]
    weights = [_limbs((unit << shift) % q, size) for shift in shifts for unit in units]
    pieces = [residues >> np.uint64(shift) & np.uint64(2**_PIECE_BITS - 1) for shift in shifts]
    sums = np.einsum("ij,ik->jk", np.array(weights, np.uint64), np.concatenate(pieces))
    for limb, above in pairwise(sums):
        above += limb >> np.uint64(_LIMB_BITS)
    padded = sums.T.astype("<u4", order="C").view(np.uint8).reshape(-1, size, 4)
    data, step, modulus = padded[..., : _LIMB_BITS // 8].tobytes(), size * _LIMB_BITS // 8, mpz(q)
    return [
        mpz.from_bytes(data[i : i + step], "little") % modulus for i in range(0, len(data), step)
    ]


def _limbs(value: int, size: int) -> list[int]:
    return [value >> _LIMB_BITS * i & 2**_LIMB_BITS - 1 for i in range(size)]


def decompose(values: Sequence[mpz], primes: Sequence[int]) -> Words:
    return np.array([[int(v % prime) for v in values] for prime in map(mpz, primes)], np.uint64)
