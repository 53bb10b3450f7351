"""CKKS over a ring engine. Scales are the plan's affair, and serve here only to estimate error."""

import math
from collections.abc import Sequence

import numpy as np

from ciphermill_core.backends.ring_engine import AnyRingEngine, Value
from ciphermill_core.buffers import Words
from ciphermill_core.ckks import encoding
from ciphermill_core.ckks.encoding import Slots
from ciphermill_core.ckks.noise import CkksNoise
from ciphermill_core.control import Control
from ciphermill_core.rlwe import transforms
from ciphermill_core.rlwe.noise import Noise
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.rlwe.scheme import Ciphertext, Factor, NttScheme, Plaintext

# Coefficients that are small enough go to the engine as they are, centred modulo this.
_WORD_MODULUS = 1 << 60


class CkksScheme(NttScheme):
    """Plaintexts are words in NTT form of shape (level, n), or `Slots`. A budget is a precision."""

    _model: CkksNoise

    def __init__(self, params: RlweParams, ring: AnyRingEngine) -> None:
        super().__init__(params, ring)
        self._model = CkksNoise(params)

    def load(self, words: Words, budget: float | None, scale: float = 1) -> Ciphertext:
        return Ciphertext(self.engine.load(words), self._model.of_input(budget, scale), scale)

    def store(self, ciphertext: Ciphertext) -> tuple[Words, float]:
        value, noise, scale = ciphertext
        return self.engine.store(value), self._model.precision(noise, scale)

    def encode(self, values: Sequence[complex] | Slots, in_slots: bool) -> Slots:
        return encoding.padded(
            values if in_slots else [*values] * (self.params.n // 2), self.params
        )

    def scaled(self, plains: Sequence[Plaintext], times: complex) -> Slots:
        product = np.full(self.params.n // 2, times, np.complex128)
        with np.errstate(all="ignore"):  # Encoding refuses what has overflowed.
            for plain in plains:
                product *= self._slots(plain)
        return product

    def load_addend(self, plain: Plaintext, level: int) -> Ciphertext:
        return Ciphertext(self._load_plain(plain, level), self._model.rounding(parts=1))

    def load_factor(self, plain: Plaintext, level: int) -> Factor:
        value = self._load_plain(plain, level)
        return Factor(value, math.log2(max(1.0, np.abs(self._slots(plain)).max())))

    def dot(
        self, ciphertexts: Sequence[Ciphertext], rows: Sequence[Sequence[Factor]], control: Control
    ) -> list[Ciphertext]:
        """Each factor was rounded, and that error is multiplied by its ciphertext's values."""
        model = self._model
        rounding = model.total([math.log2(c.scale) for c in ciphertexts]) + model.rounding(parts=1)
        results = super().dot(ciphertexts, rows, control)
        return [Ciphertext(each.value, model.total([each.noise, rounding])) for each in results]

    def add(self, a: Ciphertext, b: Ciphertext) -> Ciphertext:
        total = super().add(a, b)
        return total._replace(noise=a.noise + 1) if a is b else total

    def switch_down(self, a: Ciphertext, level: int) -> Ciphertext:
        return Ciphertext(self.engine.drop(a.value, level), a.noise)

    def _product_noise(self, a: Ciphertext, b: Ciphertext) -> float:
        first, second = a.noise + math.log2(b.scale), b.noise + math.log2(a.scale)
        # The two are the same error in a square, and may be nearly so in any product.
        return Noise.total([first, second, a.noise + b.noise])

    def _divided_noise(self, noise: float, level: int, quotient: Value) -> float:
        divisor = math.prod(self.params.primes[quotient.level : level])
        return self._model.total([noise - math.log2(divisor), self._model.rounding(quotient.parts)])

    def _load_plain(self, plain: Plaintext, level: int) -> Value:
        if plain.ndim == 2:
            return self.engine.load(plain[None, :level])
        coefficients = encoding.nearest(plain, level, self.params)
        if np.abs(coefficients).max() < _WORD_MODULUS // 2:
            words = coefficients.astype(np.int64).view(np.uint64) & np.uint64(_WORD_MODULUS - 1)
            return self.engine.load_factor(words, _WORD_MODULUS, level)
        residues = encoding.residues(coefficients, self.params.primes[:level])
        return self.engine.load_coefficients(residues[None])

    def _slots(self, plain: Plaintext) -> Slots:
        if plain.ndim == 1:
            return plain
        primes = self.params.primes[: len(plain)]
        return encoding.decode(encoding.centred(transforms.inverse(plain, primes), primes))
