"""Every backend in the ring of Φ_255, against FLINT's polynomials."""

import flint
import numpy as np
import pytest

from ciphermill_core.control import Control
from ciphermill_core.fv.secret import SecretKey
from ciphermill_core.rlwe import slots
from ciphermill_core.rlwe.named import named_params
from tests.support.backends import ALL, backend

PARAMS = named_params("hepcloud-toy")
PHI = flint.nmod_poly(flint.fmpz_poly.cyclotomic(PARAMS.m).coeffs(), 2)
SECRET = SecretKey.generate(PARAMS)
X, Y = np.random.default_rng(0).integers(0, 2, (2, PARAMS.n), np.uint64)


def ring_product(a, b):
    product = flint.nmod_poly(a.tolist(), 2) * flint.nmod_poly(b.tolist(), 2) % PHI
    return [int(product[i]) for i in range(PARAMS.n)]


@pytest.mark.parametrize("name", ALL)
def test_a_product_decrypts(name):
    engine = backend(name).fv(PARAMS)
    pair = SECRET.encrypt(X), SECRET.encrypt(Y)
    [product] = engine.multiply([[pair]], engine.load_key(SECRET.relin_key()), Control())
    assert product.shape == pair[0].shape
    assert SECRET.decrypt(product).tolist() == ring_product(X, Y)
    assert SECRET.noise_budget(product) > 185


@pytest.mark.parametrize("name", ALL)
def test_a_plaintext_product_decrypts(name):
    engine = backend(name).fv(PARAMS)
    plain = engine.load_plain(Y, PARAMS.top_level)
    [product] = engine.dot_plain([SECRET.encrypt(X)], [[plain]], Control())
    assert SECRET.decrypt(product).tolist() == ring_product(X, Y)


@pytest.mark.parametrize(("name", "count"), [("hepcloud-toy", 16), ("hepcloud", 2048)])
def test_slots_multiply_one_by_one(name, count):
    params = named_params(name)
    phi = flint.nmod_poly(flint.fmpz_poly.cyclotomic(params.m).coeffs(), 2)
    x, y = np.random.default_rng(1).integers(0, 2, (2, count))
    a, b = (flint.nmod_poly(slots.encode(params, v.tolist()).tolist(), 2) for v in (x, y))
    product = a * b % phi
    coefficients = np.array([int(product[i]) for i in range(params.n)], np.uint64)
    assert slots.decode(params, coefficients).tolist() == (x * y).tolist()
    assert slots.encode(params, [1] * count).tolist() == [1] + [0] * (params.n - 1)
