"""Ring arithmetic on whole integers: a product is one integer product, and rounding is exact."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpz

from ciphermill_core.backends.gmp import kronecker
from ciphermill_core.backends.gmp.ntt_form import ReferenceNttEngine
from ciphermill_core.backends.ring_engine import HostRingEngine, ProductSum, Value
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.ring import crt, cyclotomic, linear, modular, ntt
from ciphermill_core.ring.params import RingParams


@dataclass(frozen=True)
class _Key:
    """Each digit's (b, a), packed at `width`."""

    digits: Sequence[tuple[mpz, mpz]]
    width: int

    @property
    def nbytes(self) -> int:
        return sum(part.bit_length() for digit in self.digits for part in digit) // 8


@dataclass(frozen=True)
class _Signed:
    """Signed coefficients, of magnitude at most `bound`, stored as their sums with it."""

    shifted: list[mpz]
    bound: int

    @property
    def nbytes(self) -> int:
        return len(self.shifted) * (64 + self.bound.bit_length() // 8)

    def pack(self, width: int) -> mpz:
        return kronecker.pack(self.shifted, width) - kronecker.repeat(
            self.bound, len(self.shifted), width
        )


class GmpRingEngine(HostRingEngine[_Key]):
    def __init__(self, params: RingParams) -> None:
        self.params = params

    @property
    def nbytes(self) -> int:
        return 0

    def ntt_form(self, t: int | None = None) -> ReferenceNttEngine:
        return ReferenceNttEngine(self.params, t)

    def load_key(self, key: Words, control: Control | None = None) -> _Key:
        params, primes = self.params, self.params.key_primes
        digit_bound = max(primes) ** params.digit_primes
        width = kronecker.width_for(len(key) * params.n * digit_bound * math.prod(primes))

        def pack(part: Words) -> mpz:
            if control:
                control.check()
            residues = ntt.inverse(part, primes) if params.negacyclic else part
            return kronecker.pack(crt.compose(residues, primes), width)

        return _Key([(pack(b), pack(a)) for b, a in key], width)

    def load_factor(self, words: Words, t: int, level: int) -> Value:
        """Its products need no transform, so it stays in coefficient form."""
        if words.ndim == 1:
            return Value(self._lift(words[None], (t,)), level, 1)
        primes = self.params.primes[:level]
        return Value(self._lift(ntt.inverse(words, primes), primes), level, 1)

    def multiply_scaled(
        self, sums: Sequence[ProductSum], t: int, key: _Key | None, control: Control
    ) -> list[Value]:
        results = []
        for terms in sums:
            product = self._scaled_tensor(terms, mpz(t), control)
            if key is not None:
                product = self._relinearize(product, key, control)
            results.append(self._result(product, terms[0][0]))
            control.advance()
        return results

    def relinearize(self, values: Sequence[Value], key: _Key, control: Control) -> list[Value]:
        results = []
        for value in values:
            results.append(self._result(self._relinearize(value.data, key, control), value))
            control.advance()
        return results

    def apply_galois(
        self, values: Sequence[Value], element: int, key: _Key, control: Control
    ) -> list[Value]:
        results = []
        for value in values:
            c0, c1 = linear.automorphism(value.data, element, self.params.primes)
            switched = self._switch(c1, key, control)
            results.append(self._result(linear.add(switched, c0[None], self.params), value))
            control.advance()
        return results

    def dot(
        self, values: Sequence[Value], rows: Sequence[Sequence[Value]], control: Control
    ) -> list[Value]:
        parts, level, n = values[0].data.shape
        primes, q = self.params.primes[:level], self.params.modulus(level)
        bound = len(values) * n * q * max(plain.data.bound for row in rows for plain in row)
        width = kronecker.width_for(bound + q)
        packed = [
            [kronecker.pack(crt.compose(part, primes), width) for part in x.data] for x in values
        ]
        results = []
        for row in rows:
            totals = [mpz(0)] * parts
            for factors, plain in zip(packed, row, strict=True):
                control.check()
                weight = plain.data.pack(width)
                totals = [total + x * weight for total, x in zip(totals, factors, strict=True)]
            words = np.stack([self._residues(x, width, bound, primes) for x in totals])
            results.append(self._result(words, values[0]))
            control.advance()
        return results

    def _scaled_tensor(self, terms: ProductSum, t: mpz, control: Control) -> Words:
        level = terms[0][0].level
        primes, q = self.params.primes[:level], self.params.modulus(level)
        bound = len(terms) * self.params.n * q * q
        width = kronecker.width_for(bound)
        low = middle = high = mpz(0)
        for a, b in terms:
            control.check()
            a0, a1 = (self._lift(part, primes).pack(width) for part in a.data)
            b0, b1 = (
                (a0, a1) if a is b else (self._lift(part, primes).pack(width) for part in b.data)
            )
            control.check()
            low, middle, high = low + a0 * b0, middle + (a0 + a1) * (b0 + b1), high + a1 * b1

        # The offset `bound` scales to a multiple of q, so it vanishes in the residues.
        half, modulus = mpz(q // 2), mpz(q)

        def part(packed: mpz) -> Words:
            control.check()
            return self._residues(packed, width, bound, primes, lambda c: (c * t + half) // modulus)

        return np.stack([part(low), part(middle - low - high), part(high)])

    def _relinearize(self, ciphertext: Words, key: _Key, control: Control) -> Words:
        return linear.add(ciphertext[:2], self._switch(ciphertext[2], key, control), self.params)

    def _switch(self, polynomial: Words, key: _Key, control: Control) -> Words:
        params, level = self.params, len(polynomial)
        primes, special = params.primes[:level], params.special_prime
        u = v = mpz(0)
        for digit, (b, a) in zip(params.digits(level), key.digits, strict=False):
            control.check()
            packed = kronecker.pack(crt.compose(polynomial[digit], primes[digit]), key.width)
            u, v = u + packed * b, v + packed * a
        # The largest multiple of every key prime that the width leaves room for.
        modulus = math.prod(params.key_primes)
        offset = (1 << key.width - 1) // modulus * modulus
        divide = None if special is None else lambda c: (c + special // 2) // special
        return np.stack([self._residues(x, key.width, offset, primes, divide) for x in (u, v)])

    def _lift(self, residues: Words, primes: Sequence[int]) -> _Signed:
        """The centred polynomial with these residues."""
        half, q = math.prod(primes) // 2, modular.column(primes)
        shifted = modular.add(residues, modular.column([half % prime for prime in primes]), q)
        return _Signed(crt.compose(shifted, primes), half)

    def _residues(
        self,
        packed: mpz,
        width: int,
        offset: int,
        primes: Sequence[int],
        scale: Callable[[mpz], mpz] | None = None,
    ) -> Words:
        """Unpack a product into the ring. `offset` must be 0 modulo the primes once scaled."""
        n, negacyclic = self.params.n, self.params.negacyclic
        coefficients = kronecker.unpack_offset(packed, n if negacyclic else 2 * n, width, offset)
        residues = crt.decompose(list(map(scale, coefficients)) if scale else coefficients, primes)
        if negacyclic:
            return residues
        return cyclotomic.reduce(residues, self.params.m, modular.column(primes))
