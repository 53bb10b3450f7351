"""Calls that wait in memory for this process's own worker, behind the same tickets as jobs."""

import asyncio
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ciphermill_core.evaluator.evaluator import Outcome
from ciphermill_core.evaluator.operation import Unit
from ciphermill_core.summary import Summary
from ciphermill_service.queue.tickets import Ticket
from ciphermill_service.store.operands import StoredObject


class Computed(NamedTuple):
    """`outputs` are pieces of frames. `host` is the kind that the worker's times are kept under."""

    outcome: Outcome
    outputs: list[bytes]
    budgets: list[float] | None
    host: str
    started_at: float


@dataclass(frozen=True, eq=False)
class WaitingCall:
    """`summaries` has each of the `operands`, which are in frames, by name and in order.

    Its `result` is None if anything went wrong.
    """

    ticket: Ticket
    op: str
    request: dict[str, Any]
    objects: dict[str, StoredObject]
    operands: memoryview
    summaries: Mapping[str, Summary]
    units: Sequence[Unit]
    result: asyncio.Future[Computed | None]


class WaitingCalls:
    def __init__(self) -> None:
        self._waiting: dict[Ticket, deque[WaitingCall]] = {}
        self._had_last_turn: set[Ticket] = set()

    def __contains__(self, ticket: Ticket) -> bool:
        return ticket in self._waiting

    def add(self, call: WaitingCall) -> None:
        self._waiting.setdefault(call.ticket, deque()).append(call)

    def take(self, ticket: Ticket) -> WaitingCall | None:
        """The oldest call, but never twice in a row, so that the tenant's jobs get turns too."""
        if ticket in self._had_last_turn or ticket not in self._waiting:
            self._had_last_turn.discard(ticket)
            return None
        self._had_last_turn.add(ticket)
        call = self._waiting[ticket][0]
        self.withdraw(call)
        return call

    def withdraw(self, call: WaitingCall) -> bool:
        """False if a worker has taken it."""
        waiting = self._waiting.get(call.ticket)
        if not waiting or call not in waiting:
            return False
        waiting.remove(call)
        if not waiting:
            del self._waiting[call.ticket]
        return True
