"""The overlay's own primes, and tables of twiddles."""

from collections.abc import Sequence
from functools import lru_cache

import gmpy2
import numpy as np

from ciphermill_core.buffers import Words
from ciphermill_core.errors import UnsupportedError
from ciphermill_core.ring import modular, ntt
from ciphermill_overlay.isa import STEP_BITS
from ciphermill_overlay.profiles import Profile


@lru_cache(maxsize=256)
def basis(
    profile: Profile, size: int, bound: int, avoid: tuple[int, ...] = (), bits: int | None = None
) -> tuple[int, ...]:
    """The widest primes with transforms of `size` words, until their product exceeds `bound`.

    A prime that is wider than a digit is one digit times a power of two, plus one, so that long
    integers can be multiplied by it.
    """
    bits = bits or profile.prime_bits
    order = max(2 * size, 1 << max(STEP_BITS, bits - profile.digit_bits))
    primes, product = [], 1
    for candidate in range((1 << bits) - order + 1, order, -order):
        if candidate not in avoid and gmpy2.is_prime(candidate):
            primes.append(candidate)
            product *= candidate
            if product > bound:
                return tuple(primes)
    raise UnsupportedError(f"too few primes of {bits} bits are 1 modulo {order}")


@lru_cache(maxsize=4)
def twiddles(profile: Profile, prime: int, size: int) -> Words:
    """Word 2^s + g is R times the twiddle of group g in stage s, for SEAL's transform."""
    powers = ntt.powers(ntt.minimal_root(size, prime), size, prime)[ntt.bit_reversal(size)]
    radix = modular.column([profile.radix % prime])
    return modular.multiply_residues(powers[None], radix, prime).ravel()


def end_to_end(profile: Profile, primes: Sequence[int], size: int) -> Words:
    """Each prime's twiddles."""
    return np.concatenate([twiddles(profile, prime, size) for prime in primes])


def block_twiddles(table: Words, blocks: int, block: int) -> Words:
    """The table for the stages that are left once a transform has split into `blocks`."""
    groups = (1 << stage for stage in range((len(table) // blocks).bit_length() - 1))
    stages = [table[(blocks + block) * count :][:count] for count in groups]
    return np.concatenate([table[:1], *stages])
