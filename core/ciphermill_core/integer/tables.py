"""What an engine works out once for a key that is used again and again."""

import threading
from collections import Counter
from collections.abc import Callable
from typing import Protocol, TypeVar, cast

from ciphermill_core.backends.integer_engine import IntegerEngine

#: The parameter sets whose every term fits in a table, with the cache at its default size.
TABLE_SIZES = ("toy", "small")


class _Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


SizedT = TypeVar("SizedT", bound=_Sized)


class Tables:
    """One key's tables. It keeps none until whoever holds the key gives it `room`, in bytes."""

    def __init__(self) -> None:
        self.room = 0
        self.nbytes = 0
        self._kept: dict[tuple[str, IntegerEngine], _Sized | None] = {}
        self._uses = Counter[tuple[str, IntegerEngine]]()
        self._lock = threading.Lock()

    def get(
        self,
        name: str,
        engine: IntegerEngine,
        build: Callable[[], SizedT | None],
        *,
        size: int | None,
        uses: int,
        worth: int,
    ) -> SizedT | None:
        """The table, for so many more `uses`. `size` is None if the engine has no such table.

        It is built once the uses reach `worth`, which is about as many as pay for building it.
        """
        if size is None:
            return None
        with self._lock:
            key = name, engine
            self._uses[key] += uses
            fits = self.nbytes + size <= self.room
            if key not in self._kept and fits and self._uses[key] >= worth:
                # A build that is stopped, say for the time it takes, waits for as many uses again.
                self._uses[key] = 0
                self._kept[key] = table = build()
                self.nbytes += table.nbytes if table else 0
            return cast(SizedT | None, self._kept.get(key))
