"""What a queue does."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from ciphermill_service.queue.watches import Watches

Length = Literal["short", "long"]


def lane_name(backend: str, length: Length) -> str:
    return f"{backend}:{length}"


def lane_backend(lane: str) -> str:
    return lane.partition(":")[0]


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
