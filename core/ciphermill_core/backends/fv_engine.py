"""FV's operations on plain arrays, for tests and measurements of one operation at a time."""

from collections.abc import Iterable, Sequence

from ciphermill_core.backends.ring_engine import AnyRingEngine, Handle, Value
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control


class ArrayEngine:
    """Each method loads its operands, calls the engine, and stores the results."""

    def __init__(self, engine: AnyRingEngine, t: int) -> None:
        self.params, self.load_key = engine.params, engine.load_key
        self._engine, self._t = engine, t

    @property
    def nbytes(self) -> int:
        return self._engine.nbytes

    def load_plain(self, plain: Words, level: int) -> Value:
        return self._engine.load_factor(plain, self._t, level)

    def multiply(
        self, sums: Sequence[Sequence[tuple[Words, Words]]], key: Handle | None, control: Control
    ) -> list[Words]:
        loaded = [[self._load_pair(a, b) for a, b in terms] for terms in sums]
        return self._store(self._engine.multiply_scaled(loaded, self._t, key, control))

    def relinearize(self, arrays: Sequence[Words], key: Handle, control: Control) -> list[Words]:
        return self._store(self._engine.relinearize(self._load(arrays), key, control))

    def apply_galois(
        self, arrays: Sequence[Words], element: int, key: Handle, control: Control
    ) -> list[Words]:
        return self._store(self._engine.apply_galois(self._load(arrays), element, key, control))

    def dot_plain(
        self, arrays: Sequence[Words], rows: Sequence[Sequence[Value]], control: Control
    ) -> list[Words]:
        return self._store(self._engine.dot(self._load(arrays), rows, control))

    def add(self, a: Words, b: Words) -> Words:
        return self._engine.store(self._engine.add(*self._load_pair(a, b)))

    def subtract(self, a: Words, b: Words) -> Words:
        return self._engine.store(self._engine.subtract(*self._load_pair(a, b)))

    def switch_down(self, words: Words, level: int) -> Words:
        return self._engine.store(self._engine.switch_down(self._engine.load(words), level))

    def _load(self, arrays: Iterable[Words]) -> list[Value]:
        return list(map(self._engine.load, arrays))

    def _load_pair(self, a: Words, b: Words) -> tuple[Value, Value]:
        first = self._engine.load(a)
        return first, first if a is b else self._engine.load(b)

    def _store(self, values: Iterable[Value]) -> list[Words]:
        return list(map(self._engine.store, values))
