"""Key generation, and what encryption and decryption are made of. Only clients and self-tests
run this. Ciphertexts here are in coefficient form.

The arithmetic is not constant-time.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.buffers import Words
from ciphermill_core.errors import BadInputError
from ciphermill_core.ring import linear, modular
from ciphermill_core.rlwe import sampling, transforms
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.rlwe.ternary import Ternary

_MAX_NOISE_DEVIATIONS = 16

SecretT = TypeVar("SecretT", bound="SecretKey")


class SecretKey:
    """A ternary secret s. The keys that it makes are in the form that engines take."""

    def __init__(self, params: RlweParams, coefficients: NDArray[np.int64]) -> None:
        self.params = params
        self._ternary = Ternary(params, coefficients)
        self._q = modular.column(params.key_primes)
        self._residues = modular.from_signed(coefficients, self._q)
        self.words = _to_key_form(self._residues, params)

    @classmethod
    def generate(cls: type[SecretT], params: RlweParams) -> SecretT:
        return cls(params, sampling.ternary(params.n))

    @classmethod
    def from_words(cls: type[SecretT], params: RlweParams, words: Words) -> SecretT:
        """The key whose stored form is `words`."""
        coefficients = modular.centre(_from_key_form(words[:1], params)[0], params.primes[0])
        if np.abs(coefficients).max() > 1:
            raise BadInputError("malformed-object", "this is not a secret key: it is not ternary")
        return cls(params, coefficients)

    def public_key(self) -> Words:
        """(b, a), where b + a·s is noise."""
        params = self.params
        a = sampling.uniform(params.n, params.key_primes)
        noise = _to_key_form(modular.from_signed(sampling.noise(params), self._q), params)
        b = modular.subtract(noise, self._times_secret(a), self._q)
        return _times_t(np.stack([b, a]), params)

    def relin_key(self, progress: Callable[[float], None] = lambda _: None) -> Words:
        return self._switch_key(None, progress)

    def galois_key(self, element: int) -> Words:
        return self._switch_key(element, lambda _: None)

    def made(self, key: Words, element: int | None = None) -> bool:
        """Whether this secret made this relinearisation key, or that element's Galois key."""
        params, q = self.params, self._q
        payload = self._payload(element)
        bound = _MAX_NOISE_DEVIATIONS * sampling.noise_deviation(params)
        for (b, a), digit in zip(key, params.digits(params.top_level), strict=True):
            rest = modular.add(b, self._times_secret(a), q)
            rest[digit] = modular.subtract(rest[digit], payload[digit], q[digit])
            residues = _from_key_form(_times_t(rest, params, -1), params)
            noise = modular.centre(residues[0], params.primes[0])
            if np.abs(noise).max() > bound or (modular.from_signed(noise, q) != residues).any():
                return False
        return True

    def encrypt_zero(self) -> Words:
        params = self.params
        a, q = sampling.uniform(params.n, params.primes), modular.column(params.primes)
        noise = modular.from_signed(sampling.noise(params), q)
        b = modular.subtract(noise, self._ternary.times(a), q)
        return _times_t(np.stack([b, a]), params)

    def phase(self, ciphertext: Words) -> Words:
        """c0 + c1·s + …, which is the message and its noise."""
        params, level = self.params, ciphertext.shape[1]
        primes = params.primes[:level]
        phase: Words = ciphertext[-1]
        for part in ciphertext[-2::-1]:
            product = self._ternary.times(phase)
            phase = modular.add(product, part, modular.column(primes))
        return phase

    def _times_secret(self, polynomial: Words) -> Words:
        """Multiply a polynomial in the form of keys."""
        if self.params.negacyclic:
            return modular.multiply(polynomial, self.words, self._q)
        return self._ternary.times(polynomial)

    def _payload(self, element: int | None) -> Words:
        """P·s′ in the form of keys, where s′ is s² or the element's image of s."""
        params = self.params
        if element is None:
            other = self._times_secret(self.words)
        else:
            moved = linear.automorphism(self._residues, element, params.key_primes)
            other = _to_key_form(moved, params)
        return modular.multiply(other, modular.column([params.special_prime or 1]), self._q)

    def _switch_key(self, element: int | None, progress: Callable[[float], None]) -> Words:
        params, q = self.params, self._q
        if not params.switches_keys:
            raise BadInputError("invalid-params", "key switching needs a spare prime in q")
        payload, digits = self._payload(element), params.digits(params.top_level)
        key = np.empty((len(digits), 2, *payload.shape), np.uint64)
        for index, digit in enumerate(digits):
            key[index] = self.public_key()
            key[index, 0, digit] = modular.add(key[index, 0, digit], payload[digit], q[digit])
            progress((index + 1) / len(digits))
        return key


class PublicKey:
    def __init__(self, params: RlweParams, words: Words) -> None:
        self.params = params
        self.words = words
        self._residues = _from_key_form(_times_t(words, params, -1), params)

    def encrypt_zero(self) -> Words:
        """As SEAL does it: a zero under every key prime, divided by the special one."""
        params, q = self.params, modular.column(self.params.key_primes)
        mask = Ternary(params, sampling.ternary(params.n))
        noise = np.stack([modular.from_signed(sampling.noise(params), q) for _ in range(2)])
        masked = np.stack([mask.times(part) for part in self._residues])
        zero = linear.switch_down(modular.add(masked, noise, q), params.top_level, params)
        return _times_t(zero, params)


def _times_t(words: Words, params: RlweParams, power: int = 1) -> Words:
    """BGV's noise is a multiple of t, so its encryptions of zero are t times the other schemes'."""
    if params.scheme != "bgv":
        return words
    primes = params.key_primes[: words.shape[-2]]
    factors = modular.column([pow(params.t, power, prime) for prime in primes])
    return modular.multiply(words, factors, modular.column(primes))


def _to_key_form(residues: Words, params: RlweParams) -> Words:
    return transforms.forward(residues, params.key_primes) if params.negacyclic else residues


def _from_key_form(words: Words, params: RlweParams) -> Words:
    return transforms.inverse(words, params.key_primes) if params.negacyclic else words
