"""Keys and ciphertexts, in memory."""

import hashlib
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, TypeAlias, TypeVar

import numpy as np
from gmpy2 import mpz
from numpy.typing import NDArray

from ciphermill_core.backends.integer_engine import SeededIntegers
from ciphermill_core.bigint import limbs, stream
from ciphermill_core.bigint.limbs import Bytes
from ciphermill_core.errors import BadInputError
from ciphermill_core.integer.barrett import Divisor
from ciphermill_core.integer.params import CmntParams, CntParams, Params
from ciphermill_core.integer.tables import Tables
from ciphermill_core.summary import Summary

ParamsT = TypeVar("ParamsT", bound=Params, covariant=True)


@dataclass(frozen=True, eq=False)
class Elements:
    """A run of a key's elements x_i = χ_i − δ_i, with each x_i modulo the key's check prime."""

    terms: SeededIntegers
    corrections: Bytes
    residues: NDArray[np.uint64]
    prime: int

    def expand(self, i: int) -> mpz:
        return self.terms.expand(i) - limbs.from_bytes(self.corrections[i])


@dataclass(frozen=True, eq=False, repr=False)
class PublicKey(Generic[ParamsT]):
    params: ParamsT
    x0: mpz
    seed: bytes
    corrections: Bytes  # δ_i, a row each
    check_prime: int
    residues: NDArray[np.uint64]  # x_i mod check_prime
    y_offset: mpz  # 2^κ times the one y that is stored in full; 0 in CMNT

    def elements(self, first: int, count: int) -> Elements:
        run = slice(first, first + count)
        terms = SeededIntegers(self.seed, self.params.gamma, first, count)
        return Elements(terms, self.corrections[run], self.residues[run], self.check_prime)

    @cached_property
    def divisor(self) -> Divisor:
        """x_0, ready to divide sums of products of its own size."""
        return Divisor.exact(self.x0, self.params.gamma + 128)

    @cached_property
    def tables(self) -> Tables:
        return Tables()

    @cached_property
    def fingerprint(self) -> str:
        """128 bits of SHA-256 over the whole key, in hexadecimal."""
        digest = hashlib.sha256(f"{self.params.scheme} {self.params.name}".encode())
        for part in (
            limbs.to_bytes(self.x0).tobytes(),
            self.seed,
            self.corrections.tobytes(),
            self.check_prime.to_bytes(8, "little"),
            self.residues.tobytes(),
            limbs.to_bytes(self.y_offset).tobytes(),
        ):
            digest.update(len(part).to_bytes(8, "little"))
            digest.update(part)
        return digest.hexdigest()[:32]

    @property
    def nbytes(self) -> int:
        """The memory that it holds, for caches of bounded size."""
        stored = self.corrections.nbytes + self.residues.nbytes + 3 * self.params.gamma // 8
        return stored + self.tables.nbytes


CntKey: TypeAlias = PublicKey[CntParams]
CmntKey: TypeAlias = PublicKey[CmntParams]
AnyKey: TypeAlias = PublicKey[Params]


@dataclass(frozen=True)
class Ciphertext:
    """One encrypted bit. `noise_bits` is log2 of a bound on its noise."""

    params: Params
    fingerprint: str
    value: mpz = field(repr=False)
    noise_bits: float

    def require_key(self, key: "AnyKey | SecretKey") -> None:
        require_same_key(_summary(self), _summary(key))


@dataclass(frozen=True)
class SecretKey:
    """The prime p, and the fingerprint of the public key that belongs to it."""

    params: Params
    fingerprint: str
    p: mpz = field(repr=False)

    def encrypt(self, bit: int, x0: mpz) -> Ciphertext:
        """p·q + 2r + m, with q uniform below q_0 and as little noise as the public key has."""
        q = limbs.from_bytes(stream.random_numbers((), self.params.gamma + 128))
        value = (self.p * q + mpz(2 * stream.random_noise(self.params.rho) + bit)) % x0
        return Ciphertext(self.params, self.fingerprint, value, self.params.rho + 1.0)

    def decrypt(self, ciphertext: Ciphertext) -> int:
        """The bit. Noise past the ciphertext's own bound shows damage, and is refused."""
        noise = self._noise(ciphertext)
        # The margin covers the rounding of the logarithms that make up the bound.
        if math.log2(max(noise, 1)) > ciphertext.noise_bits + 1e-6:
            raise BadInputError(
                "corrupt-ciphertext",
                f"this ciphertext has {noise.bit_length()} bits of noise but can have at most "
                f"{ciphertext.noise_bits:.1f}: it or the secret key is damaged",
            )
        return noise & 1

    def noise_bits(self, ciphertext: Ciphertext) -> float:
        """log2 of the noise that the ciphertext really has."""
        return math.log2(max(self._noise(ciphertext), 1))

    def _noise(self, ciphertext: Ciphertext) -> int:
        ciphertext.require_key(self)
        residue = ciphertext.value % self.p
        return int(min(residue, self.p - residue))


def require_same_key(ciphertext: Summary, key: Summary) -> None:
    found, expected = (f"{each.scheme} {each.params} key {each.key}" for each in (ciphertext, key))
    if found != expected:
        raise BadInputError("wrong-key", f"this ciphertext was made under {found}, not {expected}")


def _summary(item: Ciphertext | AnyKey | SecretKey) -> Summary:
    return Summary(scheme=item.params.scheme, params=item.params.name, key=item.fingerprint)
