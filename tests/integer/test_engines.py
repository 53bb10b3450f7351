"""Each engine, on each instruction set, against Python's integers."""

import random

import numpy as np
import pytest
from gmpy2 import mpz
from hypothesis import given, settings
from hypothesis import strategies as st

from ciphermill_core.backends.integer_engine import SeededIntegers
from ciphermill_core.bigint import limbs
from ciphermill_core.control import Control
from ciphermill_core.errors import CancelledError, UnsupportedError
from ciphermill_core.integer.known_answers import check_integers
from tests.support import integers
from tests.support.integers import chi, number

SEED = bytes(range(100, 116))
PRIME = 2**61 - 1
every_engine = pytest.mark.parametrize(
    "engine", [pytest.param(integers.engine(n), id=n) for n in (*integers.EVERY_PATH, "native")]
)


@st.composite
def numbers(draw, most_bits=90_000):
    """Random, all ones or a lone bit, of any length or near one where the path changes."""
    bits = draw(st.integers(0, most_bits) | st.integers(2**14 - 2, 2**14 + 2))
    drawn = random.Random(draw(st.integers(0, 9))).getrandbits(bits)
    return draw(st.sampled_from([drawn, (1 << bits) - 1, 1 << bits]))


def chis(terms):
    return [chi(terms.seed, terms.first + i, terms.bits) for i in range(terms.count)]


def test_the_key_stream_is_aes_128():
    zero_block_under_the_zero_key = bytes.fromhex("66e94bd4ef8a2c3b884cfa59ca342b2e")
    assert SeededIntegers(bytes(16), 128, 0, 1).expand(0) == number(zero_block_under_the_zero_key)


