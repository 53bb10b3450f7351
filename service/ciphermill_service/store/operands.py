"""Stored objects as the evaluator's inputs and outputs."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from pydantic import TypeAdapter

from ciphermill_core.buffers import Buffer
from ciphermill_core.evaluator.inputs import Operand
from ciphermill_core.summary import Summary
from ciphermill_service.store.interface import DamagedError, Location, Store
from ciphermill_service.store.packs import PackWriter, read_object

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
    """An object would have to be read, by a caller that gave no store to read it from."""


class _StoredOperand(NamedTuple):
    identity: str
    stored: StoredObject
    store: Store | None

    @property
    def summary(self) -> Summary:
        return parse_summary(self.stored.summary)

    @property
    def size(self) -> int:
        return self.stored.location.size

    def read(self) -> Buffer:
        if self.store is None:
            raise NotCachedError
        try:
            return read_object(self.store, self.stored.location)
        except DamagedError as error:
            error.name_object(self.identity)
            raise


def operands_of(objects: Mapping[str, StoredObject], store: Store | None) -> dict[str, Operand]:
    return {name: _StoredOperand(name, stored, store) for name, stored in objects.items()}


class StoredOutputs:
    """Writes a job's outputs to the store. They are durable once `commit` has returned."""

    def __init__(self, store: Store, *, small: bool = False) -> None:
        self._store = store
        self._writer = PackWriter(store, direct=True)
        self._objects: list[StoredObject] = []
        if small:
            self._writer.begin()

    def add(self, pieces: Sequence[Buffer], summary: Summary) -> None:
        for piece in pieces:
            self._writer.write(piece)
        self._objects.append(stored_object(self._writer.end_object(), summary))

    def discard(self) -> None:
        self._writer.abort()
        self._writer, self._objects = PackWriter(self._store, direct=True), []

    def commit(self) -> list[StoredObject]:
        with self._writer:
            self._writer.commit()
        return self._objects
