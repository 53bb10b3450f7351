"""The container of Ciphermill's own formats: safetensors, with a kind and a format version."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from ciphermill_core.buffers import Buffer
from ciphermill_core.errors import BadInputError

FORMAT_VERSION = 1
_MAX_HEADER_BYTES = 1 << 16
_KIND = re.compile(r"(fv|cnt|cmnt)\.(params|(secret|public)_key|relin_keys|(cipher|plain)text)")
# Metadata goes into error messages and the service's database, so it is short, printable ASCII.
_VALUE = re.compile(r"[ -~]{0,128}")


def pack(kind: str, tensors: Mapping[str, NDArray[Any]], metadata: Mapping[str, str]) -> bytes:
    """Serialise an object of a kind such as "cnt.public_key"."""
    stamp = {"format": "ciphermill", "format_version": str(FORMAT_VERSION), "kind": kind}
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    return safetensors.numpy.save(contiguous, {**metadata, **stamp})


def unpack(data: Buffer, kind: str) -> tuple[dict[str, NDArray[Any]], dict[str, str]]:
    """The tensors and metadata of an object, which must be of this kind."""
    metadata = check(data)
    if metadata["kind"] != kind:
        code = "secret-key" if metadata["kind"].endswith(".secret_key") else "wrong-kind"
        raise BadInputError(code, f"expected a {kind} object, but this is a {metadata['kind']}")
    try:
        return safetensors.numpy.load(bytes(data)), metadata
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise BadInputError(
            "malformed-object", f"this {kind} is damaged: {error!s:.200}"
        ) from error


def peek(head: Buffer) -> dict[str, str] | None:
    """The metadata, if these are the first bytes of one of our objects."""
    header = _header(head)
    return None if header is None else dict(header["__metadata__"])


def check(data: Buffer) -> dict[str, str]:
    """The metadata, after checking the version and the length but not the tensors."""
    header = _header(data)
    if header is None:
        raise BadInputError(
            "unknown-format",
            "this is not one of Ciphermill's safetensors files, or its header is cut off or was "
            "changed by a text encoding",
        )
    metadata: dict[str, str] = header.pop("__metadata__")
    if not all(map(_VALUE.fullmatch, metadata.values())):
        raise BadInputError("malformed-object", "its metadata is not short, printable ASCII")
    if metadata.get("format_version") != str(FORMAT_VERSION):
        raise BadInputError(
            "unsupported-version",
            f"format version {metadata.get('format_version')} is not one that this release "
            f"reads ({FORMAT_VERSION})",
        )
    if not _KIND.fullmatch(metadata["kind"]):
        raise BadInputError("malformed-object", f"{metadata['kind']!r} is not a kind of object")
    payload = max(map(_end_offset, header.values()), default=0)
    expected = 8 + int.from_bytes(data[:8], "little") + payload
    if len(data) < expected:
        raise BadInputError("truncated", f"cut off after {len(data)} of {expected} bytes")
    if len(data) > expected:
        raise BadInputError(
            "trailing-data",
            f"{len(data) - expected} bytes follow the object: it was joined to another, or "
            "changed by a text encoding",
        )
    return metadata


def rows(data: Buffer, name: str) -> int:
    """The first dimension of a tensor, read from the header of an object that passed `check`."""
    match (_header(data) or {}).get(name):
        case {"shape": [int(count), *_]} if 0 <= count < 1 << 32:
            return count
    raise BadInputError("malformed-object", f"the object has no tensor `{name}` of a valid shape")


def _end_offset(entry: object) -> int:
    match entry:
        case {"data_offsets": [_, int(end)]} if 0 <= end < 1 << 64:
            return end
    raise BadInputError("malformed-object", "a tensor has no valid offsets")


def _header(data: Buffer) -> dict[str, Any] | None:
    length = int.from_bytes(data[:8], "little")
    if length > _MAX_HEADER_BYTES:
        return None
    try:
        header: dict[str, Any] = json.loads(bytes(data[8 : 8 + length]))
        metadata = header["__metadata__"]
        ours = metadata["format"] == "ciphermill" and "kind" in metadata
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return header if ours and all(isinstance(v, str) for v in metadata.values()) else None
