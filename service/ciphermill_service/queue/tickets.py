"""What a queue holds in place of jobs."""

from typing import NamedTuple


class Ticket(NamedTuple):
    """A tenant has jobs waiting in a lane."""

    lane: str
    tenant: str
