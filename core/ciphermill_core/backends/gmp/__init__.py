"""The `gmpy2` backend: the reference, the fallback, and the baseline of every speedup."""

import gmpy2

from ciphermill_core.backends.gmp import kronecker
from ciphermill_core.backends.gmp.integer import GmpIntegerEngine
from ciphermill_core.backends.gmp.ring import GmpRingEngine
from ciphermill_core.backends.interface import Backend
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.ring.params import RingParams


class GmpBackend(Backend):
    name = "gmpy2"

    def describe(self) -> str:
        return f"gmpy2 {gmpy2.version()} on {gmpy2.mp_version()}"

    def ring(self, params: RingParams) -> GmpRingEngine:
        return GmpRingEngine(params)

    def integers(self) -> GmpIntegerEngine:
        return GmpIntegerEngine()

    def ring_product(self, a: Words, b: Words, size: int, q: int, control: Control) -> Words:
        control.check()
        return kronecker.ring_product(a, b, size, q)
