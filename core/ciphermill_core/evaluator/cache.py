"""A cache of parsed objects and precomputed tables, bounded in bytes."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from cachetools import LRUCache

T = TypeVar("T")

_ENTRY_BYTES = 4096


def _size(value: Any) -> int:
    return _ENTRY_BYTES + int(getattr(value, "nbytes", 0))


class Cache:
    """Drops what was used longest ago. A value's size is its `nbytes`, if it has one."""

    def __init__(self, max_bytes: int) -> None:
        self._values = LRUCache[Hashable, Any](max_bytes, getsizeof=_size)
        self._lock = threading.Lock()

    def get(self, key: Hashable, build: Callable[[], T]) -> T:
        with self._lock:
            value = self._values.get(key)
        if value is None:
            value = build()
        # Stored again on a hit too, because an engine grows as it meets new levels.
        with self._lock:
            if _size(value) <= self._values.maxsize:
                self._values[key] = value
            else:
                self._values.pop(key, None)
        return cast(T, value)

    def clear(self) -> None:
        with self._lock:
            self._values.clear()
