"""Takes in the bytes of an upload, and inspects each object before anything is published."""

import hashlib
import time
from collections.abc import Sequence
from itertools import chain, repeat
from typing import NamedTuple

from ciphermill_core.frames import HEADER as FRAME_HEADER
from ciphermill_service.ids import new_id
from ciphermill_service.objects.inspection import inspect
from ciphermill_service.objects.repository import NewObject
from ciphermill_service.problems import ProblemError, too_large
from ciphermill_service.settings import Limits
from ciphermill_service.store.operands import stored_object
from ciphermill_service.store.packs import PackWriter
from ciphermill_service.tenants import metering
from ciphermill_service.tenants.repository import most_rows, row_quota_error, storage_quota_error


class Declared(NamedTuple):
    """What an object's owner says of it: its kind, and a ciphertext's noise budget."""

    kind: str | None
    budget: float | None


class Intake:
    """A body that is one object. Its methods block.

    The first objects are as `declared`, and any others are of `kind`.
    """

    def __init__(
        self,
        writer: PackWriter,
        limits: Limits,
        room_bytes: int,
        kind: str | None,
        expires_in: float | None,
        declared: Sequence[Declared] = (),
    ) -> None:
        self._writer = writer
        self._limits = limits
        self._room_bytes = room_bytes
        self._declared = chain(declared, repeat(Declared(kind, None)))
        self._expires_in = expires_in
        self._objects: list[NewObject] = []
        self._hash = hashlib.sha256()
        self._size = 0
        self.taken_bytes = 0

    def expect(self, body_bytes: int) -> None:
        """Refuse a body by its declared length, before any of it is read."""
        self._check_size(body_bytes)

    def feed(self, chunks: Sequence[bytes]) -> None:
        for chunk in chunks:
            self._take(memoryview(chunk))

    def finish(self, chunks: Sequence[bytes]) -> list[NewObject]:
        """Take the last chunks and make every object durable."""
        self.feed(chunks)
        self._end_body()
        self._writer.commit()
        return self._objects

    def _take(self, data: memoryview) -> None:
        self._size += len(data)
        self.taken_bytes += len(data)
        self._check_size(self._size)
        self._hash.update(data)
        self._writer.write(data)

    def _end_body(self) -> None:
        self._end_object()

    def _check_size(self, size: int) -> None:
        if size > self._limits.max_object_bytes:
            raise too_large("the object", self._limits.max_object_bytes, "bytes")
        if size > self._room_bytes:
            raise storage_quota_error(self._limits.max_storage_bytes)

    def _end_object(self) -> None:
        metering.checkpoint()
        kind, budget = next(self._declared)
        summary = inspect(*self._writer.peek(), kind).with_budget(budget)
        stored = stored_object(self._writer.end_object(), summary)
        now = time.time()
        expires_at = None if self._expires_in is None else now + self._expires_in
        self._objects.append(
            NewObject(new_id("obj"), stored, self._hash.hexdigest(), now, expires_at)
        )
        self._room_bytes -= self._size
        self._hash, self._size = hashlib.sha256(), 0


class FramedIntake(Intake):
    """A body of several objects, each after its length."""

    _header = b""
    _due = 0

    def expect(self, body_bytes: int) -> None:
        """Each frame is judged by its own header instead."""

    def _take(self, data: memoryview) -> None:
        try:
            while data:
                data = self._take_content(data) if self._due else self._take_header(data)
        except ProblemError as error:
            error.problem.index = len(self._objects)
            raise

    def _take_header(self, data: memoryview) -> memoryview:
        wanted = FRAME_HEADER.size - len(self._header)
        self._header += data[:wanted]
        if len(self._header) == FRAME_HEADER.size:
            if len(self._objects) == self._limits.max_request_objects:
                raise too_large("the request", self._limits.max_request_objects, "objects")
            if len(self._objects) == most_rows(self._limits.max_storage_bytes):
                raise row_quota_error(self._limits.max_storage_bytes)
            (self._due,) = FRAME_HEADER.unpack(self._header)
            self._header = b""
            self._check_size(self._due)
            if not self._due:
                self._end_object()
        return data[wanted:]

    def _take_content(self, data: memoryview) -> memoryview:
        piece = data[: self._due]
        super()._take(piece)
        self._due -= len(piece)
        if not self._due:
            self._end_object()
        return data[len(piece) :]

    def _end_body(self) -> None:
        if self._header or self._due:
            where = f"{self._due:,} bytes short of" if self._due else "inside the length of"
            detail = f"the body ends {where} its last object"
            raise ProblemError(400, "length-mismatch", detail, index=len(self._objects))
