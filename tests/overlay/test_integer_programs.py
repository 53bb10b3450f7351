"""The microprograms for long integers and polynomials, on the model, against plain integers."""

import random

import flint
import numpy as np
import pytest
from gmpy2 import mpz
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ciphermill_core.backends.integer_engine import SeededIntegers
from ciphermill_core.bigint.limbs import to_rows
from ciphermill_core.control import Control
from ciphermill_core.errors import UnsupportedError
from ciphermill_core.ring import limbs
from ciphermill_overlay.integer_engine import OverlayIntegerEngine
from ciphermill_overlay.model import Model
from ciphermill_overlay.polynomials import ring_product
from ciphermill_overlay.profiles import PROFILES
from ciphermill_overlay.programs import seeded
from tests.support.integers import chi
from tests.support.overlay import CRAMPED, NARROW, WIDE, WIDE8

SEED = bytes(range(50, 66))
profiles = st.sampled_from([*PROFILES.values(), CRAMPED])


def number(bits, ones, rng):
    return (1 << bits) - 1 if ones else rng.getrandbits(bits)


@settings(max_examples=25)
@given(profiles, st.integers(0, 40_000), st.integers(0, 40_000), st.booleans())
@example(NARROW, 1 << 19, 1 << 19, True)
@example(WIDE, 1 << 16, 1 << 16, True)
@example(CRAMPED, 1_200_000, 1_000, True)
def test_products(profile, a_bits, b_bits, ones):
    rng = random.Random(a_bits)
    a, b = number(a_bits, ones, rng), number(b_bits, ones, rng)
    engine = OverlayIntegerEngine(Model(profile))
    assert engine.products([(mpz(a), mpz(b))], Control()) == [a * b]


def check_sums(profile, bits, count, batch, short_bits, ones):
    rng, control = random.Random(bits), Control()
    rows = [[number(short_bits, ones, rng) for _ in range(count)] for _ in range(batch)]
    terms = SeededIntegers(SEED, bits, 2**40, count)
    control.begin(2 * count)
    sums = OverlayIntegerEngine(Model(profile)).seeded_sums(terms, rows, control)
    chis = [chi(SEED, terms.first + i, bits) for i in range(count)]
    assert sums == [sum(b * x for b, x in zip(row, chis, strict=True)) for row in rows]
    assert control.progress == (0.5 if count else 0)


@settings(max_examples=25)
@given(
    profile=st.sampled_from(list(PROFILES.values())),
    bits=st.integers(1, 20_000),
    count=st.sampled_from([0, 1, 8, 9]),
    batch=st.sampled_from([0, 1, 3, 5]),
    short_bits=st.sampled_from([0, 1, 8, 42, 480, 481, 936, 992, 993, 2556]),
    ones=st.booleans(),
)
@example(NARROW, 200_000, 9, 1, 1476, True)
@example(NARROW, 1_000, 2, 17, 936, True)
@example(CRAMPED, 5_000, 9, 2, 200, True)
def test_seeded_sums(profile, bits, count, batch, short_bits, ones):
    check_sums(profile, bits, count, batch, short_bits, ones)


def check_division(profile, bits, count, batch, short_bits, correction_bits, kind):
    rng, control, ones = random.Random(bits), Control(), kind == "ones"
    rows = [[number(short_bits, ones, rng) for _ in range(count)] for _ in range(batch)]
    deltas = [number(correction_bits, ones, rng) for _ in range(count)]
    # Zeros at the end of a correction carry a long way when it is negated.
    deltas[0] = deltas[0] >> 70 << 70
    terms = SeededIntegers(SEED, bits, 2**40, count)
    xs = [chi(SEED, terms.first + i, bits) - delta for i, delta in enumerate(deltas)]
    sums = [sum(b * x for b, x in zip(row, xs, strict=True)) for row in rows]
    modulus = number(bits, ones, rng) | 1 << bits - 1
    if kind == "least":
        modulus = 1 << bits - 1
    elif kind == "divisor":
        # The first remainder is next to nothing, so its estimated quotient is one too low.
        modulus = 2 * sums[0] // (2 * sums[0] // modulus + 1)
    corrections = to_rows(deltas, (correction_bits + 7) // 8)
    multipliers = np.array([to_rows(row, (short_bits + 7) // 8) for row in rows])
    engine = OverlayIntegerEngine(Model(profile))
    control.begin(2 * count)
    divided = engine.divided_sums(terms, corrections, multipliers, 2, mpz(modulus), control)
    assert divided == [divmod(2 * total, modulus) for total in sums]
    assert control.progress == 0.5
    return engine.corrected_sums(terms, corrections, multipliers, Control()) == sums


@settings(max_examples=12)
@given(
    profile=st.sampled_from(list(PROFILES.values())),
    bits=st.integers(1, 12_000) | st.sampled_from([3583, 3584, 4096, 4128]),
    count=st.sampled_from([1, 2, 9]),
    batch=st.sampled_from([1, 3]),
    short_bits=st.sampled_from([1, 42, 936, 1016, 1024, 2556]),
    correction_bits=st.sampled_from([1, 896, 1031, 2771]),
    kind=st.sampled_from(["random", "ones", "least"]),
)
@example(NARROW, 5_000, 3, 2, 936, 1031, "divisor")
@example(WIDE8, 150_000, 2, 2, 936, 1031, "ones")
@example(CRAMPED, 30_000, 3, 17, 200, 300, "random")
@example(NARROW, 100, 3, 2, 936, 1031, "random")
def test_corrected_and_divided_sums(profile, bits, count, batch, short_bits, correction_bits, kind):
    assert check_division(profile, bits, count, batch, short_bits, correction_bits, kind)


def test_more_terms_than_memory_holds_run_in_parts(monkeypatch):
    monkeypatch.setattr(seeded, "_SPECTRA_BYTES", 8192)
    assert seeded.plan(seeded.Task(NARROW, 3001, 2, 11, 960)).task.terms < 11
    check_sums(NARROW, 3001, 11, 2, 936, ones=False)
    check_division(NARROW, 3001, 11, 2, 936, 1031, "random")


def test_multipliers_too_long_for_the_scratchpad():
    with pytest.raises(UnsupportedError, match="too long"):
        check_sums(NARROW, 100, 1, 1, 100_000, ones=True)


@settings(max_examples=40)
@given(
    profile=profiles,
    size=st.sampled_from([1, 2, 16, 32, 256]),
    q=st.sampled_from([2, 12289, 2**32, 2**64 - 1, 2**64, 2**64 + 1]) | st.integers(2, 2**200),
    share=st.floats(0, 1),
    largest=st.booleans(),
)
@example(NARROW, 64, 2**512, 1, True)
@example(NARROW, 64, 2**4096 - 1, 1, True)
@example(NARROW, 64, 4294828033, 1, False)  # the first of the overlay's own primes
@example(NARROW, 32768, 2**32 - 5, 1, False)
@example(CRAMPED, 4096, 2**40, 1, True)
def test_ring_products(profile, size, q, share, largest):
    rng, lengths = random.Random(q), (size, max(1, int(share * size)))
    a, b = ([q - 1 if largest else rng.randrange(q) for _ in range(n)] for n in lengths)
    operands = (limbs.from_integers(values, q) for values in (a, b))
    ours = ring_product(Model(profile), *operands, size, q, Control())
    whole = flint.fmpz_poly(a) * flint.fmpz_poly(b)
    assert limbs.to_integers(ours) == [int(whole[i] - whole[i + size]) % q for i in range(size)]
