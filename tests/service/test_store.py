import errno
import os
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ciphermill_service.store import open_store, packs, staged
from ciphermill_service.store.interface import DamagedError, StoreConfig, StoreError
from ciphermill_service.store.packs import PackWriter, read_object, stream_object, stream_objects

MIB = 1 << 20


def store_at(url, scratch):
    return open_store(StoreConfig(url=url, installation="t", scratch=scratch, min_free_bytes=0))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    store = store_at(folder.as_uri(), folder)
    store.mark()
    return store


def written(store, contents, direct=False):
    locations = []
    with PackWriter(store, direct=direct) as writer:
        for content in contents:
            writer.write(content[:7]), writer.write(content[7:])
            locations.append(writer.end_object())
        writer.commit()
    return locations


@settings(max_examples=15)
@given(
    st.lists(st.sampled_from([0, 1, 4095, 4096, MIB - 1, MIB, 5 * MIB + 1, 16 * MIB]), max_size=4),
    st.booleans(),
)
def test_objects_of_any_sizes_come_back_from_shared_blobs(store, sizes, direct):
    contents = [random.Random(index).randbytes(size) for index, size in enumerate(sizes)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packs, "PACK_BYTES", 14 * MIB)
        locations = written(store, contents, direct)
    for content, location in zip(contents, locations, strict=True):
        assert bytes(read_object(store, location)) == content
        assert b"".join(stream_object(store, location)) == content
    assert [b"".join(each) for each in stream_objects(store, locations)] == contents
    store.delete([location.blob for location in locations])


@pytest.mark.parametrize("damaged", [b"onetwothreE", b"onetwothre"])
def test_of_objects_that_share_a_read_only_the_damaged_one_is_refused(store, damaged):
    locations = written(store, [b"one", b"two", b"three"])
    store.put(locations[0].blob, damaged)
    one, two, three = stream_objects(store, locations)
    assert (b"".join(one), b"".join(two)) == (b"one", b"two")
    with pytest.raises(DamagedError):
        next(three)


def test_a_write_that_fails_behind_the_caller_is_raised_and_leaves_nothing(store, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(staged.StagedFile, "write", no_room)
    with pytest.raises(StoreError, match="no room"):
        written(store, [bytes(2 * MIB)], direct=True)
    assert not list(store.staging.iterdir())


def test_a_missing_blob_is_damage_but_a_missing_store_is_an_outage(tmp_path):
    store = store_at(tmp_path.as_uri(), tmp_path)
    (location,) = written(store, [b"data"])
    store.delete([location.blob])
    with pytest.raises(StoreError):
        read_object(store, location)
    store.mark()
    with pytest.raises(DamagedError, match="missing"):
        read_object(store, location)


def test_a_blob_that_is_begun_early_is_synced_with_its_name_or_else_removed(store, monkeypatch):
    def blobs():
        return set(store.staging.parent.glob("??/*"))

    def fsync(file):
        status = os.fstat(file if isinstance(file, int) else file.fileno())
        synced.append((status.st_ino, status.st_size))

    before, synced = blobs(), []
    monkeypatch.setattr(os, "fsync", fsync)
    for end in (PackWriter.abort, PackWriter.commit):
        unused = PackWriter(store, direct=True)
        unused.begin(), end(unused)
        assert blobs() == before

    synced.clear()
    writer = PackWriter(store, direct=True)
    writer.begin(), writer.write(b"data")
    location = writer.end_object()
    writer.commit()
    (path,) = blobs() - before
    assert synced == [(each.stat().st_ino, each.stat().st_size) for each in (path.parent, path)]
    assert read_object(store, location) == b"data"
