"""The parameter sets that have names."""

from collections.abc import Callable
from functools import cache
from itertools import islice

import gmpy2

from ciphermill_core.errors import BadInputError
from ciphermill_core.rlwe.params import ODD_RINGS, RlweParams, odd_ring_params, seal_params

# The smallest prime with batching at every n up to 32768.
_T = 65537

# SEAL's `CoeffModulus::BFVDefault`, at 128 bits of security.
_SEAL_PRIMES = {
    4096: (0xFFFFEE001, 0xFFFFC4001, 0x1FFFFE0001),
    8192: (0x7FFFFFD8001, 0x7FFFFFC8001, 0xFFFFFFFC001, 0xFFFFFF6C001, 0xFFFFFEBC001),
    16384: (
        *(0xFFFFFFFD8001, 0xFFFFFFFA0001, 0xFFFFFFF00001, 0x1FFFFFFF68001, 0x1FFFFFFF50001),
        *(0x1FFFFFFEE8001, 0x1FFFFFFEA0001, 0x1FFFFFFE88001, 0x1FFFFFFE48001),
    ),
    32768: (
        *(0x7FFFFFFFE90001, 0x7FFFFFFFBF0001, 0x7FFFFFFFBD0001, 0x7FFFFFFFBA0001),
        *(0x7FFFFFFFAA0001, 0x7FFFFFFFA50001, 0x7FFFFFFF9F0001, 0x7FFFFFFF7E0001),
        *(0x7FFFFFFF770001, 0x7FFFFFFF380001, 0x7FFFFFFF330001, 0x7FFFFFFF2D0001),
        *(0x7FFFFFFF170001, 0x7FFFFFFF150001, 0x7FFFFFFEF00001, 0xFFFFFFFFF70001),
    ),
}


def find_primes(bits: int, modulus: int, count: int) -> tuple[int, ...]:
    """The largest primes of this many bits that are 1 modulo `modulus`, largest first."""
    candidates = range((2**bits - 2) // modulus * modulus + 1, 2 ** (bits - 1), -modulus)
    primes = tuple(islice(filter(gmpy2.is_prime, candidates), count))
    if len(primes) < count:
        raise BadInputError(
            "invalid-params", f"only {len(primes)} primes of {bits} bits are 1 modulo {modulus}"
        )
    return primes


def _seal_default(n: int) -> RlweParams:
    return seal_params(n, _SEAL_PRIMES[n], _T)


def _odd_ring(m: int, count: int) -> RlweParams:
    # The overlay takes only primes that are 1 modulo 8192.
    primes = find_primes(30, max(4 * ODD_RINGS[m], 8192), count)
    return odd_ring_params(m, primes, 2, digit_primes=2)


_SETS: dict[str, Callable[[], RlweParams]] = {
    "seal-4096": lambda: _seal_default(4096),
    "seal-8192": lambda: _seal_default(8192),
    "seal-16384": lambda: _seal_default(16384),
    "seal-32768": lambda: _seal_default(32768),
    "overlay-4096": lambda: seal_params(4096, find_primes(27, 8192, 4), _T),
    "heat": lambda: seal_params(4096, find_primes(30, 8192, 7), _T),
    "hepcloud": lambda: _odd_ring(65535, 41),
    "hepcloud-toy": lambda: _odd_ring(255, 9),
}
NAMES = tuple(_SETS)


@cache
def named_params(name: str) -> RlweParams:
    if name not in _SETS:
        raise BadInputError("invalid-params", f"{name!r} is not one of {', '.join(NAMES)}")
    return _SETS[name]()
