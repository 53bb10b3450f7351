"""Readers of a SEAL object's body, which never hold more of it than they are asked for."""

import struct
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import zstandard

from ciphermill_core.buffers import Buffer, Words
from ciphermill_core.errors import BadInputError, TooLargeError
from ciphermill_core.limits import max_expanded_bytes

_WORD = struct.Struct("<Q")
_CHUNK_BYTES = 1 << 17


class Body(ABC):
    """A cursor over the expanded bytes. `major` and `minor` say which SEAL wrote them."""

    def __init__(self, major: int, minor: int) -> None:
        self.major, self.minor = major, minor
        self.position = 0
        self._chunk = memoryview(b"")

    @property
    def version(self) -> str:
        return f"{self.major}.{self.minor}"

    def unpack(self, layout: struct.Struct) -> tuple[Any, ...]:
        return layout.unpack(self.read(layout.size))

    def word(self) -> int:
        return int(self.unpack(_WORD)[0])

    def read(self, size: int) -> bytes:
        return b"".join(self._pieces(size))

    def skip(self, size: int) -> None:
        for _ in self._pieces(size):
            pass

    def read_words(self, out: Words) -> None:
        """Fill a contiguous array."""
        target, filled = out.data.cast("B"), 0
        for piece in self._pieces(out.nbytes):
            target[filled : filled + len(piece)] = piece
            filled += len(piece)

    def head(self, size: int) -> bytes:
        """Up to `size` bytes from the start, without moving the cursor."""
        while len(self._chunk) < size and (more := self._next_chunk()):
            self._chunk = memoryview(b"".join([self._chunk, more]) if self._chunk else more)
        return bytes(self._chunk[:size])

    def expect_end(self) -> None:
        if self._chunk or self._next_chunk():
            raise BadInputError(
                "length-mismatch",
                f"the body goes on after its contents end at byte {self.position}",
            )

    @abstractmethod
    def check_expansion(self) -> None:
        """Raise `TooLargeError` if the rest of the body would expand past the limit."""

    @abstractmethod
    def _next_chunk(self) -> Buffer:
        """More bytes, or none at the end."""

    def _pieces(self, size: int) -> Iterator[memoryview]:
        end = self.position + size
        while self.position < end:
            self._chunk = self._chunk or memoryview(self._next_chunk())
            if not self._chunk:
                raise BadInputError(
                    "length-mismatch",
                    f"a length in the body calls for {end} bytes, but the body has {self.position}",
                )
            piece = self._chunk[: end - self.position]
            self._chunk = self._chunk[len(piece) :]
            self.position += len(piece)
            yield piece


class PlainBody(Body):
    def __init__(self, stored: memoryview, major: int, minor: int) -> None:
        super().__init__(major, minor)
        self._chunk = stored

    def check_expansion(self) -> None:
        """An uncompressed body does not expand."""

    def _next_chunk(self) -> Buffer:
        return b""


class CompressedBody(Body):
    def __init__(self, stored: memoryview, major: int, minor: int, compression: str) -> None:
        super().__init__(major, minor)
        self._compression = compression
        self._chunks = _inflate(stored) if compression == "zlib" else _unzstd(stored)
        self._stored_bytes = len(stored)
        self._expanded_bytes = 0

    def check_expansion(self) -> None:
        while self._next_chunk():
            pass

    def _next_chunk(self) -> Buffer:
        try:
            chunk = next(self._chunks, b"")
        except (zlib.error, zstandard.ZstdError) as error:
            raise BadInputError(
                "corrupt-compression", f"the {self._compression} body is damaged: {error}"
            ) from error
        self._expanded_bytes += len(chunk)
        limit = max_expanded_bytes(self._stored_bytes)
        if self._expanded_bytes > limit:
            raise TooLargeError(
                "expands-too-far",
                f"the {self._stored_bytes}-byte {self._compression} body expands past its limit "
                f"of {limit} bytes",
            )
        return chunk


def _inflate(stored: memoryview) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    for start in range(0, len(stored), _CHUNK_BYTES):
        pending: Buffer = stored[start : start + _CHUNK_BYTES]
        while chunk := inflater.decompress(pending, _CHUNK_BYTES):
            yield chunk
            pending = inflater.unconsumed_tail
        if inflater.eof:
            if inflater.unused_data or start + _CHUNK_BYTES < len(stored):
                raise zlib.error("bytes follow the end of the stream")
            return
    raise zlib.error("the stream ends early")


def _unzstd(stored: memoryview) -> Iterator[bytes]:
    reader = zstandard.ZstdDecompressor().stream_reader(stored, read_across_frames=True)
    while chunk := reader.read(_CHUNK_BYTES):
        yield chunk
