"""What a queue does."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, get_args

from ciphermill_core.backends.names import BackendChoice
from ciphermill_service.queue.calls import WaitingCalls
from ciphermill_service.queue.tickets import Ticket as Ticket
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


class Queue(ABC):
    """Shares the workers' time among tenants, by start-time fair queueing (Goyal, Vin and Cheng).

    The short lanes have one account of the seconds that each tenant has used, and the long lanes
    another. The tenant who has used least goes next. An account's *clock* is what the tenant who
    last went had used, and no tenant falls behind it, so being idle saves nothing up. Time that is
    charged while no ticket waits moves the clock along, so using idle workers costs nothing later.

    Delivery is best effort, and no method raises for a lost connection: the janitor offers
    lost tickets again, and whoever waits for a job also polls the ledger.
    """

    def __init__(self) -> None:
        self.watches, self.calls = Watches(), WaitingCalls()
        self._paused: set[asyncio.Event] = set()

    @abstractmethod
    async def offer(self, tickets: Iterable[Ticket]) -> None:
        """Put each ticket in its lane, unless it is there already."""

    @abstractmethod
    async def take(
        self, lanes: Sequence[str], timeout: float, passing: Collection[Ticket] = ()
    ) -> Ticket | None:
        """The next ticket in these lanes, but none of `passing`.

        The first lane that has one decides between short and long. If there is none, it waits for
        at most `timeout`, and may return None earlier for the caller to ask again.
        """

    @abstractmethod
    async def charge(self, ticket: Ticket, seconds: float) -> None:
        """Add to the time that the ticket's tenant has used. It may be a refund."""

    def interrupt(self) -> None:
        """End this process's waits in `take` that pass over tickets, which may now be wanted."""
        for pause in self._paused:
            pause.set()

    async def _pause(self, seconds: float) -> None:
        self._paused.add(pause := asyncio.Event())
        timer = asyncio.get_running_loop().call_later(seconds, pause.set)
        try:
            await pause.wait()
        finally:
            timer.cancel()
            self._paused.remove(pause)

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
