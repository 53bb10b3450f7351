"""Cancellation and progress for work in flight."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.errors import CancelledError

T = TypeVar("T")

_CANCELLED, _DONE, _TOTAL = range(3)
_ITEMS_BETWEEN_CHECKS = 256


class Control:
    """Three 32-bit words: a cancel flag, units done, and units in all.

    They are plain memory so that kernels can poll them without the GIL, and so that another
    process can watch and cancel the work when `words` lies in a shared mapping.

    Whoever drives the work calls `begin`; a backend calls `check` at least every 100 ms and
    `advance` by the units that its interface method names.
    """

    WORDS = 3

    def __init__(self, words: NDArray[np.uint32] | None = None) -> None:
        self.words = np.zeros(self.WORDS, np.uint32) if words is None else words

    def cancel(self) -> None:
        self.words[_CANCELLED] = 1

    def check(self) -> None:
        """Raise `CancelledError` if the work has been cancelled."""
        if self.words[_CANCELLED]:
            raise CancelledError

    def checking(self, items: Iterable[T]) -> Iterator[T]:
        """The items, for a loop of many short steps, with a `check` every few hundred."""
        rest = iter(items)
        while some := list(islice(rest, _ITEMS_BETWEEN_CHECKS)):
            self.check()
            yield from some

    def begin(self, total: int) -> None:
        self.words[_DONE] = 0
        self.words[_TOTAL] = total

    def advance(self, units: int = 1) -> None:
        self.words[_DONE] += units

    @property
    def progress(self) -> float:
        """The share of the work that is done, from 0 to 1."""
        total = int(self.words[_TOTAL])
        return min(1.0, int(self.words[_DONE]) / total) if total else 0.0
