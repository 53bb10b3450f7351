"""What a queue does."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, get_args

from ciphermill_core.backends.names import BackendChoice
from ciphermill_service.queue.watches import Watches

Length = Literal["short", "long"]

#: In place of a backend in a lane's name: `auto` jobs that a board's worker could not run.
ANY_PROCESSOR = "cpu"


def lane_name(backend: str, length: Length) -> str:
    return f"{backend}:{length}"


LANES = [
    lane_name(backend, length)
    for backend in (*get_args(BackendChoice), ANY_PROCESSOR)
    for length in get_args(Length)
]


def lane_backend(lane: str) -> str:
    return lane.partition(":")[0]


def lane_length(lane: str) -> Length:
    return "long" if lane.endswith(":long") else "short"


class Ticket(NamedTuple):
    """A tenant has jobs waiting in a lane."""

    lane: str
    tenant: str


class Queue(ABC):
    """Delivery is best effort, and no method raises for a lost connection: the janitor offers
    lost tickets again, and whoever waits for a job also polls the ledger."""

    def __init__(self) -> None:
        self.watches = Watches()

    @abstractmethod
    async def offer(self, tickets: Iterable[Ticket]) -> None:
        """Put each ticket at the back of its lane, unless it is there already."""

    @abstractmethod
    async def take(self, lanes: Sequence[str], timeout: float) -> Ticket | None:
        """The ticket at the front of the first lane that has one, waiting for one if need be."""

    @abstractmethod
    async def announce(self, job_ids: Sequence[str], *, ended: bool) -> None:
        """Wake the `watches` of every listening process on these jobs."""

    async def listen(self) -> None:  # noqa: B027 (a queue in one process has nothing to relay)
        """Relay other processes' announcements to `watches`, until cancelled."""

    async def take_turn(self, chore: str, seconds: float) -> bool:
        """Whether this process should do a chore that one process should do every `seconds`."""
        return True

    async def reachable(self) -> bool:
        return True

    async def close(self) -> None:  # noqa: B027
        """Drop connections."""
