"""An estimate of CKKS's error: its standard deviation in the worst slot, times the scale.

A product's error grows with its factors' values, which cannot be seen. They count as at most 1.
"""

import math
from collections.abc import Sequence
from functools import cache

from ciphermill_core.rlwe import sampling
from ciphermill_core.rlwe.noise import Noise
from ciphermill_core.rlwe.params import RlweParams

# A slot's error is a product of two Gaussians, whose largest is up to seven deviations.
_MARGIN_BITS = math.log2(7)


class CkksNoise(Noise):
    def __init__(self, params: RlweParams) -> None:
        self._params = params
        self._secret_bits = math.log2(1 + 2 * params.n / 3) / 2
        deviation = sampling.noise_deviation(params)
        # One sampled error in a slot, after the division by the special prime.
        self._error_bits = math.log2(deviation * math.sqrt(params.n) / (params.special_prime or 1))
        self._fresh = self.total([self._error_bits + self._secret_bits + 0.5, self.rounding(2)])
        self.key_switch = cache(self._key_switch)

    @staticmethod
    def total(noises: Sequence[float]) -> float:
        """The error of a sum of independent terms."""
        peak = max(noises)
        return peak + math.log2(sum([4 ** (noise - peak) for noise in noises])) / 2

    def precision(self, noise: float, scale: float) -> float:
        """The bits after the binary point that are right in every slot, or below zero."""
        return math.log2(scale) - noise - _MARGIN_BITS

    def of_input(self, precision: float | None, scale: float) -> float:
        """The error of a ciphertext with this estimated precision, or with none a fresh one's."""
        return self._fresh if precision is None else math.log2(scale) - precision - _MARGIN_BITS

    def rounding(self, parts: int) -> float:
        """What rounding a ciphertext's parts to integers adds. A plaintext has one part."""
        return math.log2(self._params.n / 12) / 2 + (parts - 1) * self._secret_bits

    def _key_switch(self, level: int) -> float:
        """SEAL's digits are not centred. Their mean, half a prime, adds up in the first slot.

        It gains 2n/π there. That is one slot and not the worst of many, so half the margin does.
        """
        peak = math.hypot(*self._params.primes[:level]) * self._params.n / math.pi
        return self.total([math.log2(peak / 2) + self._error_bits, self.rounding(2)])
