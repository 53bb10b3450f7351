"""Several objects in one body: each follows its length, a little-endian u64."""

import struct
from collections.abc import Iterable, Iterator

from ciphermill_core.buffers import Buffer
from ciphermill_core.errors import BadInputError

MEDIA_TYPE = "application/vnd.ciphermill.frames"
HEADER = struct.Struct("<Q")


def join(contents: Iterable[Buffer]) -> list[Buffer]:
    """The pieces of a body, without a copy of the contents."""
    return [piece for data in contents for piece in (HEADER.pack(len(data)), data)]


def split(body: Buffer) -> Iterator[memoryview]:
    rest = memoryview(body)
    while rest:
        end = HEADER.size + int.from_bytes(rest[: HEADER.size], "little")
        if end > len(rest):
            raise BadInputError(
                "length-mismatch",
                f"the body ends {end - len(rest):,} bytes short of its last frame; each frame "
                "follows its length, a little-endian u64",
            )
        yield rest[HEADER.size : end]
        rest = rest[end:]
