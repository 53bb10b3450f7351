"""Flows for objects."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import IO, Generic, NamedTuple
from urllib.parse import quote

from pydantic import BaseModel

from ciphermill import _sources
from ciphermill._errors import ServiceError
from ciphermill._executor import Operand
from ciphermill._flows import Call, Flow, T
from ciphermill._models import StoredObject
from ciphermill._sources import FilePath, Reference, Source, id_of
from ciphermill._transport import Link
from ciphermill_core import frames
from ciphermill_core.buffers import Buffer
from ciphermill_core.secrecy import refuse_secrets

FRAMES = {"Content-Type": frames.MEDIA_TYPE}
_OBJECTS_A_REQUEST = 16384
# Noise estimates go in the query, and so many fit within the limit on a request's head.
MOST_BUDGETS = 4096


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = None


class _FileSink(NamedTuple):
    file: IO[bytes]

    def restart(self) -> None:
        self.file.seek(0)
        self.file.truncate()

    def write(self, chunk: bytes) -> None:
        self.file.write(chunk)


def upload(
    link: Link, source: Source | Buffer, *, kind: str | None = None, expires_in: float | None = None
) -> Flow[StoredObject]:
    """Stream an object to the service. With `kind` it is checked at once.

    A secret key is refused before anything is sent.
    """
    body = [_public(source, kind)]
    reply = yield Call("POST", "/v1/objects", {"kind": kind, "expires_in": expires_in}, body=body)
    return StoredObject.model_validate_json(reply.content)


def upload_once(
    link: Link, source: Source | Buffer, *, kind: str | None = None
) -> Flow[StoredObject]:
    """Upload an object, unless you already have a copy on the service that never expires."""
    data = _public(source, kind)
    reply = yield Call("GET", "/v1/objects", {"sha256": hashlib.sha256(data).hexdigest()})
    for held in Page[StoredObject].model_validate_json(reply.content).items:
        if held.expires_at is None and kind in (None, held.kind):
            return held
    return (yield from upload(link, data, kind=kind))


def upload_many(
    link: Link,
    sources: Iterable[Source | Buffer],
    *,
    kind: str | None = None,
    expires_in: float | None = None,
) -> Flow[list[StoredObject]]:
    """Upload many objects in one request."""
    operands = [Operand(_sources.read(source), kind, None) for source in sources]
    return (yield from upload_operands(operands, kind, expires_in))


def upload_operands(
    operands: Sequence[Operand], kind: str | None, expires_in: float | None
) -> Flow[list[StoredObject]]:
    for operand in operands:
        _public(operand.data, kind)
    stored: list[StoredObject] = []
    budgeted = any(operand.budget is not None for operand in operands)
    for group in _groups(operands, MOST_BUDGETS if budgeted else _OBJECTS_A_REQUEST):
        options = {"kind": kind, "expires_in": expires_in, **budget_option(group)}
        body = frames.join(operand.data for operand in group)
        reply = yield Call("POST", "/v1/objects/upload", options, FRAMES, body=body)
        stored += Page[StoredObject].model_validate_json(reply.content).items
    return stored


def budget_option(operands: Iterable[Operand]) -> dict[str, str | None]:
    """The query that gives the operands' noise estimates. An older service ignores it."""
    texts = ("" if each.budget is None else f"{each.budget:.1f}" for each in operands)
    return {"noise_budget_bits": ",".join(texts).rstrip(",") or None}


def download(link: Link, stored: Reference) -> Flow[bytes]:
    """An object's bytes."""
    return (yield Call("GET", _path(stored))).content


def download_to(link: Link, stored: Reference, path: FilePath) -> Flow[None]:
    """Stream an object into a file, which appears only once it is whole."""
    with _sources.replacing(path) as file:
        yield Call("GET", _path(stored), sink=_FileSink(file))


def download_many(link: Link, objects: Iterable[Reference]) -> Flow[list[bytes]]:
    """Download many objects in one request."""
    contents: list[bytes] = []
    for ids in _groups(list(map(id_of, objects))):
        received = frames.Collector()
        yield Call("POST", "/v1/objects/download", json={"ids": ids}, sink=received)
        contents += frames_of(received, len(ids))
    return contents


def frames_of(received: frames.Collector, least: int) -> list[bytes]:
    if not received.is_whole or len(received.contents) < least:
        raise ServiceError("unexpected-reply", "the reply is cut short, or is not Ciphermill's")
    return received.contents


def delete(link: Link, *objects: Reference) -> Flow[None]:
    """Remove objects. Those already gone are ignored."""
    for ids in _groups([each for stored in objects for each in id_of(stored).split(",")]):
        yield Call("POST", "/v1/objects/delete", json={"ids": ids})


def info(link: Link, stored: Reference) -> Flow[StoredObject]:
    """What the service knows of an object."""
    return StoredObject.model_validate_json((yield Call("GET", f"{_path(stored)}/info")).content)


def list_objects(
    link: Link, *, kind: str | None = None, limit: int = 100
) -> Flow[list[StoredObject]]:
    """Your objects, newest first."""
    return (yield from paged("/v1/objects", Page[StoredObject], limit, kind=kind))


def paged(path: str, model: type[Page[T]], limit: int, **filters: str | None) -> Flow[list[T]]:
    items: list[T] = []
    cursor = None
    while len(items) < limit:
        options = {**filters, "limit": min(limit - len(items), 500), "cursor": cursor}
        page = model.model_validate_json((yield Call("GET", path, options)).content)
        items += page.items
        if (cursor := page.next) is None:
            break
    return items


def _public(source: Source | Buffer, kind: str | None) -> Buffer:
    data = _sources.read(source)
    refuse_secrets(data, plaintext=kind == "plaintext")
    return data


def _path(stored: Reference) -> str:
    return f"/v1/objects/{quote(id_of(stored), safe='')}"


def _groups(items: Sequence[T], size: int = _OBJECTS_A_REQUEST) -> list[Sequence[T]]:
    return [items[i : i + size] for i in range(0, len(items), size)]
