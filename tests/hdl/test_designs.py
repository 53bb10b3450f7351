"""Each published design multiplies in the HDL, behind the driver, and agrees with integers."""

import random
from functools import cache

import flint
import pytest

from ciphermill_core.control import Control
from ciphermill_core.errors import UnsupportedError
from ciphermill_core.integer.params import CNT
from ciphermill_core.poly.multiply import multiply
from ciphermill_core.ring import limbs
from ciphermill_overlay.designs import blocks, low_weight, transforms
from ciphermill_overlay.driver import Driver
from ciphermill_overlay.profiles import DESIGNS, PROFILES
from ciphermill_overlay.sim.device import BITSTREAM, SimulatedDevice

TOY = CNT["toy"]
# Each takes its own build of the simulator. CI checks the other lanes in test_units.py.
IN_CI = ("proth", "shift64")


def names(shifts):
    return [
        pytest.param(name, marks=() if name in IN_CI else pytest.mark.long)
        for name, profile in DESIGNS.items()
        if bool(profile.block_bits) == shifts
    ]


@cache
def driver(name):
    return Driver(BITSTREAM, SimulatedDevice({**PROFILES, **DESIGNS}[name], stall_percent=10))


def ones(bits):
    return (1 << bits) - 1


def check(design, name, longs, shorts):
    expected = sum(x * b for x, b in zip(longs, shorts, strict=True))
    assert design.sum_of_products(driver(name), longs, shorts) == expected


@pytest.mark.parametrize("name", names(shifts=False))
def test_transforms_are_exact(name):
    rng = random.Random(1)
    check(transforms, name, [ones(TOY.gamma)], [ones(TOY.alpha)])
    # As many all-ones terms as an encryption has, which gives its largest coefficients.
    check(transforms, name, [ones(2500)] * TOY.tau, [ones(TOY.alpha)] * TOY.tau)
    check(transforms, name, [rng.getrandbits(30_000), 5], [7, rng.getrandbits(2556)])
    check(transforms, name, [0], [0])


@pytest.mark.parametrize("name", names(shifts=False))
def test_a_digit_one_bit_wider_would_wrap(name, monkeypatch):
    widest = transforms.digit_bits(DESIGNS[name], 2, TOY.alpha)
    monkeypatch.setattr(transforms, "digit_bits", lambda *_: widest + 1)
    with pytest.raises(AssertionError):
        check(transforms, name, [ones(4000)] * 2, [ones(TOY.alpha)] * 2)


@pytest.mark.parametrize("name", names(shifts=True))
def test_low_weight_sums_are_exact(name):
    rng = random.Random(2)
    sparse = [sum(1 << bit for bit in rng.sample(range(4096), 15)) for _ in range(3)]
    check(low_weight, name, [ones(TOY.gamma)] * 3, [ones(15), ones(15) << 4081, sparse[0]])
    check(low_weight, name, [rng.getrandbits(bits) for bits in (300_000, 1, 257)], sparse)
    check(low_weight, name, [0, 9], [1, 0])


@pytest.mark.parametrize("multiplier", [ones(16), 1 << 4096])
def test_a_multiplier_that_the_taps_cannot_hold_is_refused(multiplier):
    with pytest.raises(UnsupportedError, match="takes 15 of 4096"):
        low_weight.sum_of_products(driver("shift64"), [1], [multiplier])


def test_a_short_operand_past_the_scratchpad_is_refused():
    with pytest.raises(UnsupportedError, match="scratchpad"):
        transforms.sum_of_products(driver("proth"), [1], [ones(100_000)])


def block_product(a, b, f, q, block, name="narrow16"):
    backend = blocks.BlockBackend(driver(name), block)
    operands = (limbs.from_integers(polynomial, q) for polynomial in (a, b, f))
    return limbs.to_integers(multiply(backend, *operands, q, Control()))


def test_the_block_multipliers_worked_example():
    assert block_product([1, 4, 3, 1], [0, 4, 1, 2], [1, 0, 0, 0, 1], 5, 2) == [0, 2, 0, 3]


@pytest.mark.parametrize(
    ("degree", "q", "block", "name"),
    [
        (1, 2, 32, "narrow16"),
        (37, 12289, 1, "narrow16"),
        (150, 2**32, 7, "narrow16"),
        (257, 2**128, 128, "narrow16"),
        pytest.param(1000, 2**64, 32, "narrow32", marks=pytest.mark.long),
        pytest.param(1000, 2**64, 32, "wide16", marks=pytest.mark.long),
    ],
)
@pytest.mark.parametrize("all_ones", [True, False])
def test_blocks_multiply_for_any_degree_and_any_f(degree, q, block, name, all_ones):
    rng = random.Random(degree)
    a, b = ([q - 1 if all_ones else rng.randrange(q) for _ in range(degree)] for _ in range(2))
    f = [*(rng.randrange(q) for _ in range(degree)), 1]
    ring = flint.fmpz_mod_poly_ctx(q)
    expected = [int(c) for c in (ring(a) * ring(b) % ring(f)).coeffs()]
    assert block_product(a, b, f, q, block, name) == expected + [0] * (degree - len(expected))
