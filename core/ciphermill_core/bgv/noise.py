"""The noise of BGV's product and of its division by a prime."""

import math

from ciphermill_core.rlwe.noise import InvariantNoise


class BgvNoise(InvariantNoise):
    def rounding(self, level: int, parts: int = 2) -> float:
        """SEAL takes the multiple that it subtracts from 0 to t: twice the centred size."""
        return super().rounding(level, parts) + 1

    def product(self, a: float, b: float, level: int) -> float:
        """The mean of that multiple gathers the noise at one root, so a product gains n, not √n."""
        params = self._params
        return a + b + math.log2(params.modulus(level) * params.n)
