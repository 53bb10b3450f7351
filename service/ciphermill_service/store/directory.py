"""Blobs as files in a directory."""

import mmap
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ciphermill_core.buffers import Buffer
from ciphermill_service.store.interface import (
    BLOB_FOLDERS,
    DamagedError,
    Store,
    StoreConfig,
    disk_errors,
)


class DirectoryStore(Store):
    publishes_in_place = True
    concurrent_reads = 1

    def __init__(self, root: Path, config: StoreConfig) -> None:
        super().__init__(config)
        self._root = root / config.installation
        self.staging = self._root / "staging"
        with disk_errors():
            _make_directory(self.staging)

    def mark(self) -> None:
        """Every folder is made now, or each would cost one of the first jobs a further sync."""
        with disk_errors():
            for folder in BLOB_FOLDERS:
                (self._root / folder).mkdir(mode=0o700, exist_ok=True)
        super().mark()  # which syncs the folder that holds them

    def publish(self, staged: Path, name: str) -> None:
        path = self._root / name
        with disk_errors():
            _make_directory(path.parent)
            # Nothing names the blob until this returns, so one flush of the journal serves both.
            staged.rename(path)
            _sync(path)
            _sync(path.parent)

    def reserve(self, name: str) -> Path:
        path = self._root / name
        with disk_errors():
            _make_directory(path.parent)
            path.touch(exist_ok=False)
            _sync(path.parent)
        return path

    def put(self, name: str, data: bytes) -> None:
        # Written in place, so that a crash leaves no plain bits outside their own folder.
        path = self._root / name
        with disk_errors():
            _make_directory(path.parent)
            path.write_bytes(data)
            _sync(path)
            _sync(path.parent)

    def read(self, name: str, start: int, size: int) -> Buffer:
        with self._open(name, start + size) as descriptor:
            return os.pread(descriptor, size, start)

    def map(self, name: str, start: int, size: int) -> Buffer:
        with self._open(name, start + size) as descriptor:
            return map_range(descriptor, start, size)

    def exists(self, name: str) -> bool:
        with disk_errors():
            return (self._root / name).exists()

    def delete(self, names: Sequence[str]) -> None:
        with disk_errors():
            for name in names:
                (self._root / name).unlink(missing_ok=True)

    def scan(self, folder: str) -> Iterator[tuple[str, float]]:
        with disk_errors():
            for path in (self._root / folder).glob("*"):
                with suppress(FileNotFoundError):
                    yield f"{folder}/{path.name}", path.stat().st_mtime

    @contextmanager
    def _open(self, name: str, least_size: int) -> Iterator[int]:
        with disk_errors():
            try:
                descriptor = os.open(f"{self._root}/{name}", os.O_RDONLY)
            except FileNotFoundError:
                raise self.missing() from None
            try:
                if os.fstat(descriptor).st_size < least_size:
                    raise DamagedError("has been cut short")
                yield descriptor
            finally:
                os.close(descriptor)


def map_range(descriptor: int, start: int, size: int) -> Buffer:
    """A read-only view of part of a file. It is unmapped when the last reference to it goes."""
    if size == 0:
        return b""
    skip = start % mmap.ALLOCATIONGRANULARITY
    mapping = mmap.mmap(descriptor, skip + size, offset=start - skip, access=mmap.ACCESS_READ)
    return memoryview(mapping)[skip:]


def _make_directory(path: Path) -> None:
    if not path.is_dir():
        _make_directory(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
