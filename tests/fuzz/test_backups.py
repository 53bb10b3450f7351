"""A backup with any damage is restored with the damage named, or refused with a reason."""

import asyncio
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ciphermill_service.backup import service as backups
from ciphermill_service.runtime import LEDGER_FILE
from ciphermill_service.settings import Settings, StartupError
from tests.service.keep_format import KEPT


def run(command, data_dir, folder):
    return asyncio.run(command(Settings(data_dir=data_dir), folder, lambda _: None))


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backups")
    shutil.copytree(max(KEPT.iterdir()) / "data", folder / "data")
    assert run(backups.back_up, folder / "data", folder / "backup").damaged == []
    assert run(backups.restore, folder / "restored", folder / "backup").objects > 0
    return folder / "backup"


def restore_damaged(backup, choose, place, cut):
    """Restore a copy in which one file has a byte that is not padding changed, or ends there."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(backup, Path(scratch) / "backup")
        data = (path := choose(copy)).read_bytes()
        used = [at for at, byte in enumerate(data) if byte]
        at = used[place % len(used)]
        path.write_bytes(data[:at] if cut else data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        return run(backups.restore, Path(scratch) / "restored", copy)


@settings(max_examples=10)
@given(st.integers(0, 1 << 20), st.booleans())
def test_a_damaged_ledger_is_refused(backup, place, cut):
    with pytest.raises(StartupError, match="damaged"):
        restore_damaged(backup, lambda copy: copy / LEDGER_FILE, place, cut)


@settings(max_examples=5)
@given(st.integers(0, 100), st.integers(0, 1 << 20), st.booleans())
def test_a_damaged_object_is_named(backup, which, place, cut):
    def choose(copy):
        blobs = sorted(copy.glob("objects/*/??/*"))
        return blobs[which % len(blobs)]

    assert len(restore_damaged(backup, choose, place, cut).damaged) == 1
