"""The reference for arithmetic in NTT form: each step as it is defined, in numpy."""

from collections.abc import Sequence

import numpy as np

from ciphermill_core.backends.host_ntt_engine import HostNttEngine
from ciphermill_core.backends.ring_engine import ProductSum, Value
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.ring import linear, modular, ntt


class ReferenceNttEngine(HostNttEngine[Words]):
    """A key is the array that it came as."""

    def load_key(self, key: Words, control: Control | None = None) -> Words:
        if control:
            control.check()
        return key

    def load_coefficients(self, words: Words) -> Value:
        return self.load(ntt.forward(words, self.params.primes))

    def store_coefficients(self, value: Value) -> Words:
        return ntt.inverse(value.data, self.params.primes)

    def multiply(
        self,
        sums: Sequence[ProductSum],
        key: Words | None,
        control: Control,
        switch_down: bool = False,
    ) -> list[Value]:
        results = []
        for terms in sums:
            words = self._tensor(terms, control)
            if key is not None:
                words = self._relinearize(words, key, control)
            product = self._result(words, terms[0][0])
            results.append(self.switch_down(product, product.level - switch_down))
            control.advance()
        return results

    def relinearize(self, values: Sequence[Value], key: Words, control: Control) -> list[Value]:
        results = []
        for value in values:
            results.append(self._result(self._relinearize(value.data, key, control), value))
            control.advance()
        return results

    def apply_galois(
        self, values: Sequence[Value], element: int, key: Words, control: Control
    ) -> list[Value]:
        results = []
        for value in values:
            c0, c1 = ntt.automorphism(value.data, element)
            switched = self._switch(c1, key, control)
            results.append(self._result(linear.add(switched, c0[None], self.params), value))
            control.advance()
        return results

    def dot(
        self, values: Sequence[Value], rows: Sequence[Sequence[Value]], control: Control
    ) -> list[Value]:
        first = values[0]
        q = modular.column(self.params.primes[: first.level])
        results = []
        for row in rows:
            total = np.zeros_like(first.data)
            for value, factor in zip(values, row, strict=True):
                control.check()
                product = modular.multiply(value.data, factor.data[:, : first.level], q)
                total = modular.add(total, product, q)
            results.append(self._result(total, first))
            control.advance()
        return results

    def add(self, a: Value, b: Value) -> Value:
        return self._result(linear.add(a.data, b.data, self.params), a)

    def subtract(self, a: Value, b: Value) -> Value:
        return self._result(linear.subtract(a.data, b.data, self.params), a)

    def multiply_constant(self, value: Value, constant: int) -> Value:
        primes = self.params.primes[: value.level]
        return self._result(_times(value.data, constant, primes), value)

    def switch_down(self, value: Value, level: int) -> Value:
        words = value.data
        for count in range(value.level, level, -1):
            words = self._divide(words, self.params.primes[:count])
        return self._result(words, value)

    def _tensor(self, terms: ProductSum, control: Control) -> Words:
        level = terms[0][0].level
        q = modular.column(self.params.primes[:level])
        total = np.zeros((3, level, self.params.n), np.uint64)
        for a, b in terms:
            control.check()
            for i in range(2):
                product = modular.multiply(b.data, a.data[i], q)
                total[i : i + 2] = modular.add(total[i : i + 2], product, q)
        return total

    def _relinearize(self, words: Words, key: Words, control: Control) -> Words:
        return linear.add(words[:2], self._switch(words[2], key, control), self.params)

    def _switch(self, polynomial: Words, key: Words, control: Control) -> Words:
        """Σ digitᵢ·keyᵢ modulo the level's primes and the special one, divided by that."""
        rows = [*range(len(polynomial)), -1]
        primes = [self.params.key_primes[row] for row in rows]
        q = modular.column(primes)
        total = np.zeros((2, len(rows), self.params.n), np.uint64)
        for digit, parts in zip(ntt.inverse(polynomial, primes), key, strict=False):
            control.check()
            spectra = ntt.forward(digit % q, primes)
            total = modular.add(total, modular.multiply(parts[:, rows], spectra, q), q)
        return self._divide(total, primes)

    def _divide(self, words: Words, primes: Sequence[int]) -> Words:
        """Divide by the last of the primes, and keep the residues of the others."""
        *kept, p = primes
        q = modular.column(kept)
        remainder = ntt.inverse(words[:, -1:], [p])
        if self.t is None:
            delta = modular.from_signed(modular.centre(remainder, p), q)
        else:
            multiple = _times(remainder % np.uint64(self.t), -pow(p, -1, self.t), [self.t])
            delta = modular.add(remainder % q, _times(multiple % q, p, kept), q)
        exact = modular.subtract(words[:, :-1], ntt.forward(delta, kept), q)
        return modular.multiply(exact, modular.column([pow(p, -1, prime) for prime in kept]), q)


def _times(words: Words, constant: int, moduli: Sequence[int]) -> Words:
    residues = modular.column([constant % modulus for modulus in moduli])
    return modular.multiply(words, residues, modular.column(moduli))
