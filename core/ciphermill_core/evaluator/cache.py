"""A cache of parsed objects and precomputed tables, bounded in bytes."""

import threading
from collections.abc import Callable, Hashable
from operator import itemgetter
from typing import Any, TypeVar

from cachetools import LRUCache

T = TypeVar("T")

_ENTRY_BYTES = 4096


def _size(value: Any) -> int:
    return _ENTRY_BYTES + int(getattr(value, "nbytes", 0))


class Cache:
    """Drops what was used longest ago. A value's size is its `nbytes`, if it has one."""

    def __init__(self, max_bytes: int) -> None:
        self._values = LRUCache[Hashable, tuple[Any, int]](max_bytes, getsizeof=itemgetter(1))
        self._lock = threading.Lock()

    @property
    def max_bytes(self) -> int:
        return int(self._values.maxsize)

    def get(self, key: Hashable, build: Callable[[], T]) -> T:
        value: T
        try:
            with self._lock:
                value, counted = self._values[key]
        except KeyError:
            counted = 0
        if not counted:
            value = build()
        # Measured again on a hit too, because an engine grows as it meets new levels.
        if (size := _size(value)) != counted:
            with self._lock:
                if size <= self._values.maxsize:
                    self._values[key] = value, size
                else:
                    self._values.pop(key, None)
        return value

    def clear(self) -> None:
        with self._lock:
            self._values.clear()
