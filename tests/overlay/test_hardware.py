"""The microprograms on the HDL: answers, cycle targets, and the two models against it."""

import numpy as np
import pytest
from gmpy2 import mpz

from ciphermill_core.backends.integer_engine import SeededIntegers
from ciphermill_core.control import Control
from ciphermill_core.ring import limbs, samples
from ciphermill_core.rlwe import formats
from ciphermill_core.rlwe.named import find_primes, named_params
from ciphermill_core.rlwe.params import seal_params
from ciphermill_overlay import figures
from ciphermill_overlay.backend import SimulatedBackend
from ciphermill_overlay.driver import Driver
from ciphermill_overlay.fv_engine import OverlayFvEngine
from ciphermill_overlay.integer_engine import OverlayIntegerEngine
from ciphermill_overlay.model import Model
from ciphermill_overlay.polynomials import ring_product
from ciphermill_overlay.sim.device import BITSTREAM, SimulatedDevice
from tests.support.overlay import NARROW
from tests.support.seal import session

CASES = {case.name: case for case in figures.cases()}
QUICK = ("multiply-heat", "cnt-toy-x1", "poly-4096-32")


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(
            name, marks=[] if name in QUICK else [pytest.mark.long, pytest.mark.timeout(0)]
        )
        for name, case in CASES.items()
        if case.simulated
    ],
)
def test_answers_cycles_and_the_cycle_model(name):
    found = figures.measure(CASES[name])
    assert found.simulated <= (CASES[name].target or found.simulated)
    assert found.modelled == pytest.approx(found.simulated, rel=0.02)


@pytest.mark.parametrize(
    "name",
    [
        "wide8-multiply-seal-4096",
        "wide8-multiply-seal-8192",
        "cnt-toy-x16",
        "cnt-small-x1",
        pytest.param("cnt-small-x16", marks=pytest.mark.long),
    ],
)
def test_the_longer_targets_on_the_cycle_model(name):
    assert 1.02 * figures.measure(CASES[name], simulate=False).modelled < CASES[name].target


def every_routine(runner):
    rng = np.random.default_rng(0)
    for params in (seal_params(256, find_primes(32, 8192, 3), 257), named_params("hepcloud-toy")):
        engine = OverlayFvEngine(runner, params)
        a, b = (samples.random_ciphertext(params, 2, rng) for _ in range(2))
        key = engine.load_key(samples.random_key(params, rng))
        yield from engine.multiply([[(a, b), (b, b)]], key, Control())
        plain = engine.load_plain(rng.integers(0, params.t, params.n, np.uint64), 2)
        yield from engine.dot_plain([a, b], [[plain, plain]], Control())
        if params.negacyclic:
            yield from engine.apply_galois([a], 2 * params.n - 1, key, Control())
    integers = OverlayIntegerEngine(runner)
    terms = SeededIntegers(bytes(16), 110_000, 7, 9)
    yield from integers.seeded_sums(terms, [[2**936 - 1] * 9] * 5, Control())
    shorts = rng.integers(0, 256, (3, 9, 117), np.uint8)
    modulus = mpz(3) ** 69_402  # as long as the terms
    for pair in integers.divided_sums(terms, shorts[0], shorts[1:], 2, modulus, Control()):
        yield from pair
    # Long enough to take three passes.
    yield from integers.products([(mpz(2) ** 600_000 - 1, mpz(3) ** 100)], Control())
    ones = limbs.from_integers([2**70 - 2] * 64, 2**70 - 1)
    yield ring_product(runner, ones, ones, 64, 2**70 - 1, Control())


def test_every_routine_gives_the_models_words_while_memory_stalls():
    driver = Driver(BITSTREAM, SimulatedDevice(NARROW, stall_percent=30, seed=1))
    for ours, modelled in zip(every_routine(driver), every_routine(Model(NARROW)), strict=True):
        assert np.array_equal(ours, modelled)


def test_the_wide_profile_runs_seals_default_primes(monkeypatch):
    monkeypatch.setenv("CIPHERMILL_SIM_PROFILE", "wide8")
    backend, seal = SimulatedBackend(), session(4096)
    described = "profile wide8: 8 lanes of 49 bits, simulated, projected at 100 MHz as timed by"
    assert backend.describe().startswith(f"{described} nextpnr")
    params = formats.load_params(seal.params_bytes)
    engine, x = backend.fv(params), seal.random_values()
    saved = seal.encrypt(x)
    a = formats.load_ciphertext(saved, params)
    key = engine.load_key(formats.load_relin_key(seal.relin_bytes, params))
    [square] = engine.multiply([[(a, a)]], key, Control())
    ours = b"".join(formats.save_ciphertext(square, params))
    assert seal.decrypt(ours) == [v * v % params.t for v in x]
    assert seal.budget(ours) >= seal.budget(seal.multiply(saved, saved)) - 2
