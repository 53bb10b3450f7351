"""The queue of a service that is one process."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from ciphermill_service.queue.interface import Queue, Ticket, lane_length


class _Account:
    """The tickets in the lanes of one length, and the seconds that each tenant has used there."""

    def __init__(self) -> None:
        self.tickets: dict[Ticket, float] = {}  # each with what its tenant had used
        self.used: dict[str, float] = {}
        self.clock = 0.0

    def add(self, tenant: str, seconds: float) -> float:
        self.used[tenant] = max(self.clock, self.used.get(tenant, 0) + seconds)
        return self.used[tenant]


class LocalQueue(Queue):
    def __init__(self) -> None:
        super().__init__()
        self._accounts: defaultdict[str, _Account] = defaultdict(_Account)

    async def offer(self, tickets: Iterable[Ticket]) -> None:
        for ticket in tickets:
            account = self._accounts[lane_length(ticket.lane)]
            if ticket not in account.tickets:
                account.tickets[ticket] = account.add(ticket.tenant, 0)
                self.interrupt()

    async def take(
        self, lanes: Sequence[str], timeout: float, passing: Collection[Ticket] = ()
    ) -> Ticket | None:
        if ticket := self._pop(lanes, passing):
            return ticket
        await self._pause(timeout)
        return None

    async def charge(self, ticket: Ticket, seconds: float) -> None:
        account = self._accounts[lane_length(ticket.lane)]
        used = account.add(ticket.tenant, seconds)
        account.tickets.update({t: used for t in account.tickets if t.tenant == ticket.tenant})
        if not account.tickets:
            account.clock = used

    async def announce(self, job_ids: Sequence[str], *, ended: bool) -> None:
        self.watches.tell(job_ids, ended)

    def _pop(self, lanes: Sequence[str], passing: Collection[Ticket]) -> Ticket | None:
        wanted = {
            ticket: (used, lanes.index(ticket.lane), ticket.tenant)
            for account in self._accounts.values()
            for ticket, used in account.tickets.items()
            if ticket.lane in lanes and ticket not in passing
        }
        if not wanted:
            return None
        length = lane_length(lanes[min(rank for _, rank, _ in wanted.values())])
        ticket = min((t for t in wanted if lane_length(t.lane) == length), key=wanted.__getitem__)
        account = self._accounts[length]
        account.clock = max(account.clock, account.tickets.pop(ticket))
        return ticket
