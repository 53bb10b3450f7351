"""Routines on disk, so that a board writes each of them once.

A file is numpy's .npz, without pickles. Its checksums matter: the model would run a damaged routine
just as the device does, and agree with it. Its name is a digest of the routine's arguments, the
instruction set's version and the source that writes routines, so no release reads another's files.
"""

import dataclasses
import hashlib
import json
import logging
import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import SupportsIndex

import numpy as np

from ciphermill_core import ring
from ciphermill_core.errors import UnavailableError
from ciphermill_overlay import isa, tools
from ciphermill_overlay.routine import Image, Launch, Routine

log = logging.getLogger(__name__)

_SETTING, _DEFAULT_BYTES = "CIPHERMILL_ROUTINE_BYTES", 512 << 20
# A file counts as no less than this, which bounds the time that listing them takes.
_LEAST_FILE_BYTES = 128 << 10


def max_bytes() -> int:
    text = os.environ.get(_SETTING, "").strip() or str(_DEFAULT_BYTES)
    if not text.isdecimal():
        raise UnavailableError(f"{_SETTING} is {text!r}, not a whole number")
    return int(text)


def kept(write: Callable[..., Routine], arguments: Sequence[object]) -> Routine:
    """`write(*arguments)`. A file that cannot be read or saved costs only the time to write it."""
    if not (limit := max_bytes()):
        return write(*arguments)
    name = tools.digest([_source_digest(), _describe((write, *arguments))])
    path = tools.cache_directory() / "routines" / f"v{isa.VERSION}-{name}.npz"
    try:
        return _load(path)
    except FileNotFoundError:
        pass
    except Exception as error:  # damage shows as errors of many kinds
        log.warning("%s cannot be read, and is written again: %r", path, error)
    routine = write(*arguments)
    try:
        _save(routine, path, limit)
    except OSError as error:
        log.warning("a routine cannot be kept in %s: %s", path.parent, error)
    return routine


def _load(path: Path) -> Routine:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        fields = json.loads(arrays["fields"].tobytes())
        names = {launch["image"] for launch in fields["launches"]}
        images = {name: Image(arrays[name]) for name in names}
    # The time of a file's last change stands for that of its last use.
    with suppress(OSError):
        os.utime(path)
    launches = tuple(Launch(**x | {"image": images[x["image"]]}) for x in fields["launches"])
    return Routine(**fields | {"launches": launches})


def _save(routine: Routine, path: Path, limit: int) -> None:
    images = dict.fromkeys(launch.image for launch in routine.launches)
    names = {image: f"image{index}" for index, image in enumerate(images)}
    launches = [vars(launch) | {"image": names[launch.image]} for launch in routine.launches]
    fields = json.dumps(vars(routine) | {"launches": launches}, default=int).encode()
    arrays = {name: image.data for image, name in names.items()}
    arrays["fields"] = np.frombuffer(fields, np.uint8)
    # Each array has headers of a few hundred bytes.
    size = max(sum(array.size + 512 for array in arrays.values()), _LEAST_FILE_BYTES)
    if size > limit:
        return
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    _trim(path.parent, limit - size)
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            np.savez(file, **arrays)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def _trim(folder: Path, limit: int) -> None:
    """Delete the files that were used longest ago. Other processes may be doing the same."""
    files = []
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            status = path.stat()
            files.append((status.st_mtime_ns, max(status.st_size, _LEAST_FILE_BYTES), path))
    for _, size, path in sorted(files, reverse=True):
        limit -= size
        if limit < 0:
            path.unlink(missing_ok=True)


def _describe(value: object) -> str:
    """Text that is the same in every process, and differs for arguments that differ."""
    if isinstance(value, SupportsIndex):
        return hex(value)
    if value is None or isinstance(value, str | range):
        return repr(value)
    if isinstance(value, tuple):
        return f"({', '.join(map(_describe, value))})"
    if isinstance(value, FunctionType | type) and "<" not in value.__qualname__:
        return f"{value.__module__}.{value.__qualname__}"
    if dataclasses.is_dataclass(value):
        fields = (getattr(value, x.name) for x in dataclasses.fields(value) if x.compare)
        return type(value).__name__ + _describe(tuple(fields))
    raise TypeError(f"a routine's file cannot be named after a {type(value).__name__}")


@cache
def _source_digest() -> str:
    here, digest = Path(__file__).parent, hashlib.sha256()
    for folder in (here, here / "programs", here / "designs", Path(ring.__file__).parent):
        for path in sorted(folder.glob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
