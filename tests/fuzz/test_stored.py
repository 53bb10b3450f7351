"""The readers of what the service itself wrote: packs, plain bits and cursors."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import create_engine, insert, select

from ciphermill_service.ledger import paging
from ciphermill_service.ledger.schema import installation, objects
from ciphermill_service.problems import ProblemError
from ciphermill_service.store import open_store
from ciphermill_service.store.interface import DamagedError, StoreConfig
from ciphermill_service.store.packs import PackWriter, read_object, stream_object
from ciphermill_service.store.plain import put_plain, read_plain

damage = st.tuples(st.integers(0, 300), st.integers(0, 300), st.binary(max_size=9))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    config = StoreConfig(url=folder.as_uri(), installation="a", scratch=folder, min_free_bytes=0)
    yield open_store(config)
    shutil.rmtree(folder)


def splice(store, blob, start, removed, added):
    """Damage a blob, and return what it now holds."""
    path = store.config.scratch / store.config.installation / blob
    data = path.read_bytes()
    data = data[:start] + added + data[start + removed :]
    path.write_bytes(data)
    return data


def streamed(store, location):
    return b"".join(stream_object(store, location))


@given(st.lists(st.binary(min_size=1, max_size=99), min_size=1, max_size=5), st.booleans(), damage)
def test_a_damaged_pack_gives_each_object_whole_or_not_at_all(store, contents, direct, damage):
    locations = []
    with PackWriter(store, direct=direct) as writer:
        for content in contents:
            writer.write(content)
            locations.append(writer.end_object())
        writer.commit()
    left = splice(store, locations[0].blob, *damage)
    for content, location in zip(contents, locations, strict=True):
        for read in (read_object, streamed):
            if left[location.start :].startswith(content):
                assert bytes(read(store, location)) == content
            else:
                with pytest.raises(DamagedError):
                    read(store, location)


@given(st.text("01", min_size=1, max_size=300), damage)
def test_damaged_plain_bits_are_never_read_as_others(store, bits, damage):
    name, size = put_plain(store, bits)
    before = splice(store, name, 0, 0, b"")
    if splice(store, name, *damage).startswith(before):
        assert read_plain(store, name, size) == bits
    else:
        with pytest.raises(DamagedError):
            read_plain(store, name, size)


@pytest.fixture(scope="module")
def db():
    with create_engine("sqlite://").connect() as connection:
        installation.metadata.create_all(connection)
        connection.execute(insert(installation).values(id="a", secret="b"))
        yield connection


@settings(max_examples=200)
@given(st.binary(min_size=16, max_size=16))
def test_a_cursor_that_no_listing_returned_is_refused(db, cursor):
    with pytest.raises(ProblemError) as refused:
        paging.page(db, objects, select(objects), {}, paging.PageRequest(1, cursor.hex()))
    assert (refused.value.problem.status, refused.value.problem.field) == (422, "cursor")
