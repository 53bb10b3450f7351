"""The short way to read a ciphertext takes only what the general reader takes."""

import numpy as np
import pytest

from ciphermill_core.rlwe import formats, seal_objects
from ciphermill_core.rlwe.named import named_params
from ciphermill_core.seal import container, layout, uncompressed
from tests.support.seal import session

PARAMS = named_params("seal-4096")
SEALS = session().encrypt([1, 2, 3])
OURS = b"".join(formats.save_ciphertext(formats.load_ciphertext(SEALS, PARAMS), PARAMS))


@pytest.mark.parametrize("good", [SEALS, OURS], ids=["version 4", "version 3"])
def test_a_damaged_header_is_declined_or_read_alike(good):
    size, taken = uncompressed.read_header(good).size, []
    for index in range(size):
        for bit in (1, 4, 128):
            data = good[:index] + bytes([good[index] ^ bit]) + good[index + 1 :]
            if header := uncompressed.read_header(data):
                with container.unwrap(data) as body:
                    expected = layout.read_ciphertext(body, keep=True)
                assert np.array_equal(uncompressed.read_words(data, header), expected.words)
                assert header.fields == expected.fields
                assert seal_objects.summarize_quickly(data) == seal_objects.summarize(data)
                taken.append(index)
    # Only the id, the form, the scale and the correction may differ, which are checked afterwards.
    assert set(range(16, 49)) < set(taken) <= {*range(16, 49), *range(73, size - 24)}


@pytest.mark.parametrize(
    "data", [SEALS[:-1], SEALS + b"\0", SEALS + SEALS, SEALS[:113], b""], ids=len
)
def test_anything_but_one_whole_ciphertext_is_declined(data):
    assert uncompressed.read_header(data) is None
