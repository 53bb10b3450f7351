"""FV on plain arrays and one step at a time, as the models and the cycle counts run it."""

from ciphermill_core.backends.fv_engine import ArrayEngine
from ciphermill_core.ring.params import RingWithPlainModulus
from ciphermill_overlay.ring_engine import OverlayRingEngine
from ciphermill_overlay.runner import Runner
from ciphermill_overlay.step_queue import ImmediateQueue


class OverlayFvEngine(ArrayEngine):
    """What `Backend.fv` gives, for a runner that has no backend."""

    def __init__(self, runner: Runner, params: RingWithPlainModulus) -> None:
        super().__init__(OverlayRingEngine(ImmediateQueue(runner), params), params.t)
