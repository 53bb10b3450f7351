"""FV over a ring engine. Every operation gives its result with an estimate of its noise."""

import numpy as np

from ciphermill_core.backends.ring_engine import AnyRingEngine, Handle, HostRingEngine
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.fv import plaintexts
from ciphermill_core.fv.noise import NoiseModel
from ciphermill_core.ring import linear
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.rlwe.plaintexts import coefficients
from ciphermill_core.rlwe.scheme import Ciphertext, Factor, Products, Scheme


class FvScheme(Scheme):
    """Plaintexts are coefficients of shape (n,), or in NTT form of shape (level, n)."""

    engine: AnyRingEngine
    _model: NoiseModel

    def __init__(self, params: RlweParams, engine: AnyRingEngine) -> None:
        self.params, self.engine = params, engine
        self._model = NoiseModel(params)

    @property
    def nbytes(self) -> int:
        return self.engine.nbytes

    def load(self, words: Words, budget: float | None, scale: float = 1) -> Ciphertext:
        value = self.engine.load(words)
        return Ciphertext(value, self._model.of_input(budget, value.level, value.parts))

    def store(self, ciphertext: Ciphertext) -> tuple[Words, float]:
        return self.engine.store(ciphertext.value), self._model.budget(ciphertext.noise)

    def load_addend(self, plain: Words, level: int) -> Ciphertext:
        scaled = plaintexts.scale(coefficients(plain, self.params), level, self.params)
        return Ciphertext(self.engine.load(scaled), self._model.rounding(level, parts=1))

    def load_factor(self, plain: Words, level: int) -> Factor:
        words = plain if plain.ndim == 1 else plain[:level]
        value = self.engine.load_factor(words, self.params.t, level)
        return Factor(value, self._model.plain_growth(plain))

    def multiply(self, sums: Products, key: Handle | None, control: Control) -> list[Ciphertext]:
        pairs = [[(a.value, b.value) for a, b in terms] for terms in sums]
        values = self.engine.multiply_scaled(pairs, self.params.t, key, control)
        model, results = self._model, []
        for value, terms in zip(values, sums, strict=True):
            last = model.rounding(value.level, 3) if key is None else model.key_switch(value.level)
            noises = [model.product(a.noise, b.noise, value.level) for a, b in terms]
            results.append(Ciphertext(value, model.total([*noises, last])))
        return results

    def shift(self, a: Ciphertext, steps: int) -> Ciphertext | None:
        if not isinstance(self.engine, HostRingEngine):
            return None
        words = self.engine.store(a.value)
        wrapped = linear.negate(words[..., :steps], self.params)
        shifted = np.concatenate([words[..., steps:], wrapped], axis=-1)
        return Ciphertext(self.engine.load(shifted), a.noise)

    def switch_down(self, a: Ciphertext, level: int) -> Ciphertext:
        noise = self._model.switched(a.noise, level, a.value.parts)
        return Ciphertext(self.engine.switch_down(a.value, level), noise)
