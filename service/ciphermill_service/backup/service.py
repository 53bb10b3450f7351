"""Copies a service's ledger and blobs to a folder, and back into an empty service."""

import asyncio
import hashlib
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from sqlalchemy import Row

from ciphermill_service.backup import repository
from ciphermill_service.ledger.database import Ledger
from ciphermill_service.objects import repository as objects
from ciphermill_service.runtime import LEDGER_FILE, open_ledger, open_store_of
from ciphermill_service.settings import Settings, StartupError
from ciphermill_service.store.interface import DamagedError, Store, disk_errors
from ciphermill_service.store.packs import stream_object
from ciphermill_service.tenants import repository as tenants

_PIECE_BYTES = 16 << 20
_CHECKSUM_FILE = "ledger.sha256"

Progress = Callable[[float], None]


@dataclass
class Report:
    """`damaged` names the objects that no longer match their checksums."""

    objects: int = 0
    bytes: int = 0
    jobs_failed: int = 0
    damaged: list[str] = field(default_factory=list)


async def back_up(settings: Settings, folder: Path, progress: Progress) -> Report:
    """The service may go on running. The folder appears only once the backup is whole."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise StartupError(f"{folder} is not empty; back up to a new folder")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch:
        draft = _embedded(settings, Path(scratch) / "backup")
        async with open_ledger(settings, existing=True) as live, open_ledger(draft) as copy:
            source, target = await open_store_of(settings, live), await open_store_of(draft, copy)
            await copy.write(repository.copy_tables, live.engine)
            report, absent = await _copy_blobs(copy, source, target, progress)
            deleted = await live.read(objects.unknown_blobs, absent)
            damaged = await copy.read(repository.objects_in, list(set(absent) - set(deleted)))
            report.damaged += [row.id for row in damaged]
            await _catch_up(live, copy, source, target, deleted, report)
            report.jobs_failed = await copy.write(repository.settle, deleted)
        (draft.data_dir / _CHECKSUM_FILE).write_text(_ledger_checksum(draft.data_dir))
        draft.data_dir.rename(folder)
    return report


async def restore(settings: Settings, folder: Path, progress: Progress) -> Report:
    """The ledger is filled last and at once, so a restore that is cut off can be run again."""
    if not (folder / LEDGER_FILE).is_file():
        raise StartupError(f"{folder} is not a backup: it has no {LEDGER_FILE}")
    stated = folder / _CHECKSUM_FILE  # a copy of a data directory has none
    if stated.exists() and stated.read_bytes() != _ledger_checksum(folder).encode():
        raise StartupError(
            f"{folder / LEDGER_FILE} is damaged, or has been used since the backup; to restore it "
            f"as it is, remove {stated}"
        )
    with tempfile.TemporaryDirectory() as scratch:
        # An older backup is brought up to date in a copy of its ledger, and stays as it is.
        for path in folder.glob(f"{LEDGER_FILE}*"):
            shutil.copyfile(path, Path(scratch) / path.name)
        kept = _embedded(settings, Path(scratch), (folder.resolve() / "objects").as_uri())
        async with open_ledger(kept) as backup, open_ledger(settings) as live:
            await live.read(repository.check_empty)
            source, target = await open_store_of(kept, backup), await open_store_of(settings, live)
            report, absent = await _copy_blobs(backup, source, target, progress)
            report.damaged += [row.id for row in await backup.read(repository.objects_in, absent)]
            await live.write(repository.copy_tables, backup.engine)
            report.jobs_failed = await live.write(repository.settle, [])
    return report


async def _catch_up(
    live: Ledger, copy: Ledger, source: Store, target: Store, deleted: list[str], report: Report
) -> None:
    """Give the copy the endings, and the outputs, of jobs that it could not run again.

    An input can be deleted only once its jobs have ended, so the live ledger has their endings.
    """
    owners = await copy.read(repository.jobs_without_inputs, deleted)
    ended, outputs = await live.read(repository.endings_of, list(owners))
    kept: list[Row[Any]] = []
    for name, rows in groupby(outputs, attrgetter("blob")):
        held = list(rows)
        size = held[-1].start + held[-1].size
        if not await _copy_blob(source, target, name, size, held, report):
            if await live.read(objects.unknown_blobs, [name]):  # deleted in its turn
                continue
            report.damaged += [row.id for row in held]
        kept += held
    await copy.write(repository.adopt, owners, ended, kept)


def _ledger_checksum(folder: Path) -> str:
    """As `sha256sum` writes it. SQLite reads many a damaged file without complaint."""
    digest = hashlib.sha256()
    with (folder / LEDGER_FILE).open("rb") as file:
        while piece := file.read(_PIECE_BYTES):
            digest.update(piece)
    return f"{digest.hexdigest()}  {LEDGER_FILE}\n"


def _embedded(settings: Settings, data_dir: Path, store_url: str | None = None) -> Settings:
    update = {"data_dir": data_dir, "ledger_url": None, "store_url": store_url}
    return settings.model_copy(update=update)


async def _copy_blobs(
    ledger: Ledger, source: Store, target: Store, progress: Progress
) -> tuple[Report, list[str]]:
    """Copy and check each blob that the ledger names. Also returns those that are not there."""
    report, absent, last = Report(), list[str](), ""
    total = await ledger.read(tenants.stored_bytes)
    while blobs := await ledger.read(repository.blobs_after, last):
        for blob in blobs:
            held = await ledger.read(repository.objects_in, [blob.name])
            if not await _copy_blob(source, target, blob.name, blob.size, held, report):
                absent.append(blob.name)
            progress(report.bytes / max(total, 1))
        last = blobs[-1].name
    return report, absent


async def _copy_blob(
    source: Store, target: Store, name: str, size: int, held: list[Row[Any]], report: Report
) -> bool:
    """Copy a blob, and check the objects that it holds. False if it is missing or cut short."""
    try:
        await asyncio.to_thread(_copy_bytes, source, target, name, size)
    except DamagedError:
        return False
    report.damaged += await asyncio.to_thread(
        lambda: [row.id for row in held if not _sound(target, row)]
    )
    report.objects += len(held)
    report.bytes += size
    return True


def _copy_bytes(source: Store, target: Store, name: str, size: int) -> None:
    target.check_room(size)
    staged = target.stage()
    try:
        with disk_errors(), staged.open("xb") as file:
            for start in range(0, size, _PIECE_BYTES):
                file.write(source.read(name, start, min(_PIECE_BYTES, size - start)))
        target.publish(staged, name)
    finally:
        staged.unlink(missing_ok=True)


def _sound(store: Store, row: Row[Any]) -> bool:
    try:
        for _ in stream_object(store, objects.stored(row).location):
            pass
    except DamagedError:
        return False
    return True
