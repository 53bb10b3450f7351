"""Local files that a blob is written to before it is published."""

import errno
import fcntl
import mmap
import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from pathlib import Path

_BLOCK_BYTES = 4096
_BUFFER_BYTES = 1 << 20
_BUFFERS = 12


class StagedFile:
    """Writes through the page cache."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.file = path.open("ab+", buffering=0)

    def write(self, data: memoryview) -> None:
        while data:
            data = data[self.file.write(data) :]

    def flush(self) -> None:
        """Hand the system all that has been written. Nothing is written afterwards."""

    def close(self) -> None:
        self.file.close()


class DirectFile(StagedFile):
    """Writes around the page cache and behind the caller. A process has one open at a time.

    Filling fresh cache pages can cost more processor time than the arithmetic that made the bytes,
    and this way the disk works while the arithmetic goes on.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._buffers = deque(_aligned_buffers())  # the first is being filled
        self._used = 0
        self._writes: deque[Future[None]] = deque()
        try:
            fcntl.fcntl(self.file, fcntl.F_SETFL, getattr(os, "O_DIRECT", 0))
        except OSError as error:
            if error.errno != errno.EINVAL:  # the file system has no direct writes
                raise

    def write(self, data: memoryview) -> None:
        while data:
            piece = data[: _BUFFER_BYTES - self._used]
            self._buffers[0][self._used : self._used + len(piece)] = piece
            self._used += len(piece)
            data = data[len(piece) :]
            if self._used == _BUFFER_BYTES:
                self._writes.append(writer_thread().submit(super().write, self._buffers[0]))
                self._buffers.rotate(-1)
                self._used = 0
                if len(self._writes) == _BUFFERS:
                    self._writes.popleft().result()

    def flush(self) -> None:
        """The last block is padded with zeros."""
        while self._writes:
            self._writes.popleft().result()
        end = self._used + -self._used % _BLOCK_BYTES
        self._buffers[0][self._used : end] = bytes(end - self._used)
        super().write(self._buffers[0][:end])

    def close(self) -> None:
        wait(self._writes)
        super().close()


@cache
def _aligned_buffers() -> list[memoryview]:
    return [
        memoryview(mmap.mmap(-1, _BUFFER_BYTES, flags=mmap.MAP_PRIVATE)) for _ in range(_BUFFERS)
    ]


@cache
def writer_thread() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "write")
