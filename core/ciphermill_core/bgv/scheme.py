"""BGV over a ring engine. Correction factors are the plan's affair, and do not appear here."""

from collections.abc import Sequence

from ciphermill_core.backends.ring_engine import AnyRingEngine, Value
from ciphermill_core.bgv.noise import BgvNoise
from ciphermill_core.buffers import Words
from ciphermill_core.ring import modular
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.rlwe.plaintexts import coefficients
from ciphermill_core.rlwe.scheme import Ciphertext, Factor, NttScheme


class BgvScheme(NttScheme):
    """Plaintexts are coefficients of shape (n,), or in NTT form of shape (level, n)."""

    _model: BgvNoise

    def __init__(self, params: RlweParams, ring: AnyRingEngine) -> None:
        super().__init__(params, ring)
        self._model = BgvNoise(params)

    def load(self, words: Words, budget: float | None, scale: float = 1) -> Ciphertext:
        value = self.engine.load(words)
        return Ciphertext(value, self._model.of_input(budget, value.level, value.parts))

    def store(self, ciphertext: Ciphertext) -> tuple[Words, float]:
        return self.engine.store(ciphertext.value), self._model.budget(ciphertext.noise)

    def scaled(self, plains: Sequence[Words], times: complex) -> Words:
        [plain], t = plains, modular.column([self.params.t])
        factor = modular.column([int(times.real)])
        return modular.multiply(coefficients(plain, self.params)[None], factor, t).ravel()

    def load_addend(self, plain: Words, level: int) -> Ciphertext:
        return Ciphertext(self.load_factor(plain, level).value, self._model.rounding(level, 1))

    def load_factor(self, plain: Words, level: int) -> Factor:
        words = plain if plain.ndim == 1 else plain[:level]
        value = self.engine.load_factor(words, self.params.t, level)
        return Factor(value, self._model.plain_growth(plain))

    def switch_down(self, a: Ciphertext, level: int) -> Ciphertext:
        return self.divide(a, level)

    def _product_noise(self, a: Ciphertext, b: Ciphertext) -> float:
        return self._model.product(a.noise, b.noise, a.value.level)

    def _divided_noise(self, noise: float, level: int, quotient: Value) -> float:
        return self._model.switched(noise, quotient.level, quotient.parts)
