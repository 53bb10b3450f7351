"""What a backend is: a few heavy operations, with no knowledge of jobs or formats."""

from abc import ABC
from dataclasses import dataclass

from ciphermill_core.backends.fv_engine import ArrayEngine
from ciphermill_core.backends.integer_engine import IntegerEngine
from ciphermill_core.backends.ring_engine import AnyRingEngine
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.errors import UnsupportedError
from ciphermill_core.ring.params import RingParams, RingWithPlainModulus


@dataclass(frozen=True)
class DeviceUsage:
    """Clock cycles that an overlay has counted."""

    cycles: int
    memory_wait_cycles: int
    clock_mhz: float
    simulated: bool


class Backend(ABC):
    """A place to do arithmetic. One thread uses a backend at a time.

    The constructor raises `UnavailableError` where the backend cannot run. Work that it does not
    take raises `UnsupportedError` before any is done; work that goes wrong raises
    `BackendFaultError` and leaves the backend fit for the next call.
    """

    name: str
    threads: int = 1
    #: Which of the overlay's profiles this is. What one profile has loaded is no use to another.
    profile: str | None = None

    def describe(self) -> str:
        """One line on what does the work, such as the instruction set or the profile."""
        return self.name

    def ring(self, params: RingParams) -> AnyRingEngine:
        """Build the tables for these parameters. Slow: callers cache the engine."""
        raise UnsupportedError(f"{self.name} does not run FV")

    def fv(self, params: RingWithPlainModulus) -> ArrayEngine:
        """The ring engine, on plain arrays."""
        return ArrayEngine(self.ring(params), params.t)

    def integers(self) -> IntegerEngine:
        raise UnsupportedError(f"{self.name} does not multiply integers")

    def ring_product(self, a: Words, b: Words, size: int, q: int, control: Control) -> Words:
        """a·b in Z_q[x]/(x^size + 1), for any q from 2 to 2^4096 and a power of two up to 2^22.

        Polynomials are C-contiguous arrays as in `ring.limbs`. Operands have 1 to `size`
        coefficients and the result has `size`. Checks `control`, but does not advance it.
        """
        raise UnsupportedError(f"{self.name} does not multiply polynomials")

    def finish(self) -> None:  # noqa: B027
        """Wait for the work whose results have not been stored. An overlay's engines queue it."""

    def abandon(self) -> None:  # noqa: B027
        """Give up that work, and its results. What was loaded stays good."""

    def reset(self) -> None:  # noqa: B027
        """Drop any state that a wrong result may have come from. What was loaded stays good."""

    def host_seconds(self) -> float:
        """On an overlay, a clock of this thread's processor time that stands still in a launch."""
        return 0.0

    def take_usage(self) -> DeviceUsage | None:
        """The cycles counted since the last call, or None for a CPU backend."""
        return None
