"""What a store does. Every call blocks, and may be made from several threads at once."""

import errno
import secrets
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from ciphermill_core.buffers import Buffer
from ciphermill_core.errors import StorageError
from ciphermill_service.problems import ProblemError

SECRETS_FOLDER = "plain"
BLOB_FOLDERS = [f"{number:02x}" for number in range(256)]
_MARKER = "installation"


class StoreConfig(BaseModel):
    """All that a process needs to open the store."""

    url: str
    installation: str
    scratch: Path
    min_free_bytes: int


class Location(NamedTuple):
    """Where an object lies, and the XXH3-64 of its bytes."""

    blob: str
    start: int
    size: int
    checksum: str


class StoreError(ProblemError, StorageError):
    """The store cannot be used just now; the same call may work later."""


def unavailable() -> StoreError:
    return StoreError(503, "store-unavailable", "the object store does not answer", retry_after=2)


def full(how: str = "has no room left") -> StoreError:
    return StoreError(507, "store-full", f"the object store {how}", retry_after=30)


class DamagedError(ProblemError, StorageError):
    """Stored bytes are gone or have changed."""

    def __init__(self, how: str) -> None:
        detail = f"the stored object {how}; delete it, and upload or compute it again"
        super().__init__(500, "object-corrupt", detail)

    def name_object(self, object_id: str) -> None:
        self.problem.object = object_id
        self.problem.detail = self.problem.detail.replace("object", f"object {object_id}", 1)


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        no_room = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        raise (full() if no_room else unavailable()) from error


class Store(ABC):
    """Immutable blobs under random names. A blob is written as a local file, then published."""

    staging: Path
    #: Whether `publish` moves the staged file into place instead of reading it.
    publishes_in_place: bool
    #: How many reads it pays to have in flight, apart from the work on what they return.
    concurrent_reads: int

    def __init__(self, config: StoreConfig) -> None:
        self.config = config

    @abstractmethod
    def publish(self, staged: Path, name: str) -> None:
        """Make a staged file a blob, durably, and remove it from staging."""

    @abstractmethod
    def put(self, name: str, data: bytes) -> None:
        """Write a small blob, durably."""

    @abstractmethod
    def read(self, name: str, start: int, size: int) -> Buffer:
        """Exactly `size` bytes, in memory."""

    @abstractmethod
    def map(self, name: str, start: int, size: int) -> Buffer:
        """Exactly `size` bytes, backed by a file."""

    @abstractmethod
    def exists(self, name: str) -> bool: ...

    @abstractmethod
    def delete(self, names: Sequence[str]) -> None:
        """Remove those of the blobs that exist."""

    @abstractmethod
    def scan(self, folder: str) -> Iterator[tuple[str, float]]:
        """The name of each blob in a folder, and when it was written."""

    def new_name(self, *, secret: bool = False) -> str:
        name = secrets.token_hex(16)
        return f"{SECRETS_FOLDER if secret else name[:2]}/{name}"

    def reserve(self, name: str) -> Path:
        """A new, empty file that is already durably this blob. Only if `publishes_in_place`."""
        raise NotImplementedError

    def stage(self) -> Path:
        """A fresh path to write a blob at."""
        return self.staging / secrets.token_hex(16)

    def clear_staging(self, before: float) -> None:
        """Remove the staged files that were last written before this time."""
        with disk_errors():
            for path in self.staging.iterdir():
                with suppress(FileNotFoundError):
                    if path.stat().st_mtime < before:
                        path.unlink()

    def check_room(self, size: int) -> None:
        """Leave `min_free_bytes` on the disk, which the ledger may need to record a deletion."""
        with disk_errors():
            if shutil.disk_usage(self.staging).free - size < self.config.min_free_bytes:
                raise full()

    def mark(self) -> None:
        self.put(_MARKER, self.config.installation.encode())

    def is_marked(self) -> bool:
        """Whether this is the ledger's store, and not, say, the folder under a lost mount."""
        return self.exists(_MARKER)

    def missing(self) -> ProblemError:
        """The error for a blob that is not there."""
        return DamagedError("is missing from the store") if self.is_marked() else unavailable()
