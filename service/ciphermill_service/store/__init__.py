"""Where the bytes of objects lie: a directory or an S3 bucket."""

from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ciphermill_service.store.directory import DirectoryStore
from ciphermill_service.store.interface import Store, StoreConfig


def open_store(config: StoreConfig) -> Store:
    url = urlsplit(config.url)
    if url.scheme == "file":
        return DirectoryStore(Path(url2pathname(url.path)), config)
    if url.scheme == "s3":
        from ciphermill_service.store.s3 import S3Store

        return S3Store(config)
    raise ValueError("it must start with file:/// or s3://")
