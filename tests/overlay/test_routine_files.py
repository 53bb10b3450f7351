"""Routines on disk."""

import os
from dataclasses import replace

import numpy as np
import pytest

from ciphermill_overlay import isa, routine_files
from ciphermill_overlay.programs import seeded
from ciphermill_overlay.routine import Image, Launch, Routine
from tests.support.overlay import NARROW, WIDE

WRITES = []


def write(*arguments):
    WRITES.append(arguments)
    return Routine((Launch(Image(np.full(200_000, 7, np.uint8)), 4, 128, 9),), 1, 2)


def writes_for(*calls):
    WRITES.clear()
    for arguments in calls:
        routine_files.kept(write, arguments)
    return list(WRITES)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, no_routines_on_disk):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("CIPHERMILL_ROUTINE_BYTES")
    return tmp_path / "ciphermill" / "overlay" / "routines"


def test_a_routine_comes_back_whole(folder):
    plan = seeded.plan(seeded.Task(NARROW, 2_000_000, 16, 2, 64))
    first, again = (routine_files.kept(seeded.routine, [plan]) for _ in range(2))
    [path] = folder.iterdir()
    assert path.name.startswith(f"v{isa.VERSION}-")
    assert replace(first, launches=()).__dict__ == replace(again, launches=()).__dict__
    for a, b in zip(first.launches, again.launches, strict=True):
        assert a == replace(b, image=a.image)
        assert np.array_equal(a.image.data, b.image.data)
    images = [{launch.image for launch in routine.launches} for routine in (first, again)]
    assert len(images[0]) == len(images[1]) < len(first.launches)


def test_each_is_written_once_and_none_is_taken_for_another():
    calls = [(1, 2), (12,), ((1, 2),), ("0x1", 2), (range(1, 2),), (None,), (NARROW,), (WIDE,)]
    calls += [(write,), (writes_for,), (1 << 20_000,)]
    assert writes_for(*calls, *calls) == calls
    assert writes_for((replace(NARROW, name="the same hardware"),)) == []


@pytest.mark.parametrize("argument", [lambda: 0, object(), 0.5])
def test_an_argument_with_no_lasting_name_is_refused(argument):
    with pytest.raises(TypeError, match="cannot be named"):
        writes_for((argument,))


def test_another_instruction_set_or_release_writes_its_own(monkeypatch):
    assert writes_for((1,))
    monkeypatch.setattr(isa, "VERSION", isa.VERSION + 1)
    assert writes_for((1,))
    monkeypatch.setattr(routine_files, "_source_digest", lambda: "another")
    assert writes_for((1,))


def test_those_used_longest_ago_are_deleted(folder, monkeypatch):
    monkeypatch.setenv("CIPHERMILL_ROUTINE_BYTES", "500000")
    WRITES.clear()
    for name in "abacab":
        routine_files.kept(write, [name])
        assert sum(path.stat().st_size for path in folder.iterdir()) <= 500_000
        for path in folder.iterdir():
            os.utime(path, (0, path.stat().st_mtime - 10))
    assert "".join(name for [name] in WRITES) == "abcb"
    monkeypatch.setenv("CIPHERMILL_ROUTINE_BYTES", "100000")
    assert len(writes_for(("d",), ("d",))) == 2


@pytest.mark.parametrize("damage", ["a bit", "cut short", "empty", "a pickle"])
def test_a_damaged_file_is_written_again(folder, damage, caplog):
    writes_for((1,))
    [path] = folder.iterdir()
    data = bytearray(path.read_bytes())
    data[100_000] ^= 1
    path.write_bytes({"a bit": data, "cut short": data[:-30]}.get(damage, b""))
    if damage == "a pickle":
        np.savez(path, fields=np.array([print], object))
    assert writes_for((1,), (1,)) == [(1,)]
    assert "is written again" in caplog.text


def test_a_folder_that_cannot_be_written_costs_only_time(folder, caplog):
    folder.parent.mkdir(parents=True)
    folder.touch()
    assert len(writes_for((1,), (1,))) == 2
    assert "cannot be kept" in caplog.text
