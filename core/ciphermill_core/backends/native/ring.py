"""Ring arithmetic on the Rust kernels."""

from collections.abc import Iterable, Sequence

import numpy as np

from ciphermill_core.backends.native._kernels import Engine, Key
from ciphermill_core.backends.native.ntt_form import NativeNttEngine
from ciphermill_core.backends.ring_engine import HostRingEngine, ProductSum, Value
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.errors import UnsupportedError
from ciphermill_core.ring.params import RingParams


class NativeRingEngine(HostRingEngine[Key]):
    """Several threads may call one engine at once."""

    def __init__(self, params: RingParams, threads: int, simd: str) -> None:
        self.params = params
        try:
            self._engine = Engine(params, threads, simd)
        except (ValueError, OverflowError) as error:
            raise UnsupportedError(f"native does not take these parameters: {error}") from error

    @property
    def nbytes(self) -> int:
        return self._engine.nbytes

    def ntt_form(self, t: int | None = None) -> NativeNttEngine:
        return NativeNttEngine(self.params, t, self._engine)

    def load_key(self, key: Words, control: Control | None = None) -> Key:
        return self._engine.load_key(key, control or Control())

    def load_factor(self, words: Words, t: int, level: int) -> Value:
        return Value(self._engine.load_plain(words, t, level), level, 1, "ntt")

    def multiply_scaled(
        self, sums: Sequence[ProductSum], t: int, key: Key | None, control: Control
    ) -> list[Value]:
        results = self._allocate(3 if key is None else 2, [terms[0][0] for terms in sums])
        pairs = [[(a.data, b.data) for a, b in terms] for terms in sums]
        self._engine.multiply_scaled(pairs, t, key, _arrays(results), control)
        return results

    def relinearize(self, values: Sequence[Value], key: Key, control: Control) -> list[Value]:
        results = self._allocate(2, values)
        self._engine.relinearize(_arrays(values), key, _arrays(results), control)
        return results

    def apply_galois(
        self, values: Sequence[Value], element: int, key: Key, control: Control
    ) -> list[Value]:
        if not self.params.negacyclic:
            raise UnsupportedError("only rings x^n + 1 have Galois keys")
        results = self._allocate(2, values)
        self._engine.apply_galois(_arrays(values), element, key, _arrays(results), control)
        return results

    def apply_galois_many(
        self, value: Value, keys: Sequence[tuple[int, Key]], control: Control
    ) -> list[Value]:
        if len(keys) < 2 or not self.params.negacyclic:
            return super().apply_galois_many(value, keys, control)
        results = self._allocate(2, [value] * len(keys))
        self._engine.apply_galois_many(value.data, keys, _arrays(results), control)
        return results

    def dot(
        self, values: Sequence[Value], rows: Sequence[Sequence[Value]], control: Control
    ) -> list[Value]:
        results = self._allocate(values[0].parts, [values[0]] * len(rows))
        factors = [[factor.data for factor in row] for row in rows]
        self._engine.dot_plain(_arrays(values), factors, _arrays(results), control)
        return results

    def add(self, a: Value, b: Value) -> Value:
        return self._combine(a, b, subtract=False)

    def subtract(self, a: Value, b: Value) -> Value:
        return self._combine(a, b, subtract=True)

    def switch_down(self, value: Value, level: int) -> Value:
        if level >= value.level:
            return value
        out = np.empty((value.parts, level, self.params.n), np.uint64)
        self._engine.switch_down(value.data, out)
        return self._result(out, value)

    def _combine(self, a: Value, b: Value, subtract: bool) -> Value:
        [result] = self._allocate(max(a.parts, b.parts), [a])
        self._engine.combine(a.data, b.data, subtract, result.data)
        return result

    def _allocate(self, parts: int, operands: Iterable[Value]) -> list[Value]:
        """For each operand, a result of so many parts at its level, for the kernels to fill."""
        n = self.params.n
        return [self._result(np.empty((parts, x.level, n), np.uint64), x) for x in operands]


def _arrays(values: Iterable[Value]) -> list[Words]:
    return [value.data for value in values]
