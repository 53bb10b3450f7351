"""Estimates of noise, made without the secret key. A noise is a logarithm to base 2."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from ciphermill_core.buffers import Words
from ciphermill_core.ring import modular
from ciphermill_core.rlwe import sampling
from ciphermill_core.rlwe.params import RlweParams

# The largest of n coefficients is about 4.5 deviations, and SEAL rounds the budget down.
_MARGIN_BITS = 1 + math.log2(4.5) + 1
# Coefficients modulo Φ_m are larger than those modulo x^n + 1 for the same values at the roots.
# These ratios are measured.
_BASIS_BITS = {255: 4.0, 65535: 10.0}


class Noise(ABC):
    key_switch: Callable[[int], float]
    """What a key switch at this level adds."""

    @staticmethod
    def total(noises: Sequence[float]) -> float:
        """The noise of a sum whose terms all line up."""
        peak = max(noises)
        return peak + math.log2(sum([2 ** (noise - peak) for noise in noises]))


class InvariantNoise(Noise):
    """For FV and BGV: the standard deviation of a coefficient of SEAL's invariant noise.

    Decryption is right while every coefficient is below 1/2. The model takes the average case
    within each operation and the worst case across a sum, so it errs low on the budget.
    """

    def __init__(self, params: RlweParams) -> None:
        self._params = params
        self._secret_bits = math.log2(1 + 2 * params.n / 3) / 2
        self._margin_bits = _MARGIN_BITS + _BASIS_BITS.get(params.m, 0)
        # These depend on the level alone, and a short job should not spend its time on them.
        self.fresh, self.key_switch = cache(self._fresh), cache(self._key_switch)
        self._unit = cache(self._unit_at)

    def budget(self, noise: float) -> float:
        """The bits of budget left, as SEAL's `invariant_noise_budget` counts, or below zero."""
        return -noise - self._margin_bits

    def of_input(self, budget: float | None, level: int, parts: int) -> float:
        """The noise of a ciphertext with this estimated budget. One with none counts as fresh."""
        return self.fresh(level, parts) if budget is None else -budget - self._margin_bits

    def _fresh(self, level: int, parts: int = 2) -> float:
        """A public-key encryption at this level, or with three parts the product of two."""
        if parts > 2:
            return self.product(self.fresh(level), self.fresh(level), level)
        params, top = self._params, self._params.top_level
        error = math.log2(sampling.noise_deviation(params) / (params.special_prime or 1))
        return self.total([self._unit(top) + error + self._secret_bits + 0.5, self.rounding(level)])

    def rounding(self, level: int, parts: int = 2) -> float:
        """What rounding a ciphertext's parts to integers adds."""
        return self._unit(level) + (parts - 1) * self._secret_bits - math.log2(12) / 2

    def switched(self, noise: float, level: int, parts: int = 2) -> float:
        """What a noise from a higher level becomes at this one."""
        return self.total([noise, self.rounding(level, parts)])

    @abstractmethod
    def product(self, a: float, b: float, level: int) -> float: ...

    def _key_switch(self, level: int) -> float:
        params = self._params
        digits = [math.prod(params.primes[digit]) for digit in params.digits(level)]
        spread = math.hypot(*digits) * math.sqrt(params.n / 3) * sampling.noise_deviation(params)
        error = math.log2(spread / (params.special_prime or 1))
        return self.total([self._unit(level) + error, self.rounding(level)])

    def plain_growth(self, plain: Words | None) -> float:
        """The bits that a product with a plaintext adds. It counts as dense if that is not seen."""
        t = self._params.t
        if plain is None or plain.ndim > 1:
            return math.log2(t * math.sqrt(self._params.n / 12))
        centred = modular.centre(plain, t).astype(np.float64)
        return math.log2(max(1.0, math.sqrt(np.square(centred).sum())))

    def _unit_at(self, level: int) -> float:
        """The invariant noise of an error of one."""
        return math.log2(self._params.t) - math.log2(self._params.modulus(level))
