"""Long products and Barrett's reduction, against Python's integers and, when long, GMP's."""

import random

import pytest
from gmpy2 import mpz
from hypothesis import given, settings
from hypothesis import strategies as st

from ciphermill_core.backends.gmp.integer import GmpIntegerEngine
from ciphermill_core.control import Control
from ciphermill_core.errors import BackendFaultError, BadInputError, TooLargeError
from ciphermill_core.integer import barrett, multiply
from tests.support.integers import CPU, engine


@st.composite
def numbers(draw):
    bits = draw(st.integers(0, 130) | st.integers(16_300, 16_500) | st.integers(17_000, 150_000))
    drawn = random.Random(draw(st.integers(0, 9))).getrandbits(bits)
    return draw(st.sampled_from([drawn, drawn, (1 << bits) - 1, 1 << bits, (1 << bits) + 1]))


def product(name, a, b, modulus=None):
    return multiply.multiply(engine(name), mpz(a), mpz(b), modulus and mpz(modulus), Control())


@pytest.mark.parametrize("name", CPU)
@given(numbers(), numbers(), numbers())
def test_products_and_their_remainders(name, a, b, modulus):
    assert product(name, a, b, modulus or None) == (a * b % modulus if modulus else a * b)


@pytest.mark.parametrize("name", CPU)
@settings(max_examples=120)
@given(numbers(), numbers().filter(bool), st.sampled_from([0, 1, -1]))
def test_barrett_at_the_edges_of_the_remainder(name, quotient, modulus, near):
    remainder = near % modulus
    value = mpz(quotient) * modulus + remainder
    assert barrett.divide(engine(name), value, mpz(modulus), Control()) == (quotient, remainder)


@pytest.mark.parametrize(
    "bits",
    [
        (10**6, 10**6, 10**6),
        (2**23, 2**23, 2**23),
        (2**23, 2**15, 2**17),
        (2**20, 2**20, 2**21 - 2**15),
        pytest.param((2**28, 2**28, 2**28), marks=pytest.mark.long),
        pytest.param((2**28, 2**28, 2**20), marks=pytest.mark.long),
    ],
)
def test_long_operands(bits):
    a, b, modulus = (mpz(random.Random(i).getrandbits(n)) for i, n in enumerate(bits))
    assert product("native", a, b) == a * b
    assert product("native", a, b, modulus) == a * b % modulus


def test_the_longest_operands_with_every_bit_set():
    ones = multiply.load_operand(b"\xff" * 2**25)
    right = product("native", ones, ones) == (mpz(1) << 2**29) - (mpz(2) << 2**28) + 1
    assert right


class _OneBitOff(GmpIntegerEngine):
    divides = False

    def __init__(self, faulty_call):
        self.calls_left = faulty_call

    def products(self, pairs, control):
        self.calls_left -= 1
        found = super().products(pairs, control)
        return [x.bit_flip(x.bit_length() - 9) for x in found] if self.calls_left == 0 else found


@pytest.mark.parametrize("faulty_call", range(1, 8))
def test_a_wrong_product_is_caught_or_does_no_harm(faulty_call):
    a, b, modulus = (mpz(random.Random(i).getrandbits(60_000)) for i in range(3))
    faulty = _OneBitOff(faulty_call)
    try:
        assert multiply.multiply(faulty, a, b, modulus, Control()) == a * b % modulus
    except BackendFaultError:
        assert faulty.calls_left <= 0
    else:
        assert faulty_call > 1


def test_operands_as_bytes():
    assert [multiply.load_operand(data) for data in (b"", b"\0", b"\1\2\0\0")] == [0, 0, 513]
    assert [bytes(multiply.save_result(mpz(x))) for x in (0, 513)] == [b"\0", b"\1\2"]
    with pytest.raises(BadInputError, match="zero"):
        multiply.load_modulus(b"\0\0")
    for data in bytes(2**25) + b"\1", bytes(2**25 + 9):
        with pytest.raises(TooLargeError, match="268435456 bits"):
            multiply.load_operand(data)
