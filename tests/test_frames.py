"""Frames, against `struct` alone."""

import struct
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from ciphermill_core import frames


@given(st.lists(st.binary(max_size=40), max_size=6), st.data())
def test_a_body_gives_its_frames_however_it_is_cut(contents, data):
    body = b"".join(struct.pack("<Q", len(each)) + each for each in contents)
    assert b"".join(frames.join(contents)) == body
    assert list(frames.split(body)) == contents
    cuts = sorted(data.draw(st.lists(st.integers(0, len(body)), max_size=8)))
    collector = frames.Collector()
    collector.write(b"an earlier try")
    assert not collector.is_whole
    collector.restart()
    for start, end in pairwise([0, *cuts, len(body)]):
        collector.write(body[start:end])
    assert (collector.contents, collector.is_whole) == (contents, True)
