"""Writes objects end to end into blobs, and reads them back checked.

Making a file durable costs about the same whatever its size, as does a request to S3. So the
outputs of a job, or the objects of one upload, share blobs.
"""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from types import TracebackType

from xxhash import xxh3_64, xxh3_64_hexdigest

from ciphermill_core.buffers import Buffer
from ciphermill_service.store.directory import map_range
from ciphermill_service.store.interface import (
    DamagedError,
    Location,
    Store,
    StoreError,
    disk_errors,
)
from ciphermill_service.store.staged import DirectFile, StagedFile, writer_thread

# A blob takes no further object once it is this long, which bounds what one object keeps alive.
PACK_BYTES = 64 << 20
_MAPPED_FROM_BYTES = 16 << 20
_PIECE_BYTES = 4 << 20


class PackWriter:
    """`write` an object's bytes and `end_object`, as often as needed; then `commit`.

    As a context manager, it removes all that it wrote if the block raises.
    """

    def __init__(self, store: Store, *, direct: bool = False) -> None:
        self._store = store
        self._file_type = DirectFile if direct and store.publishes_in_place else StagedFile
        self._staged: StagedFile | None = None
        self._reserved: Future[DirectFile] | None = None
        self._published: list[str] = []
        self._name = store.new_name()
        self._start = self._end = 0
        self._unchecked_bytes = _PIECE_BYTES
        self._hash = xxh3_64()

    def __enter__(self) -> "PackWriter":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is not None:
            self.abort()

    def begin(self) -> None:
        """Make the first blob's name durable in the background, so that `commit` needs one sync.

        It is for small outputs: if the process dies, the janitor takes a day to remove the blob.
        """
        if self._file_type is DirectFile:
            store, name = self._store, self._name
            self._published.append(name)
            self._reserved = writer_thread().submit(lambda: DirectFile(store.reserve(name)))

    def write(self, data: Buffer) -> None:
        view = memoryview(data).cast("B")
        self._unchecked_bytes += len(view)
        if self._unchecked_bytes >= _PIECE_BYTES:
            self._store.check_room(len(view))
            self._unchecked_bytes = 0
        with disk_errors():
            self._file().write(view)
        self._hash.update(view)
        self._end += len(view)

    def peek(self) -> tuple[Buffer, Path, int]:
        """The bytes of the object that is being written, their file, and where they start in it.

        Not for a direct writer.
        """
        with disk_errors():
            staged = self._file()
            data = map_range(staged.file.fileno(), self._start, self._end - self._start)
        return data, staged.path, self._start

    def end_object(self) -> Location:
        with disk_errors():
            self._file()
        size = self._end - self._start
        location = Location(self._name, self._start, size, self._hash.hexdigest())
        self._hash.reset()
        self._start = self._end
        if self._end >= PACK_BYTES:
            self.commit()
        return location

    def commit(self) -> None:
        """Make every ended object durable."""
        if self._staged is None:
            if self._reserved:  # for nothing
                self.abort()
            return
        with disk_errors():
            self._staged.flush()
            if self._reserved:
                os.fsync(self._staged.file)
            self._staged.close()
        if not self._reserved:
            self._published.append(self._name)
            self._store.publish(self._staged.path, self._name)
        self._staged = self._reserved = None
        self._name = self._store.new_name()
        self._start = self._end = 0

    def abort(self) -> None:
        """Remove what can be removed now. The janitor finds the rest."""
        with suppress(OSError, StoreError):
            if self._reserved:
                self._file()
        with suppress(OSError, StoreError):
            if self._staged is not None:
                self._staged.close()
                self._staged.path.unlink(missing_ok=True)
            if self._published:
                self._store.delete(self._published)

    def _file(self) -> StagedFile:
        if self._staged is None and self._reserved:
            self._staged = self._reserved.result()
        elif self._staged is None:
            self._staged = self._file_type(self._store.stage())
        return self._staged


def read_object(store: Store, location: Location) -> Buffer:
    """The whole object, checked. A large one is mapped, so that it takes no memory of its own."""
    read = store.map if location.size >= _MAPPED_FROM_BYTES else store.read
    data = read(location.blob, location.start, location.size)
    _check(xxh3_64_hexdigest(data), location)
    return data


def stream_object(store: Store, location: Location) -> Iterator[Buffer]:
    """The object in pieces. The last comes only if the whole is sound."""
    checksum = xxh3_64()
    for done in range(0, location.size, _PIECE_BYTES):
        size = min(_PIECE_BYTES, location.size - done)
        piece = store.read(location.blob, location.start + done, size)
        checksum.update(piece)
        if done + size == location.size:
            _check(checksum.hexdigest(), location)
        yield piece


def stream_objects(store: Store, locations: Iterable[Location]) -> Iterator[Iterator[Buffer]]:
    """Each object as `stream_object` gives it. Small ones that lie end to end share one read."""
    for run in _runs(locations):
        if len(run) == 1:
            yield stream_object(store, run[0])
            continue
        start, end = run[0].start, run[-1].start + run[-1].size
        try:
            data = memoryview(store.read(run[0].blob, start, end - start))
        except DamagedError:  # some may be sound, so find which is not
            yield from (stream_object(store, each) for each in run)
        else:
            yield from (_checked(data[each.start - start :][: each.size], each) for each in run)


def _runs(locations: Iterable[Location]) -> Iterator[list[Location]]:
    run: list[Location] = []
    for location in locations:
        if run and (
            (location.blob, location.start) != (run[-1].blob, run[-1].start + run[-1].size)
            or location.start + location.size - run[0].start > _PIECE_BYTES
        ):
            yield run
            run = []
        run.append(location)
    if run:
        yield run


def _checked(data: Buffer, location: Location) -> Iterator[Buffer]:
    _check(xxh3_64_hexdigest(data), location)
    yield data


def _check(checksum: str, location: Location) -> None:
    if checksum != location.checksum:
        raise DamagedError("no longer matches its checksum")
