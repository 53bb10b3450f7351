import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciphermill_core.errors import BadInputError, TooLargeError
from ciphermill_core.poly import arrays
from ciphermill_core.ring import limbs


def load(data, q=101):
    return limbs.to_integers(arrays.load(data, q))


@pytest.mark.parametrize(
    "data",
    [
        b"[1,2,3]",
        b'["1", "2", "3"]\n',
        b"\xef\xbb\xbf[\r\n  1,\r\n  2,\r\n  3\r\n]\r\n",
        b'[102, "-99", "+003", 0, 101]',
    ],
)
def test_spellings_of_one_polynomial(data):
    assert load(data) == [1, 2, 3]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "JSON array"),
        (b"\x0c[1]", "JSON array"),
        (b'{"a": 1}', "JSON array"),
        ("[1]".encode("utf-16"), "UTF-8"),
        (b"[1, 2", "byte 5"),
        (b"[1, 2,]", "not valid JSON"),
        (b"[1, 2, ]", "before a closing bracket"),
        (b"[1, /* x */ 2]", "no comments"),
        (b"[1][2]", "not valid JSON"),
        (b"[1, 2.0]", "coefficient 1 is 2.0"),
        (b"[1e30]", "coefficient 0"),
        (b"[true]", "coefficient 0 is true"),
        (b'["0x10"]', "coefficient 0"),
        (b'["1_000"]', "coefficient 0"),
        (b"[[1]]", "an array"),
        (b"[" * 100_000, "flat"),
        (b"[" + b"9" * 3000 + b"]", "2500 decimal digits"),
        (b"[" + b"9" * 3_000_000 + b"]", "no comma"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_wrong_is_named(data, cause):
    with pytest.raises(BadInputError, match=cause):
        load(data)


def test_the_limit_on_the_degree():
    assert len(arrays.load(b"[" + b"1," * 2**20 + b"1]", 7)) == 2**20 + 1
    with pytest.raises(TooLargeError):
        arrays.check(b"[" + b"1," * 2**20 + b"1,1]")


@given(st.integers(2, 2**300), st.lists(st.integers(), min_size=1))
def test_saved_arrays_are_decimal_strings(q, values):
    saved = b"".join(arrays.save(limbs.from_integers(values, q)))
    assert json.loads(saved) == [str(value % q) for value in values]


def test_an_array_of_many_slices():
    values = [3**i % 2**500 for i in range(10_000)]
    assert load(b"".join(arrays.save(limbs.from_integers(values, 2**500))), 2**500) == values


@pytest.mark.parametrize("q", ["1", "-5", "1e9", "", str(2**4096 + 1)], ids=lambda q: q[:5])
def test_moduli_out_of_range(q):
    with pytest.raises(BadInputError):
        arrays.parse_modulus(q)
