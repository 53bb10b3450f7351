"""The 16-byte header around every SEAL object, and the compression of its body."""

import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import zstandard

from ciphermill_core.buffers import Buffer
from ciphermill_core.errors import BadInputError
from ciphermill_core.seal import text
from ciphermill_core.seal.body import Body, CompressedBody, PlainBody

MAGIC = b"\x5e\xa1\x10"
HEADER = struct.Struct("<3sBBBHQ")

VERSIONS = ("3.6", "3.7", "4.0", "4.1", "4.2", "4.3", "4.4")
COMPRESSIONS = ("none", "zlib", "zstd")


@dataclass(frozen=True)
class Flavour:
    """How to write an object. Every SEAL from 3.6 on loads the default."""

    version: str = "3.6"
    compression: str = "none"

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])


@dataclass(frozen=True)
class Header:
    major: int
    minor: int
    compression: int
    size: int

    @classmethod
    def read(cls, data: Buffer) -> "Header":
        _, major, minor, compression, _, size = HEADER.unpack_from(data)
        return cls(major, minor, compression, size)


def wrap(body: Sequence[Buffer], flavour: Flavour) -> list[Buffer]:
    """The pieces of an object with this body, whose own pieces are flat bytes."""
    if flavour.compression == "zlib":
        body = [zlib.compress(b"".join(body))]
    elif flavour.compression == "zstd":
        body = [zstandard.compress(b"".join(body))]
    major, minor = map(int, flavour.version.split("."))
    size = HEADER.size + sum(map(len, body))
    return [
        HEADER.pack(MAGIC, major, minor, COMPRESSIONS.index(flavour.compression), 0, size),
        *body,
    ]


def wrap_nested(body: Sequence[Buffer], flavour: Flavour) -> list[Buffer]:
    return wrap(body, Flavour(flavour.version))


@contextmanager
def unwrap(data: Buffer) -> Iterator[Body]:
    """The body of the one object that `data` holds, which the caller must read to its end."""
    view = text.to_binary(data)
    body = open_body(view, _checked_header(view))
    try:
        yield body
        body.expect_end()
    except BadInputError:
        body.check_expansion()
        raise


@contextmanager
def unwrap_nested(body: Body) -> Iterator[None]:
    """Step over the header of an object within a body, and check its length afterwards."""
    start = body.position
    magic, _, _, compression, _, size = body.unpack(HEADER)
    if magic != MAGIC or compression:
        raise BadInputError("malformed-object", f"no nested SEAL header at body offset {start}")
    yield
    if body.position - start != size:
        raise BadInputError(
            "length-mismatch",
            f"a nested header states {size} bytes, but its contents take {body.position - start}",
        )


def open_body(view: memoryview, header: Header) -> Body:
    """A reader of the body, with no check that the object is whole."""
    stored = view[HEADER.size : header.size]
    if header.compression == 0:
        return PlainBody(stored, header.major, header.minor)
    if header.compression >= len(COMPRESSIONS):
        raise BadInputError(
            "malformed-object", f"compression mode {header.compression} is not none, zlib or zstd"
        )
    return CompressedBody(stored, header.major, header.minor, COMPRESSIONS[header.compression])


def _checked_header(view: memoryview) -> Header:
    if len(view) < HEADER.size and MAGIC.startswith(view[: len(MAGIC)]):
        raise BadInputError("truncated", f"cut off after {len(view)} bytes, inside SEAL's header")
    if view[: len(MAGIC)] != MAGIC:
        raise text.not_seal(view)
    header = Header.read(view)
    if header.major != 4 and (header.major, header.minor) not in ((3, 6), (3, 7)):
        raise BadInputError(
            "unsupported-version",
            f"saved by SEAL {header.major}.{header.minor}; versions 3.6 to 4.x are supported",
        )
    if header.size > len(view):
        raise BadInputError(
            "truncated", f"cut off: the header states {header.size} bytes, but has {len(view)}"
        )
    if header.size < len(view):
        raise _trailing(view, header.size)
    return header


def _trailing(view: memoryview, size: int) -> BadInputError:
    extra = len(view) - size
    if view[size : size + len(MAGIC)] == MAGIC:
        return BadInputError(
            "trailing-data",
            f"a second SEAL object is joined to the first at byte {size}; upload each on its own",
        )
    sample = bytes(view[HEADER.size : 1 << 16])
    if sample.count(b"\n") == sample.count(b"\r\n") > 1:
        return text.mangled("every line feed has gained a carriage return")
    return BadInputError(
        "trailing-data", f"the header states {size} bytes, but {extra} more follow the object"
    )
