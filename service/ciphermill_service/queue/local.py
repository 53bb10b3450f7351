"""The queue of a service that is one process."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ciphermill_service.queue.interface import Queue, Ticket


class LocalQueue(Queue):
    def __init__(self) -> None:
        super().__init__()
        self._lanes: defaultdict[str, dict[Ticket, None]] = defaultdict(dict)  # ordered sets
        self._takers: dict[asyncio.Event, Sequence[str]] = {}

    async def offer(self, tickets: Iterable[Ticket]) -> None:
        for ticket in tickets:
            self._lanes[ticket.lane].setdefault(ticket)
            for wake, lanes in self._takers.items():
                if ticket.lane in lanes:
                    wake.set()

    async def take(self, lanes: Sequence[str], timeout: float) -> Ticket | None:
        if ticket := self._pop(lanes):
            return ticket
        wake = asyncio.Event()
        self._takers[wake] = lanes
        timer = asyncio.get_running_loop().call_later(timeout, wake.set)
        try:
            await wake.wait()
        finally:
            timer.cancel()
            del self._takers[wake]
        return self._pop(lanes)

    async def announce(self, job_ids: Sequence[str], *, ended: bool) -> None:
        self.watches.tell(job_ids, ended)

    def _pop(self, lanes: Sequence[str]) -> Ticket | None:
        for lane in lanes:
            if ticket := next(iter(self._lanes[lane]), None):
                del self._lanes[lane][ticket]
                return ticket
        return None
