"""The objects that a job names, wherever their bytes are."""

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeVar, cast

from ciphermill_core.buffers import Buffer
from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError
from ciphermill_core.evaluator.cache import Cache
from ciphermill_core.summary import Summary

T = TypeVar("T")


class Operand(Protocol):
    """One object."""

    @property
    def summary(self) -> Summary: ...

    @property
    def size(self) -> int: ...

    @property
    def identity(self) -> Hashable:
        """Equal only for objects with the same bytes. What is made of them is cached under it."""

    def read(self) -> Buffer: ...


@dataclass(eq=False)
class InMemory:
    """An operand that is at hand. Different owners never share a cache entry."""

    data: Buffer
    summary: Summary
    owner: str = ""

    @property
    def size(self) -> int:
        return len(self.data)

    @cached_property
    def identity(self) -> Hashable:
        return self.owner, hashlib.sha256(self.data).digest()

    def read(self) -> Buffer:
        return self.data


class Inputs:
    """Reads and parses one job's objects by id. A parser's error comes out naming the object."""

    def __init__(
        self,
        operands: Mapping[str, Operand],
        cache: Cache,
        pool: Executor | None = None,
        control: Control | None = None,
    ) -> None:
        #: Cancels the checking of a large request, which can take seconds.
        self.control = control or Control()
        self._operands = operands
        self._cache = cache
        self._pool = pool
        #: A request and its plan. A caller may hand it on to a repeat of that request.
        self.latest_plan: tuple[object, Any] = None, None

    def __contains__(self, object_id: str) -> bool:
        return object_id in self._operands

    def summary(self, object_id: str) -> Summary:
        return self._operands[object_id].summary

    def size(self, object_id: str) -> int:
        return self._operands[object_id].size

    def identity(self, object_id: str) -> Hashable:
        """The object's key in a cache. An id is not one: `operand_0` differs from call to call."""
        return self._operands[object_id].identity

    def check(self, object_id: str, check: Callable[[Summary], T]) -> T:
        """Apply a check to the object's summary, which needs no read."""
        return _naming(object_id, check, self._operands[object_id].summary)

    def load(self, object_id: str, parse: Callable[[Buffer], T]) -> T:
        return _naming(object_id, parse, self._operands[object_id].read())

    def load_many(self, object_ids: Sequence[str], parse: Callable[[Buffer], T]) -> dict[str, T]:
        """Load each distinct object once, on several threads where that pays."""
        distinct = list(dict.fromkeys(object_ids))
        apply = self._pool.map if self._pool and len(distinct) > 2 else map
        values = apply(lambda object_id: self.load(object_id, parse), distinct)
        return dict(zip(distinct, values, strict=True))

    def cached(self, object_id: str, parse: Callable[[Buffer], T]) -> T:
        """Like `load`, but kept between jobs. `parse` is part of the key, so not a lambda."""
        key = self.identity(object_id), parse
        return self._cache.get(key, lambda: self.load(object_id, parse))

    @property
    def cache_bytes(self) -> int:
        """The most that `cached` keeps in all."""
        return self._cache.max_bytes

    def once(self, request: object, plan: Callable[[], T]) -> T:
        """Share a request's plan between its estimate and its runs, which must not change it."""
        if self.latest_plan[0] is not request:
            self.latest_plan = request, plan()
        return cast(T, self.latest_plan[1])


def _naming(object_id: str, function: Callable[[Any], T], argument: object) -> T:
    try:
        return function(argument)
    except BadInputError as error:
        error.object_id = object_id
        raise
