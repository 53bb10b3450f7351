"""Flows for objects."""

import hashlib
import struct
from collections.abc import Iterable, Sequence
from typing import Generic
from urllib.parse import quote

from pydantic import BaseModel

from ciphermill import _sources
from ciphermill._flows import Call, Flow, T
from ciphermill._models import StoredObject
from ciphermill._sources import FilePath, Reference, Source, id_of
from ciphermill._transport import Link
from ciphermill_core.buffers import Buffer
from ciphermill_core.secrecy import refuse_secrets

_FRAME = struct.Struct("<Q")
_FRAMES = {"Content-Type": "application/vnd.ciphermill.frames"}
_OBJECTS_A_REQUEST = 16384


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = None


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
    stored: list[StoredObject] = []
    for group in _groups([_public(source, kind) for source in sources]):
        body = [piece for data in group for piece in (_FRAME.pack(len(data)), data)]
        options = {"kind": kind, "expires_in": expires_in}
        reply = yield Call("POST", "/v1/objects/upload", options, _FRAMES, body=body)
        stored += Page[StoredObject].model_validate_json(reply.content).items
    return stored


def download(link: Link, stored: Reference) -> Flow[bytes]:
    """An object's bytes."""
    return (yield Call("GET", _path(stored))).content


def download_to(link: Link, stored: Reference, path: FilePath) -> Flow[None]:
    """Stream an object into a file, which appears only once it is whole."""
    with _sources.replacing(path) as file:
        yield Call("GET", _path(stored), sink=file)


def download_many(link: Link, objects: Iterable[Reference]) -> Flow[list[bytes]]:
    """Download many objects in one request."""
    contents = []
    for ids in _groups(list(map(id_of, objects))):
        frames, start = (yield Call("POST", "/v1/objects/download", json={"ids": ids})).content, 0
        for _ in ids:
            end = start + _FRAME.size + _FRAME.unpack_from(frames, start)[0]
            contents.append(frames[start + _FRAME.size : end])
            start = end
    return contents


def delete(link: Link, *objects: Reference) -> Flow[None]:
    """Remove objects. Those already gone are ignored."""
    for ids in _groups(list(map(id_of, objects))):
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


def _groups(items: Sequence[T]) -> list[Sequence[T]]:
    return [items[i : i + _OBJECTS_A_REQUEST] for i in range(0, len(items), _OBJECTS_A_REQUEST)]
