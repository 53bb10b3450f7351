"""The commonest object, read and written in one step: an uncompressed ciphertext with no seed.

All before its coefficients is fixed by its version and a few fields. So a header is accepted
only if it is the very one that we would write, and anything else is left to `layout`.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ciphermill_core.buffers import Buffer, Words
from ciphermill_core.errors import BadInputError
from ciphermill_core.seal import layout
from ciphermill_core.seal.body import PlainBody
from ciphermill_core.seal.container import HEADER, MAGIC, VERSIONS, Flavour, Header, wrap

# From version 4 on, the header has one more word: the correction factor.
_HEADER_BYTES = {3: 105, 4: 113}


class CiphertextHeader(NamedTuple):
    """`size` is where the coefficients start."""

    fields: layout.CiphertextFields
    version: str
    size: int


def read_header(data: Buffer) -> CiphertextHeader | None:
    """None unless `data` is exactly one such ciphertext."""
    if len(data) <= _HEADER_BYTES[4] or not (size := _HEADER_BYTES.get(data[len(MAGIC)])):
        return None
    return _parse_header(bytes(data[:size]), len(data))


def read_words(data: Buffer, header: CiphertextHeader) -> Words:
    """A copy, since the coefficients are not aligned in `data`."""
    return (
        np.frombuffer(data, np.uint8, offset=header.size)
        .copy()
        .view(np.uint64)
        .reshape(header.fields.shape)
    )


def write(words: Words, fields: layout.CiphertextFields, version: str) -> list[Buffer]:
    content = np.ascontiguousarray(words).data.cast("B")
    return [_header_bytes(fields, version), content]


@lru_cache(maxsize=256)
def _parse_header(start: bytes, total_bytes: int) -> CiphertextHeader | None:
    header = Header.read(start)
    body = PlainBody(memoryview(start)[HEADER.size :], header.major, header.minor)
    try:
        fields = layout.read_ciphertext_fields(body)
    except BadInputError:
        return None
    if body.version not in VERSIONS or total_bytes != len(start) + 8 * math.prod(fields.shape):
        return None
    is_ours = start == _header_bytes(fields, body.version)
    return CiphertextHeader(fields, body.version, len(start)) if is_ours else None


@lru_cache(maxsize=256)
def _header_bytes(fields: layout.CiphertextFields, version: str) -> bytes:
    # The array only gives its size: it is never read, so its pages are never mapped.
    blank = layout.Ciphertext(fields, np.empty(fields.shape, np.uint64))
    flavour = Flavour(version)
    return b"".join(wrap(layout.write_ciphertext(blank, flavour), flavour)[:-1])
