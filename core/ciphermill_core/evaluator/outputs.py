"""Where a job's results go."""

from collections.abc import Sequence
from typing import Protocol

from ciphermill_core.buffers import Buffer
from ciphermill_core.summary import Summary


class Outputs(Protocol):
    def add(self, pieces: Sequence[Buffer], summary: Summary) -> None:
        """Take the next output, which is these pieces end to end."""

    def discard(self) -> None:
        """Drop all that was added, and be ready to start again."""


class InMemoryOutputs:
    def __init__(self) -> None:
        self.contents: list[bytes] = []
        self.summaries: list[Summary] = []

    def add(self, pieces: Sequence[Buffer], summary: Summary) -> None:
        self.contents.append(b"".join(pieces))
        self.summaries.append(summary)

    def discard(self) -> None:
        self.contents.clear()
        self.summaries.clear()
