"""The noise of FV's product."""

import math

from ciphermill_core.rlwe.noise import InvariantNoise
from ciphermill_core.rlwe.params import RlweParams

# After several products, noise gathers at the root where the secret is largest, which is about
# √(ln n) times its typical size.
_SECRET_PEAK_BITS = 1.6


class NoiseModel(InvariantNoise):
    def __init__(self, params: RlweParams) -> None:
        super().__init__(params)
        growth = math.log2(params.t * math.sqrt(params.n / 12))
        self._product_bits = growth + self._secret_bits + _SECRET_PEAK_BITS

    def product(self, a: float, b: float, level: int) -> float:
        return self.total([a, b]) + self._product_bits
