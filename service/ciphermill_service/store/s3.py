"""Blobs in an S3 bucket. The endpoint and credentials come from the usual AWS_* variables."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import obstore.store
from obstore.exceptions import BaseError

from ciphermill_core.buffers import Buffer
from ciphermill_service.store.directory import map_range
from ciphermill_service.store.interface import (
    DamagedError,
    Store,
    StoreConfig,
    StoreError,
    disk_errors,
    full,
    unavailable,
)

_PART_BYTES = 16 << 20
# The client's timeout is for a whole request. A short one soon notices a silent server; the long
# one lets four parts at once through a link of 2.3 Mbit/s.
_SHORT_BYTES = 1 << 20
_SHORT_TIMEOUT_S = 30
_LONG_TIMEOUT_S = 240
# S3 itself is never full, so each other server says it in its own way.
_NO_ROOM = re.compile(r"507 Insufficient Storage|<Code>\w*(QuotaExceeded|StorageFull)</Code>")
_UNEXPLAINED = "<Code>InternalError</Code>"
_HTTP_VARIABLE = re.compile(
    r"AWS_(ALLOW_(HTTP|INVALID_CERTIFICATES)|(CONNECT_|READ_)?TIMEOUT|HTTP[12]_ONLY"
    r"|HTTP2_KEEP_ALIVE_(INTERVAL|TIMEOUT|WHILE_IDLE)|POOL_(IDLE_TIMEOUT|MAX_IDLE_PER_HOST)"
    r"|PROXY_(URL|CA_CERTIFICATE|EXCLUDES)|DEFAULT_CONTENT_TYPE|RANDOMIZE_ADDRESSES|USER_AGENT)"
)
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
        url = f"{config.url.rstrip('/')}/{config.installation}"
        with self._errors():
            self._bucket = _client(url, _SHORT_TIMEOUT_S)
            self._patient = _client(url, _LONG_TIMEOUT_S)

    def publish(self, staged: Path, name: str) -> None:
        with self._writing():
            bucket = self._bucket_for(staged.stat().st_size)
            bucket.put(name, staged, chunk_size=_PART_BYTES, max_concurrency=4)
            staged.unlink()

    def put(self, name: str, data: bytes) -> None:
        with self._writing():
            self._bucket_for(len(data)).put(name, data)

    def read(self, name: str, start: int, size: int) -> Buffer:
        if size == 0:
            return b""
        try:
            with self._errors():
                data = memoryview(self._bucket_for(size).get_range(name, start=start, length=size))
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

    def _bucket_for(self, size: int) -> obstore.store.S3Store:
        return self._bucket if size <= _SHORT_BYTES else self._patient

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

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._errors():
                yield
        except StoreError as error:
            answer = str(error.__cause__)
            if _NO_ROOM.search(answer):
                raise full() from error.__cause__
            if _UNEXPLAINED in answer and self.is_marked():  # SeaweedFS says no more than this
                raise full("serves reads but refuses writes, so it seems full") from error.__cause__
            raise


def _client(url: str, timeout_s: float) -> obstore.store.S3Store:
    """It retries little: a caller is told to come back, and a job goes back to the queue."""
    # Given any HTTP option, obstore ignores the variables that set the others.
    options: Any = {"timeout": timedelta(seconds=timeout_s)} | {
        match[1].lower(): value
        for name, value in os.environ.items()
        if (match := _HTTP_VARIABLE.fullmatch(name))
    }
    # No retry starts after `retry_timeout`, so this allows one after a request has timed out.
    retry_timeout = timedelta(seconds=1.2 * timeout_s)
    return obstore.store.S3Store.from_url(
        url,
        client_options=options,
        retry_config={"max_retries": 2, "retry_timeout": retry_timeout},
    )
