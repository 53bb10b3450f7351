"""Arithmetic in NTT form on the Rust kernels."""

from collections.abc import Iterable, Sequence

import numpy as np

from ciphermill_core.backends.host_ntt_engine import HostNttEngine
from ciphermill_core.backends.native._kernels import Engine, NttEngine, NttKey
from ciphermill_core.backends.ring_engine import ProductSum, Value
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.ring.params import RingParams


class NativeNttEngine(HostNttEngine[NttKey]):
    """Several threads may call one engine at once."""

    def __init__(self, params: RingParams, t: int | None, ring: Engine) -> None:
        super().__init__(params, t)
        self._ring, self._engine = ring, NttEngine(ring, t)

    def load_key(self, key: Words, control: Control | None = None) -> NttKey:
        return self._engine.load_key(key, control or Control())

    def load_factor(self, words: Words, t: int, level: int) -> Value:
        if words.ndim == 2:
            return self.load(words[None])
        out = np.empty((1, level, self.params.n), np.uint64)
        self._engine.transform_plain(words, t, out)
        return self.load(out)

    def load_coefficients(self, words: Words) -> Value:
        out = np.empty(words.shape, np.uint64)
        self._engine.forward(words, out)
        return self.load(out)

    def store_coefficients(self, value: Value) -> Words:
        out: Words = np.empty_like(value.data)
        self._engine.inverse(value.data, out)
        return out

    def multiply(
        self,
        sums: Sequence[ProductSum],
        key: NttKey | None,
        control: Control,
        switch_down: bool = False,
    ) -> list[Value]:
        parts, firsts = 3 if key is None else 2, [terms[0][0] for terms in sums]
        results = [self._allocate(parts, x.level - switch_down, x) for x in firsts]
        pairs = [[(a.data, b.data) for a, b in terms] for terms in sums]
        self._engine.multiply(pairs, key, switch_down, _arrays(results), control)
        return results

    def relinearize(self, values: Sequence[Value], key: NttKey, control: Control) -> list[Value]:
        results = [self._allocate(2, x.level, x) for x in values]
        self._engine.relinearize(_arrays(values), key, _arrays(results), control)
        return results

    def apply_galois(
        self, values: Sequence[Value], element: int, key: NttKey, control: Control
    ) -> list[Value]:
        results = [self._allocate(2, x.level, x) for x in values]
        self._engine.apply_galois(_arrays(values), element, key, _arrays(results), control)
        return results

    def apply_galois_many(
        self, value: Value, keys: Sequence[tuple[int, NttKey]], control: Control
    ) -> list[Value]:
        if len(keys) < 2:
            return super().apply_galois_many(value, keys, control)
        results = [self._allocate(2, value.level, value) for _ in keys]
        self._engine.apply_galois_many(value.data, keys, _arrays(results), control)
        return results

    def dot(
        self, values: Sequence[Value], rows: Sequence[Sequence[Value]], control: Control
    ) -> list[Value]:
        first = values[0]
        results = [self._allocate(first.parts, first.level, first) for _ in rows]
        self._engine.dot(_arrays(values), list(map(_arrays, rows)), _arrays(results), control)
        return results

    def add(self, a: Value, b: Value) -> Value:
        return self._combine(a, b, subtract=False)

    def subtract(self, a: Value, b: Value) -> Value:
        return self._combine(a, b, subtract=True)

    def negate(self, value: Value) -> Value:
        return self._scale_and_add(value, -1, 0)

    def multiply_constant(self, value: Value, constant: int) -> Value:
        return self._scale_and_add(value, constant, 0)

    def add_constant(self, value: Value, constant: int) -> Value:
        return self._scale_and_add(value, 1, constant)

    def switch_down(self, value: Value, level: int) -> Value:
        if level >= value.level:
            return value
        result = self._allocate(value.parts, level, value)
        self._engine.switch_down(value.data, result.data)
        return result

    def _combine(self, a: Value, b: Value, subtract: bool) -> Value:
        result = self._allocate(max(a.parts, b.parts), a.level, a)
        self._ring.combine(a.data, b.data, subtract, result.data)
        return result

    def _scale_and_add(self, value: Value, factor: int, addend: int) -> Value:
        result = self._allocate(value.parts, value.level, value)
        residues = [(factor % q, addend % q) for q in self.params.primes[: value.level]]
        self._engine.scale_and_add(value.data, residues, result.data)
        return result

    def _allocate(self, parts: int, level: int, operand: Value) -> Value:
        """A result with the operand's scale and correction, for the kernels to fill."""
        return self._result(np.empty((parts, level, self.params.n), np.uint64), operand)


def _arrays(values: Iterable[Value]) -> list[Words]:
    return [value.data for value in values]
