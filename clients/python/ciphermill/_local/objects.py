"""The objects that `Local` keeps in place of a service's store."""

import secrets
from collections.abc import Hashable, Iterable
from functools import cached_property
from weakref import WeakValueDictionary

from xxhash import xxh3_128_digest

from ciphermill._errors import NotFoundError
from ciphermill_core.evaluator.inputs import InMemory

_SEED = secrets.randbits(64)


class Own(InMemory):
    """The caller's own operand. SHA-256 would take longer over a large key than loading it does."""

    @cached_property
    def identity(self) -> Hashable:
        return self.size, xxh3_128_digest(self.data, _SEED)


class _HoldingId(str):
    """An id that holds its object, which therefore goes when the last handle on it does."""

    operand: InMemory


class Objects:
    def __init__(self) -> None:
        self._ids = WeakValueDictionary[str, _HoldingId]()

    def add(self, operand: InMemory) -> str:
        name = f"obj_{secrets.token_hex(16)}"
        self._ids[name] = object_id = _HoldingId(name)
        object_id.operand = operand
        return object_id

    def find(self, ids: Iterable[str]) -> dict[str, InMemory]:
        """Those of the objects that exist."""
        return {name: found.operand for name in ids if (found := self._ids.get(name)) is not None}

    def require(self, object_id: str) -> InMemory:
        for operand in self.find([object_id]).values():
            return operand
        detail = f"there is no object with the id {object_id!r} in this process"
        raise NotFoundError("not-found", detail)

    def holding(self, object_id: str) -> str:
        """The same id, as one that keeps its object alive."""
        return self._ids.get(object_id, object_id)

    def delete(self, ids: Iterable[str]) -> None:
        for object_id in ids:
            if (found := self._ids.pop(object_id, None)) is not None:
                del found.operand
