"""FV's microprograms on the instruction-level model, against SEAL and the gmpy2 backend."""

from dataclasses import replace

import numpy as np
import pytest

from ciphermill_core.backends.gmp import GmpBackend
from ciphermill_core.control import Control
from ciphermill_core.errors import UnsupportedError
from ciphermill_core.fv.secret import SecretKey
from ciphermill_core.ring import modular, samples
from ciphermill_core.rlwe import formats
from ciphermill_core.rlwe.named import find_primes, named_params
from ciphermill_core.rlwe.params import odd_ring_params, seal_params
from ciphermill_overlay.fv_engine import OverlayFvEngine
from ciphermill_overlay.model import Model
from ciphermill_overlay.profiles import PROFILES
from tests.support.overlay import CRAMPED, NARROW, WIDE, WIDE8
from tests.support.seal import session


@pytest.mark.parametrize(
    ("profile", "n", "bits", "t", "drop"),
    [
        (NARROW, 4096, (20, 32, 31, 32), 65537, 0),
        (NARROW, 4096, (30, 30, 30, 30), 65537, 1),
        (PROFILES["narrow32"], 8192, (30, 30, 30), 65537, 0),
        (NARROW, 32768, (30, 30, 30), 65537, 0),
        (CRAMPED, 4096, (30, 30, 30), 65537, 0),
        (WIDE8, 4096, None, 65537, 0),
        (WIDE8, 8192, None, 65537, 0),
        (WIDE8, 8192, None, 65537, 2),
        (WIDE8, 4096, (49, 17, 49, 49), 65537, 0),
        (WIDE, 4096, (60, 17, 60, 60), 576460752303415297, 0),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_products_and_rotations_are_seals(profile, n, bits, t, drop):
    seal = session(n, bits, t)
    params = formats.load_params(seal.params_bytes)
    engine = OverlayFvEngine(Model(profile), params)
    x, y = seal.random_values(1), seal.random_values(2)
    saved = [seal.encrypt(values, drop) for values in (x, y)]
    a, b = (formats.load_ciphertext(data, params) for data in saved)

    key = engine.load_key(formats.load_relin_key(seal.relin_bytes, params))
    [product] = engine.multiply([[(a, b)]], key, Control())
    ours = b"".join(formats.save_ciphertext(product, params))
    assert seal.decrypt(ours) == [u * v % t for u, v in zip(x, y, strict=True)]
    assert seal.budget(ours) >= seal.budget(seal.multiply(*saved)) - 2

    keys = seal.galois_keys([5])
    key = engine.load_key(formats.load_galois_keys(keys.to_string(), params, [3**5])[3**5])
    theirs = seal.evaluator.rotate_rows(seal.load(saved[0]), 5, keys).to_string()
    [rotated] = engine.apply_galois([a], 3**5, key, Control())
    assert np.array_equal(rotated, formats.load_ciphertext(theirs, params))


@pytest.mark.parametrize("t", [2, 65537])
@pytest.mark.parametrize("rows", [8192, 2048], ids=["fused", "through memory"])
def test_rounding_down_costs_a_product_no_noise_budget(rows, t):
    profile = replace(NARROW, rows=rows)
    params = seal_params(4096, find_primes(30, 8192, 7), t)
    secret, rng = SecretKey.generate(params), np.random.default_rng(0)
    a, b = (secret.encrypt(rng.integers(0, t, params.n, np.uint64)) for _ in range(2))
    key = secret.relin_key()
    ours, theirs = (
        engine.multiply([[(a, b)]], engine.load_key(key), Control())[0]
        for engine in (OverlayFvEngine(Model(profile), params), GmpBackend().fv(params))
    )
    assert np.array_equal(secret.decrypt(ours), secret.decrypt(theirs))
    assert secret.noise_budget(ours) >= secret.noise_budget(theirs) - 1


@pytest.mark.parametrize(
    ("profile", "params"),
    [
        (NARROW, seal_params(64, find_primes(32, 8192, 4), 257)),
        (WIDE, seal_params(64, find_primes(60, 8192, 4), 257)),
        (NARROW, named_params("hepcloud-toy")),
    ],
    ids=["narrow", "wide", "odd ring"],
)
@pytest.mark.parametrize("largest", [False, True])
def test_the_exact_operations_are_gmpy2s(profile, params, largest):
    rng, level = np.random.default_rng(0), params.top_level
    words = samples.random_key(params, rng)
    ciphertext = np.vstack([samples.random_ciphertext(params, level, rng) for _ in range(2)])[:3]
    plain = rng.integers(0, params.t, params.n, np.uint64)
    if largest:
        words[:] = modular.column(params.key_primes) - np.uint64(1)
        ciphertext[:] = modular.column(params.primes) - np.uint64(1)
        plain[:] = params.t // 2

    def results(engine):
        lower = np.ascontiguousarray(ciphertext[:, :2])
        yield from engine.relinearize([ciphertext, lower], engine.load_key(words), Control())
        row = [engine.load_plain(plain, level)] * 3
        yield from engine.dot_plain([ciphertext] * 3, [row], Control())

    engines = OverlayFvEngine(Model(profile), params), GmpBackend().fv(params)
    for ours, theirs in zip(*map(results, engines), strict=True):
        assert np.array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("params", "relinearize"),
    [
        (named_params("hepcloud-toy"), False),
        (odd_ring_params(255, find_primes(30, 8192, 3), 2, 1), True),
        (odd_ring_params(65535, find_primes(30, 1 << 17, 3), 2, 2), True),
    ],
    ids=["three parts", "one prime a digit", "the ring of hepcloud"],
)
def test_sums_of_products_in_odd_rings(params, relinearize):
    secret, engine = SecretKey.generate(params), OverlayFvEngine(Model(NARROW), params)
    x = np.random.default_rng(0).integers(0, 2, params.n, np.uint64)
    one = np.eye(1, params.n, dtype=np.uint64)[0]
    a, b = secret.encrypt(x), secret.encrypt(one)
    terms = [(a, b), (b, b)][: 2 if params.n < 1000 else 1]
    key = engine.load_key(secret.relin_key()) if relinearize else None
    [total] = engine.multiply([terms], key, Control())
    assert len(total) == 3 - relinearize
    assert np.array_equal(secret.decrypt(total), x ^ one if len(terms) > 1 else x)


def test_a_long_plaintext_sum_runs_in_parts(monkeypatch):
    params = seal_params(64, find_primes(30, 8192, 3), 257)
    monkeypatch.setattr("ciphermill_overlay.base_engine._SUM_BYTES", 2048)
    rng, control = np.random.default_rng(0), Control()
    ciphertexts = [samples.random_ciphertext(params, 2, rng) for _ in range(5)]
    plains = rng.integers(0, params.t, (2, 5, params.n), np.uint64)
    control.begin(8)
    ours, theirs = (
        engine.dot_plain(
            ciphertexts, [[engine.load_plain(plain, 2) for plain in row] for row in plains], control
        )
        for engine in (OverlayFvEngine(Model(NARROW), params), GmpBackend().fv(params))
    )
    assert np.array_equal(ours, theirs)
    assert control.progress == 0.5


@pytest.mark.parametrize(
    ("profile", "params", "cause"),
    [
        (NARROW, named_params("seal-4096"), "up to 32 bits, but these parameters have one of 37"),
        (NARROW, seal_params(1024, (132120577, 12289), 257), "1 modulo 8192"),
        (replace(NARROW, lanes=32), seal_params(32, find_primes(30, 8192, 2), 3), "at least 64"),
    ],
)
def test_parameters_that_it_does_not_take(profile, params, cause):
    with pytest.raises(UnsupportedError, match=cause):
        OverlayFvEngine(Model(profile), params)
