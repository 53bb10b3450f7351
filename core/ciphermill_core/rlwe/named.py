"""The parameter sets that have names."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import islice

import gmpy2

from ciphermill_core.errors import BadInputError
from ciphermill_core.ring.params import MAX_PRIME_BITS
from ciphermill_core.rlwe.params import (
    MAX_PRIMES,
    ODD_RINGS,
    RlweParams,
    SchemeName,
    odd_ring_params,
    seal_params,
)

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


def primes_of_sizes(n: int, sizes: Sequence[int]) -> tuple[int, ...]:
    """The primes of these sizes in bits that SEAL's `CoeffModulus::Create` chooses."""
    if not 1 <= len(sizes) <= MAX_PRIMES:
        raise BadInputError("invalid-params", f"q has 1 to {MAX_PRIMES} primes, not {len(sizes)}")
    for bits in sizes:
        if not 2 <= bits <= MAX_PRIME_BITS:
            raise BadInputError(
                "invalid-params", f"a prime has 2 to {MAX_PRIME_BITS} bits, not {bits}"
            )
    found = {bits: list(find_primes(bits, 2 * n, sizes.count(bits))) for bits in set(sizes)}
    return tuple(found[bits].pop() for bits in sizes)


def _seal_default(n: int, scheme: SchemeName) -> RlweParams:
    return seal_params(n, _SEAL_PRIMES[n], _T, scheme)


def _integer_sets(scheme: SchemeName) -> dict[str, Callable[[], RlweParams]]:
    return {
        **{f"seal-{n}": partial(_seal_default, n, scheme) for n in _SEAL_PRIMES},
        "overlay-4096": lambda: seal_params(4096, find_primes(27, 8192, 4), _T, scheme),
    }


def _ckks(n: int, *sizes: int) -> RlweParams:
    return seal_params(n, primes_of_sizes(n, sizes), 0, "ckks")


def _odd_ring(m: int, count: int) -> RlweParams:
    # The overlay takes only primes that are 1 modulo 8192.
    primes = find_primes(30, max(4 * ODD_RINGS[m], 8192), count)
    return odd_ring_params(m, primes, 2, digit_primes=2)


_SETS: dict[SchemeName, dict[str, Callable[[], RlweParams]]] = {
    "fv": {
        **_integer_sets("fv"),
        "heat": lambda: seal_params(4096, find_primes(30, 8192, 7), _T),
        "hepcloud": lambda: _odd_ring(65535, 41),
        "hepcloud-toy": lambda: _odd_ring(255, 9),
    },
    "bgv": _integer_sets("bgv"),
    "ckks": {
        "ckks-4096": lambda: _ckks(4096, 39, 30, 40),
        "ckks-8192": lambda: _ckks(8192, 60, 40, 40, 60),
        "ckks-16384": lambda: _ckks(16384, 60, *[40] * 7, 60),
        "ckks-32768": lambda: _ckks(32768, 60, *[40] * 19, 60),
        "overlay-4096": lambda: _ckks(4096, 29, 25, 25, 30),
    },
}
NAMES_BY_SCHEME = {scheme: tuple(sets) for scheme, sets in _SETS.items()}
NAMES = NAMES_BY_SCHEME["fv"]


@cache
def named_params(name: str, scheme: SchemeName = "fv") -> RlweParams:
    if name not in _SETS[scheme]:
        raise BadInputError("invalid-params", f"{name!r} is not one of {', '.join(_SETS[scheme])}")
    return _SETS[scheme][name]()
