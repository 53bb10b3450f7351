"""What a backend is: a few heavy operations, with no knowledge of jobs or formats."""

from abc import ABC
from dataclasses import dataclass

from ciphermill_core.backends.fv_engine import AnyFvEngine
from ciphermill_core.backends.integer_engine import IntegerEngine
from ciphermill_core.errors import UnsupportedError
from ciphermill_core.fv.params import FvParams


@dataclass(frozen=True)
class DeviceUsage:
    """Clock cycles that an overlay has counted."""

    cycles: int
    memory_wait_cycles: int
    clock_mhz: float
    simulated: bool


class Backend(ABC):  # noqa: B024 (a backend may leave any engine out)
    """A place to do arithmetic. One thread uses a backend at a time.

    The constructor raises `UnavailableError` where the backend cannot run. Work that it does not
    take raises `UnsupportedError` before any is done; work that goes wrong raises
    `BackendFaultError` and leaves the backend fit for the next call.
    """

    name: str
    threads: int = 1

    def describe(self) -> str:
        """One line on what does the work, such as the instruction set or the profile."""
        return self.name

    def fv(self, params: FvParams) -> AnyFvEngine:
        """Build the tables for these parameters. Slow: callers cache the engine."""
        raise UnsupportedError(f"{self.name} does not run FV")

    def integers(self) -> IntegerEngine:
        raise UnsupportedError(f"{self.name} does not multiply integers")

    def take_usage(self) -> DeviceUsage | None:
        """The cycles counted since the last call, or None for a CPU backend."""
        return None
