"""The parameters of FV, BGV and CKKS."""

import hashlib
import math
import struct
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import gmpy2

from ciphermill_core.errors import BadInputError
from ciphermill_core.ring.params import MAX_DEGREE as MAX_DEGREE
from ciphermill_core.ring.params import MAX_PRIME_BITS, MIN_DEGREE, RingWithPlainModulus
from ciphermill_core.ring.params import MAX_PRIMES as MAX_PRIMES
from ciphermill_core.seal import layout

SchemeName: TypeAlias = Literal["fv", "bgv", "ckks"]
SEAL_NUMBERS: dict[SchemeName, int] = {"fv": layout.BFV, "bgv": layout.BGV, "ckks": layout.CKKS}

# Rings other than x^n + 1: the degree of each Φ_m, and the limits on its primes.
ODD_RINGS = {255: 128, 65535: 32768}
_MAX_ODD_RING_PRIME_BITS = 30
_MAX_DIGIT_PRIMES = 2


@dataclass(frozen=True)
class RlweParams(RingWithPlainModulus):
    """A scheme in a ring, with plaintexts modulo t. Under CKKS t is 0, as in SEAL."""

    n: int
    m: int
    t: int
    primes: tuple[int, ...]
    special_prime: int | None = None
    digit_primes: int = 1
    scheme: SchemeName = "fv"

    @cached_property
    def ntt_form(self) -> bool:
        """Whether the scheme keeps its ciphertexts transformed."""
        return self.scheme != "fv"

    @cached_property
    def lowest_level(self) -> int:
        """The lowest level whose modulus still exceeds t."""
        return next(k for k in range(1, self.top_level + 1) if self.modulus(k) > self.t)

    @cached_property
    def ids(self) -> dict[bytes, int]:
        """The number of primes for each id that an object under these parameters may carry."""
        counts = range(self.lowest_level, len(self.key_primes) + 1)
        return {self.id_at(count): count for count in counts}

    def scale_at(self, scale: float, level: int, lower: int) -> float:
        """What a switch down makes of a scale. Only BGV's correction factor changes."""
        if self.scheme != "bgv":
            return scale
        return int(scale) * pow(math.prod(self.primes[lower:level]), -1, self.t) % self.t

    def id_at(self, count: int) -> bytes:
        """The id of objects with the first `count` key primes: in rings x^n + 1, SEAL's."""
        return self._ids_by_count[count]

    @cached_property
    def _ids_by_count(self) -> list[bytes]:
        def digest(count: int) -> bytes:
            words = [SEAL_NUMBERS[self.scheme], self.n, *self.key_primes[:count], self.t]
            if not self.negacyclic:
                words += [self.m, self.digit_primes]
            return hashlib.blake2b(struct.pack(f"<{len(words)}Q", *words), digest_size=32).digest()

        return list(map(digest, range(len(self.key_primes) + 1)))

    @property
    def key_id(self) -> bytes:
        return self.id_at(len(self.key_primes))

    def __str__(self) -> str:
        bits = "+".join(str(prime.bit_length()) for prime in self.key_primes)
        t = f", t = {self.t}" if self.t else ""
        return f"n = {self.n}{t}, primes of {bits} bits"


def seal_params(n: int, primes: tuple[int, ...], t: int, scheme: SchemeName = "fv") -> RlweParams:
    """Check parameters as SEAL does, and set the last prime aside for key switching.

    Like SEAL, it keeps every prime for data if the others are too small to hold a plaintext.
    """
    if not MIN_DEGREE <= n <= MAX_DEGREE or n & (n - 1):
        raise _invalid(f"n = {n} is not a power of two from {MIN_DEGREE} to {MAX_DEGREE}")
    _check_primes(primes, 2 * n, MAX_PRIME_BITS)
    if scheme != "ckks":
        _check_t(t, math.prod(primes))
    elif t:
        raise _invalid(f"CKKS has no plaintext modulus, but t = {t}")
    if len(primes) > 1 and math.prod(primes[:-1]) > t:
        return RlweParams(n, 2 * n, t, primes[:-1], primes[-1], scheme=scheme)
    return RlweParams(n, 2 * n, t, primes, scheme=scheme)


def odd_ring_params(m: int, primes: tuple[int, ...], t: int, digit_primes: int) -> RlweParams:
    """Check parameters in the ring of Φ_m, whose slots hold bits."""
    if m not in ODD_RINGS or t != 2:
        raise _invalid(f"m = {m} with t = {t}: m must be one of {list(ODD_RINGS)}, and t = 2")
    if not 1 <= digit_primes <= _MAX_DIGIT_PRIMES:
        raise _invalid(f"a digit has {digit_primes} primes, not 1 to {_MAX_DIGIT_PRIMES}")
    _check_primes(primes, 4 * ODD_RINGS[m], _MAX_ODD_RING_PRIME_BITS)
    _check_t(t, math.prod(primes))
    return RlweParams(ODD_RINGS[m], m, t, primes, None, digit_primes)


def _check_primes(primes: tuple[int, ...], order: int, max_bits: int) -> None:
    if not 1 <= len(primes) <= MAX_PRIMES or len(set(primes)) < len(primes):
        raise _invalid(f"q must have 1 to {MAX_PRIMES} primes, all different")
    for prime in primes:
        if prime.bit_length() > max_bits or prime % order != 1 or not gmpy2.is_prime(prime):
            raise _invalid(f"{prime} is not a prime ≡ 1 mod {order} of at most {max_bits} bits")


def _check_t(t: int, q: int) -> None:
    if not 2 <= t < min(q, 1 << MAX_PRIME_BITS) or math.gcd(t, q) > 1:
        raise _invalid(
            f"t = {t} must be at least 2, below q and 2^{MAX_PRIME_BITS}, and prime to q"
        )


def _invalid(detail: str) -> BadInputError:
    return BadInputError("invalid-params", detail)
