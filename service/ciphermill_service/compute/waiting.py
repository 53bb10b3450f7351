"""The child's wait for its next order, during which it gives memory back."""

import select
import time
from typing import BinaryIO

from ciphermill_core import allocator
from ciphermill_core.backends import native


class Orders:
    """Lines from the worker, which sends each only after the reply to the one before.

    Kept memory saves the next job its page faults. So it goes only once a period, between orders,
    and the kernels' scratch only if a whole period has not used it.
    """

    def __init__(self, pipe: BinaryIO, period_s: float = 5) -> None:
        self._pipe, self._period_s = pipe, period_s
        self._due = time.monotonic() + period_s

    def next_line(self) -> bytes:
        """It is empty once the pipe has closed."""
        while True:
            if time.monotonic() >= self._due:
                native.release_unused_scratch()
                allocator.release_freed_memory()
                self._due = time.monotonic() + self._period_s
            if select.select([self._pipe], [], [], max(0, self._due - time.monotonic()))[0]:
                return self._pipe.readline()