@given(numbers())
def test_limbs_round_trip(value):
    data = limbs.to_bytes(mpz(value))
    assert data.tobytes() == value.to_bytes((value.bit_length() + 7) // 8, "little")
    assert limbs.from_bytes(np.append(data, np.zeros(11, np.uint8))) == value


@every_engine
def test_known_answers(engine):
    check_integers(engine)


@every_engine
@settings(max_examples=30)
@given(
    bits=st.integers(1, 70_000) | st.integers(1, 300),
    count=st.sampled_from([0, 1, 5, 70]),
    rows=st.sampled_from([0, 1, 2, 3, 9]),
    width=st.sampled_from([1, 7, 8, 117, 320]),
    fill=st.sampled_from(["random", "ones", "sparse", "zeros"]),
)
def test_corrected_sums(engine, bits, count, rows, width, fill):
    terms, rng = SeededIntegers(SEED, bits, 2**40, count), np.random.default_rng(bits)
    corrections = rng.integers(0, 256, (count, 20), np.uint8)
    drawn = rng.integers(0, 256, (rows, count, width), np.uint8)
    sparse = drawn * (rng.random(drawn.shape) < 2 / width)
    multipliers = {"random": drawn, "ones": drawn | 255, "sparse": sparse, "zeros": 0 * drawn}[fill]
    xs = [x - number(delta) for x, delta in zip(chis(terms), corrections, strict=True)]
    expected = [sum(number(b) * x for b, x in zip(row, xs, strict=True)) for row in multipliers]
    control = Control()
    control.begin(count)
    assert engine.corrected_sums(terms, corrections, multipliers, control) == expected
    assert control.progress == (count > 0)


@every_engine
def test_more_rows_than_one_pass_takes(engine):
    terms, rng = SeededIntegers(SEED, 40_001, 0, 3), random.Random(1)
    rows = [[rng.getrandbits(200) for _ in range(3)] for _ in range(131)]
    expected = [sum(b * x for b, x in zip(row, chis(terms), strict=True)) for row in rows]
    assert engine.seeded_sums(terms, rows, Control()) == expected


@every_engine
@pytest.mark.parametrize(
    ("bits", "count", "width"), [(50, 2, 61), (9_999, 300, 61), (10**5, 3, 2759)]
)
def test_seeded_residues(engine, bits, count, width):
    terms, modulus = SeededIntegers(SEED, bits, 7, count), (1 << width) - 3
    expected = [x % modulus for x in chis(terms)]
    assert engine.seeded_residues(terms, mpz(modulus), Control()) == expected


@every_engine
@pytest.mark.parametrize("words", [1, 1919, 1920, 4001])
def test_seeded_dots(engine, words):
    terms = SeededIntegers(SEED, 32 * words, 9, 10)
    weights = np.random.default_rng(words).integers(0, 2**64, (2, words), np.uint64)
    weights[1] = 2**64 - 1
    halves = [np.frombuffer(x.to_bytes(4 * words, "little"), "<u4") for x in chis(terms)]
    expected = np.array(halves).astype(object) @ weights.astype(object).T % 2**64
    assert engine.seeded_dots(terms, weights, Control()).tolist() == expected.tolist()


@every_engine
@settings(max_examples=25)
@given(st.lists(st.lists(st.tuples(numbers(), numbers()), max_size=4), max_size=3))
def test_product_sums(engine, sums):
    found = engine.product_sums([[(mpz(a), mpz(b)) for a, b in s] for s in sums], Control())
    assert found == [sum(a * b for a, b in pairs) for pairs in sums]


@every_engine
@pytest.mark.parametrize("bits", [30_000, 491_000])
def test_squares_common_factors_and_long_sums_of_all_ones(engine, bits):
    ones, square = mpz((1 << bits) - 1), (1 << 2 * bits) - (2 << bits) + 1
    assert engine.products([(ones, ones)], Control()) == [square]
    found = engine.products([(ones - k, ones) for k in range(3)], Control())
    assert found == [square - k * int(ones) for k in range(3)]
    assert engine.product_sums([[(ones, ones + 0) for _ in range(23)]], Control()) == [23 * square]


@every_engine
@settings(max_examples=25)
@given(numbers(), numbers(), numbers(), st.sampled_from([-1, 1]))
def test_short_differences(engine, a, b, size, sign):
    triple = mpz(a * b + sign * size), mpz(a), mpz(b)
    assert engine.short_differences([triple], size.bit_length(), Control()) == [sign * size]


@every_engine
@pytest.mark.parametrize("quotient_bits", [99, 1490])
def test_short_quotients_on_both_sides_of_a_multiple(engine, quotient_bits):
    rng = random.Random(quotient_bits)
    modulus = rng.getrandbits(30_000) | 1 << 29_999
    multiple = modulus * rng.getrandbits(quotient_bits)
    sums = [0, 1, -multiple, (1 << 30_000 + quotient_bits) - 1, multiple + modulus // 2]
    sums += [multiple - 1, multiple, multiple + 1, rng.randrange(multiple)]
    found = engine.divide_each(list(map(mpz, sums)), 2, mpz(modulus), Control())
    assert found == [divmod(2 * total, modulus) for total in sums]


@every_engine
@given(numbers(400_000), st.sampled_from([-1, 1]), st.sampled_from([3, PRIME, 2**64 - 59]))
def test_residues(engine, value, sign, prime):
    value = sign * (value << 2**17 | value)
    assert engine.residue(mpz(value), prime) == value % prime


@every_engine
def test_cancelled_work_stops(engine):
    control, terms, long = Control(), SeededIntegers(SEED, 32_000, 0, 2), mpz(3) ** 20_000
    control.cancel()
    for work in (
        lambda: engine.seeded_sums(terms, [[3**99, 3**98]], control),
        lambda: engine.seeded_sums(terms, [[1, 0]], control),
        lambda: engine.seeded_residues(terms, mpz(PRIME), control),
        lambda: engine.seeded_dots(terms, np.ones((1, 1000), np.uint64), control),
        lambda: engine.products([(long, long)], control),
    ):
        with pytest.raises(CancelledError):
            work()


def test_native_names_its_longest_multiplier():
    with pytest.raises(UnsupportedError, match="up to 8192 bytes"):
        integers.engine().seeded_sums(SeededIntegers(SEED, 64, 0, 1), [[1 << 65536]], Control())
