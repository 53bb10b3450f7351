"""The objects that a job names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple, TypeVar

from pydantic import TypeAdapter

from ciphermill_core.buffers import Buffer
from ciphermill_core.errors import BadInputError
from ciphermill_core.summary import Summary
from ciphermill_service.operations.cache import Cache
from ciphermill_service.problems import refusal
from ciphermill_service.store.interface import DamagedError, Location, Store
from ciphermill_service.store.packs import read_object

T = TypeVar("T")

_SUMMARY = TypeAdapter(Summary)


class StoredObject(NamedTuple):
    """`summary` is a `Summary` as JSON."""

    location: Location
    kind: str | None
    summary: str


def stored_object(location: Location, summary: Summary) -> StoredObject:
    text = _SUMMARY.dump_json(summary, exclude_defaults=True).decode()
    return StoredObject(location, summary.kind, text)


@lru_cache(maxsize=256)
def parse_summary(text: str) -> Summary:
    return _SUMMARY.validate_json(text)


class NotCachedError(Exception):
    """An object would have to be read, by `Inputs` that has no store."""


class Inputs:
    """Reads and parses objects by id. An error from a parser comes out naming the object."""

    def __init__(
        self,
        objects: Mapping[str, StoredObject],
        store: Store | None,
        cache: Cache,
        pool: Executor | None = None,
    ) -> None:
        self._objects = objects
        self._store = store
        self._cache = cache
        self._pool = pool

    def summary(self, object_id: str) -> Summary:
        return parse_summary(self._objects[object_id].summary)

    def size(self, object_id: str) -> int:
        return self._objects[object_id].location.size

    def check(self, object_id: str, check: Callable[[Summary], T]) -> T:
        """Apply a check to the object's summary, which needs no read."""
        with _blaming(object_id):
            return check(self.summary(object_id))

    def load(self, object_id: str, parse: Callable[[Buffer], T]) -> T:
        if self._store is None:
            raise NotCachedError
        with _blaming(object_id):
            return parse(read_object(self._store, self._objects[object_id].location))

    def load_many(self, object_ids: Sequence[str], parse: Callable[[Buffer], T]) -> dict[str, T]:
        """Load each distinct object once, on several threads where that pays."""
        distinct = list(dict.fromkeys(object_ids))
        apply = self._pool.map if self._pool and len(distinct) > 2 else map
        values = apply(lambda object_id: self.load(object_id, parse), distinct)
        return dict(zip(distinct, values, strict=True))

    def cached(self, object_id: str, parse: Callable[[Buffer], T]) -> T:
        """Like `load`, but kept between jobs. `parse` is part of the key, so not a lambda."""
        return self._cache.get((object_id, parse), lambda: self.load(object_id, parse))


@contextmanager
def _blaming(object_id: str) -> Iterator[None]:
    try:
        yield
    except BadInputError as error:
        raise refusal(error, object=object_id) from error
    except DamagedError as error:
        error.problem.object = object_id
        raise
