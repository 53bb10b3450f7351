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


class Collector:
    """Gathers the frames of a body that arrives in chunks, with one copy of each."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self.contents: list[bytes] = []
        self._pieces: list[memoryview] = []
        self._in_header, self._due = True, HEADER.size

    def write(self, chunk: bytes) -> None:
        rest = memoryview(chunk)
        while len(rest) >= self._due:
            whole, rest = b"".join([*self._pieces, rest[: self._due]]), rest[self._due :]
            self._pieces.clear()
            if not self._in_header:
                self.contents.append(whole)
            self._due = HEADER.unpack(whole)[0] if self._in_header else HEADER.size
            self._in_header = not self._in_header
        self._pieces.append(rest)
        self._due -= len(rest)

    @property
    def is_whole(self) -> bool:
        """Whether the body so far ends where a frame does."""
        return self._in_header and self._due == HEADER.size
