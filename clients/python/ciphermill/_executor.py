"""What sessions and arithmetic need of whatever computes: a service, or this process."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from ciphermill import _sources
from ciphermill._flows import Flow
from ciphermill._models import Job, StoredObject
from ciphermill._sources import Source
from ciphermill_core.buffers import Buffer
from ciphermill_core.evaluator.calls import operand_id

Request: TypeAlias = Mapping[str, Any]
Given: TypeAlias = Source | Buffer | StoredObject
"""An object's bytes or path, or a stored object or its id."""


def run_on(backend: str, profile: str | None) -> dict[str, str]:
    """The fields of a request that say what runs it. An older service knows no `profile`."""
    return {"backend": backend} if profile is None else {"backend": backend, "profile": profile}


class OperandId(str):
    """Stands in a request for one of its call's `Operands`."""


class Operand(NamedTuple):
    """`budget` is the noise estimate of a ciphertext that an earlier call returned."""

    data: Buffer
    kind: str | None
    budget: float | None


class Operands:
    """The objects that go with one call and do not outlast it."""

    def __init__(self) -> None:
        self.items: dict[str, Operand] = {}

    def add(self, given: Given, kind: str | None, budget: float | None = None) -> str:
        """The id to name it by. It is checked to be of this kind, unless it is stored already."""
        if isinstance(given, StoredObject):
            return given.id
        if stored := _sources.stored_id(given):
            return stored
        return self.add_bytes(_sources.read(given), kind, budget)

    def add_bytes(self, data: Buffer, kind: str | None, budget: float | None = None) -> str:
        name = OperandId(operand_id(kind, len(self.items)))
        self.items[name] = Operand(data, kind, budget)
        return name


class Results(NamedTuple):
    """A job's outputs, and their noise estimates if they have any."""

    contents: list[bytes]
    budgets: Sequence[float] | None


class Key(NamedTuple):
    """A stored key. Its scheme is known unless it was given by its id alone."""

    id: str
    scheme: str | None


class Executor(ABC):
    @abstractmethod
    def _compute(self, request: Request, operands: Operands) -> Flow[Results]:
        """Run a job and return its outputs. Nothing is kept."""

    @abstractmethod
    def _compute_stored(self, request: Request, operands: Operands) -> Flow[tuple[Job, list[str]]]:
        """Run a job and keep its outputs. Returns the job and their ids."""

    @abstractmethod
    def _store(self, operands: Operands) -> Flow[dict[str, str]]:
        """Keep the operands. Returns the lasting id for each of their own."""

    @abstractmethod
    def _store_key(self, key: Given, kind: str) -> Flow[Key]:
        """Keep a key for later jobs, unless the same bytes are kept already."""

    @abstractmethod
    def _fetch(self, ids: Sequence[str]) -> Flow[list[bytes]]: ...

    @abstractmethod
    def _scheme_of(self, object_id: str) -> Flow[str | None]: ...

    @abstractmethod
    def _find(self, object_id: str) -> Flow[tuple[str, str | None]]:
        """A stored object's id, in the form that a handle should hold, and its kind."""

    @abstractmethod
    def _delete(self, ids: Sequence[str]) -> Flow[None]: ...
