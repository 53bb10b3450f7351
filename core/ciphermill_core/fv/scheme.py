"""FV over a ring engine. Every operation gives its result with an estimate of its noise."""

from collections.abc import Sequence
from typing import NamedTuple

from ciphermill_core.backends.ring_engine import AnyRingEngine, Handle, Value
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.fv import plaintexts
from ciphermill_core.fv.noise import NoiseModel, total
from ciphermill_core.fv.params import FvParams


class Ciphertext(NamedTuple):
    """`noise` is in `NoiseModel`'s terms."""

    value: Value
    noise: float


class Factor(NamedTuple):
    """A plaintext as the engine multiplies by it, and the bits of noise that this adds."""

    value: Value
    growth: float

    @property
    def nbytes(self) -> int:
        return self.value.nbytes


class FvScheme:
    """Operands have the levels and parts that `RingEngine` asks for: a circuit's plan sees to it.

    Plaintexts are coefficients of shape (n,), or in NTT form of shape (level, n).
    """

    def __init__(self, params: FvParams, engine: AnyRingEngine) -> None:
        self.params, self.engine = params, engine
        self._model = NoiseModel(params)

    @property
    def nbytes(self) -> int:
        return self.engine.nbytes

    def load(self, words: Words, budget: float | None) -> Ciphertext:
        """A ciphertext with this estimated noise budget. One with none counts as fresh."""
        value, model = self.engine.load(words), self._model
        if budget is None:
            return Ciphertext(value, model.fresh(value.level, value.parts))
        return Ciphertext(value, model.from_budget(budget))

    def store(self, ciphertext: Ciphertext) -> tuple[Words, float]:
        """Its coefficients, and its estimated noise budget in bits."""
        return self.engine.store(ciphertext.value), self._model.budget(ciphertext.noise)

    def load_addend(self, plain: Words, level: int) -> Ciphertext:
        """A plaintext as a ciphertext of one part, to add to others."""
        scaled = plaintexts.scale(plaintexts.coefficients(plain, self.params), level, self.params)
        return Ciphertext(self.engine.load(scaled), self._model.rounding(level, parts=1))

    def load_factor(self, plain: Words, level: int) -> Factor:
        words = plain if plain.ndim == 1 else plain[:level]
        value = self.engine.load_factor(words, self.params.t, level)
        return Factor(value, self._model.plain_growth(plain))

    def multiply(
        self,
        sums: Sequence[Sequence[tuple[Ciphertext, Ciphertext]]],
        key: Handle | None,
        control: Control,
    ) -> list[Ciphertext]:
        """Each Σ a·b, in two parts if there is a key and otherwise in three."""
        pairs = [[(a.value, b.value) for a, b in terms] for terms in sums]
        values = self.engine.multiply_scaled(pairs, self.params.t, key, control)
        model, results = self._model, []
        for value, terms in zip(values, sums, strict=True):
            last = model.rounding(value.level, 3) if key is None else model.key_switch(value.level)
            noises = [model.product(a.noise, b.noise) for a, b in terms]
            results.append(Ciphertext(value, total([*noises, last])))
        return results

    def relinearize(
        self, ciphertexts: Sequence[Ciphertext], key: Handle, control: Control
    ) -> list[Ciphertext]:
        values = self.engine.relinearize([c.value for c in ciphertexts], key, control)
        return self._switched(ciphertexts, values)

    def apply_galois(
        self, ciphertexts: Sequence[Ciphertext], element: int, key: Handle, control: Control
    ) -> list[Ciphertext]:
        values = self.engine.apply_galois([c.value for c in ciphertexts], element, key, control)
        return self._switched(ciphertexts, values)

    def dot(
        self, ciphertexts: Sequence[Ciphertext], rows: Sequence[Sequence[Factor]], control: Control
    ) -> list[Ciphertext]:
        """For each row, Σ ciphertexts[j]·row[j]."""
        factors = [[factor.value for factor in row] for row in rows]
        values = self.engine.dot([c.value for c in ciphertexts], factors, control)
        noises = (
            total([c.noise + factor.growth for c, factor in zip(ciphertexts, row, strict=True)])
            for row in rows
        )
        return list(map(Ciphertext, values, noises))

    def add(self, a: Ciphertext, b: Ciphertext) -> Ciphertext:
        return Ciphertext(self.engine.add(a.value, b.value), total([a.noise, b.noise]))

    def subtract(self, a: Ciphertext, b: Ciphertext) -> Ciphertext:
        return Ciphertext(self.engine.subtract(a.value, b.value), total([a.noise, b.noise]))

    def negate(self, a: Ciphertext) -> Ciphertext:
        return Ciphertext(self.engine.negate(a.value), a.noise)

    def switch_down(self, a: Ciphertext, level: int) -> Ciphertext:
        noise = total([a.noise, self._model.rounding(level, a.value.parts)])
        return Ciphertext(self.engine.switch_down(a.value, level), noise)

    def _switched(self, before: Sequence[Ciphertext], after: Sequence[Value]) -> list[Ciphertext]:
        return [
            Ciphertext(value, total([c.noise, self._model.key_switch(value.level)]))
            for c, value in zip(before, after, strict=True)
        ]
