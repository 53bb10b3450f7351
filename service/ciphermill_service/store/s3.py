"""Blobs in an S3 bucket. The endpoint and credentials come from the usual AWS_* variables."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import obstore.store
from obstore.exceptions import BaseError

from ciphermill_core.buffers import Buffer
from ciphermill_service.store.directory import map_range
from ciphermill_service.store.interface import (
    DamagedError,
    Store,
    StoreConfig,
    disk_errors,
    unavailable,
)

_PART_BYTES = 16 << 20
# With none of these, the client would ask the cloud's metadata service unbidden.
_CREDENTIALS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_METADATA_ENDPOINT",
)


class S3Store(Store):
    publishes_in_place = False
    concurrent_reads = 8

    def __init__(self, config: StoreConfig) -> None:
        super().__init__(config)
        if not any(map(os.environ.get, _CREDENTIALS)):
            raise ValueError(f"it has no credentials; set one of {', '.join(_CREDENTIALS)}")
        self.staging = config.scratch / "staging"
        with disk_errors():
            self.staging.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Few retries: a client is told to come back, and a job goes back to the queue.
        with self._errors():
            self._bucket = obstore.store.S3Store.from_url(
                f"{config.url.rstrip('/')}/{config.installation}",
                retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=10)},
            )

    def publish(self, staged: Path, name: str) -> None:
        with self._errors():
            self._bucket.put(name, staged, chunk_size=_PART_BYTES, max_concurrency=4)
            staged.unlink()

    def put(self, name: str, data: bytes) -> None:
        with self._errors():
            self._bucket.put(name, data)

    def read(self, name: str, start: int, size: int) -> Buffer:
        if size == 0:
            return b""
        try:
            with self._errors():
                data = memoryview(self._bucket.get_range(name, start=start, length=size))
        except Exception:
            # A range past the end fails like any other request, so ask what is there.
            self._check_length(name, start + size)
            raise
        if len(data) < size:
            raise DamagedError("has been cut short")
        return data

    def map(self, name: str, start: int, size: int) -> Buffer:
        with disk_errors(), tempfile.TemporaryFile(dir=self.staging) as copy:
            for done in range(0, size, _PART_BYTES):
                copy.write(self.read(name, start + done, min(_PART_BYTES, size - done)))
            copy.flush()
            return map_range(copy.fileno(), 0, size)

    def exists(self, name: str) -> bool:
        return self._size(name) is not None

    def delete(self, names: Sequence[str]) -> None:
        with self._errors():
            self._bucket.delete(list(names))

    def scan(self, folder: str) -> Iterator[tuple[str, float]]:
        with self._errors():
            for page in self._bucket.list(folder, chunk_size=1000):
                for entry in page:
                    yield entry["path"], entry["last_modified"].timestamp()

    def _size(self, name: str) -> int | None:
        with self._errors():
            try:
                return self._bucket.head(name)["size"]
            except FileNotFoundError:
                return None

    def _check_length(self, name: str, least_size: int) -> None:
        size = self._size(name)
        if size is None:
            raise self.missing()
        if size < least_size:
            raise DamagedError("has been cut short")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            with disk_errors():
                yield
        except BaseError as error:
            raise unavailable() from error
