"""What callers may give where the SDK needs an object."""

import mmap
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeAlias

from ciphermill._errors import InvalidInputError
from ciphermill._models import StoredObject
from ciphermill_core.buffers import Buffer

FilePath: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = bytes | bytearray | memoryview | FilePath
"""An object's bytes, or the path of a file that holds them."""
Reference: TypeAlias = str | StoredObject
"""A stored object, or its id."""

_MAX_PATH = 4096


def read(source: Source | Buffer) -> Buffer:
    """The bytes. A large file is mapped, so that it is never all in memory."""
    if isinstance(source, Buffer):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InvalidInputError(
            "wrong-type", f"expected bytes or a path, not {type(source).__name__}"
        )
    if isinstance(source, str) and (len(source) > _MAX_PATH or source.lstrip().startswith("XqEQ")):
        return source.encode()  # node-seal's base64, or other text that cannot be a path
    try:
        with Path(source).open("rb") as file:
            if os.fstat(file.fileno()).st_size < 1 << 24:
                return file.read()
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise InvalidInputError(
            "unreadable-file", f"{str(source)[:200]}: {error.strerror}"
        ) from error


def stored_id(value: object) -> str | None:
    """The id, if this is a stored object or a string that is an id and not a file's path."""
    if isinstance(value, StoredObject):
        return value.id
    is_id = isinstance(value, str) and value.startswith("obj_") and not Path(value).exists()
    return str(value) if is_id else None


def id_of(reference: Reference) -> str:
    """A handle's id stands for its object, if it has only one."""
    return reference.partition("?")[0] if isinstance(reference, str) else reference.id


@contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole."""
    target = Path(path)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".ciphermill-") as folder:
        with (Path(folder) / "part").open("wb") as file:
            yield file
        Path(file.name).replace(target)


def write_keys(directory: FilePath, files: Iterable[tuple[str, bytes]]) -> list[Path]:
    """Write a key set, its secret for the owner's eyes only. No file is ever overwritten."""
    contents = {Path(directory) / name: data for name, data in files}
    check_no_keys(directory, [path.name for path in contents])
    Path(directory).mkdir(parents=True, exist_ok=True)
    for path, data in contents.items():
        mode = 0o600 if path.name == "secret.key" else 0o666
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
    return list(contents)


def check_no_keys(directory: FilePath, names: Iterable[str]) -> None:
    for name in names:
        if (path := Path(directory) / name).exists():
            raise InvalidInputError("keys-exist", f"{path} exists, and keys are never overwritten")
