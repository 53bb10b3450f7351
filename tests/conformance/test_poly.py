"""Every backend's polynomial products against FLINT."""

import random

import flint
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError
from ciphermill_core.poly.multiply import multiply
from ciphermill_core.ring import limbs
from tests.support.backends import ALL, CPU, backend

MODULI = [2, 3, 12289, 2**32, 2**64 - 1, 2**64, 2**64 + 1, 10**40, 2**128, 2**4096 - 1, 2**4096]


def product(name, a, b, f, q):
    operands = (limbs.trimmed(limbs.from_integers(p, q)) for p in (a, b, f))
    return limbs.to_integers(multiply(backend(name), *operands, q, Control()))


def expected(a, b, f, q):
    ring = flint.fmpz_mod_poly_ctx(q)
    remainder = ring(a) * ring(b) % ring(f)
    return [int(remainder[i]) for i in range(len(f) - 1)]


@pytest.mark.parametrize("name", ALL)
def test_the_block_multipliers_worked_example(name):
    assert product(name, [1, 4, 3, 1], [0, 4, 1, 2], [1, 0, 0, 0, 1], 5) == [0, 2, 0, 3]


@pytest.mark.parametrize("name", CPU)
@given(
    q=st.sampled_from(MODULI) | st.integers(2, 2**200),
    lengths=st.tuples(st.integers(0, 150), st.integers(0, 150), st.integers(1, 70)),
    sparse=st.booleans(),
    seed=st.integers(0, 999),
)
def test_any_degrees_and_modulus(name, q, lengths, sparse, seed):
    rng = random.Random(seed)
    a, b, f = ([rng.randrange(-q, 2 * q) for _ in range(length)] for length in lengths)
    f = [1, *[0] * (len(f) - 1), 1] if sparse else [*f, 1]
    assert product(name, a, b, f, q) == expected(a, b, f, q)


@pytest.mark.parametrize("name", CPU)
@pytest.mark.parametrize("q", MODULI, ids=lambda q: f"{q.bit_length()} bits, {q % 10}")
@pytest.mark.parametrize("f", [[1, *[0] * 63, 1], [*[-1] * 64, 1]], ids=["x^n + 1", "dense"])
def test_all_ones(name, q, f):
    a = [q - 1] * 64
    assert product(name, a, a, f, q) == expected(a, a, f, q)


@pytest.mark.parametrize("name", CPU)
@pytest.mark.parametrize(("n", "bits"), [(4096, 32), (8192, 64), (16384, 128), (5000, 100)])
@pytest.mark.parametrize("dense", [False, True])
def test_the_block_multipliers_sizes(name, n, bits, dense):
    rng, q = random.Random(n), 2**bits - 3
    a, b, f = ([rng.randrange(q) for _ in range(n)] for _ in range(3))
    f = [*f, 1] if dense else [1, *[0] * (n - 1), 1]
    assert product(name, a, b, f, q) == expected(a, b, f, q)


@pytest.mark.long
def test_the_largest_degree():
    rng, q, n = random.Random(0), 2**100, 2**20
    a, b, f = ([rng.randrange(q) for _ in range(n)] for _ in range(3))
    assert product("native", a, b, [*f, 1], q) == expected(a, b, [*f, 1], q)


@pytest.mark.parametrize(("f", "cause"), [([1, 2], "monic"), ([1], "degree"), ([1, 7], "degree")])
def test_f_must_be_monic(f, cause):
    with pytest.raises(BadInputError, match=cause):
        product("gmpy2", [1], [1], f, 7)
