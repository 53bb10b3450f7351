"""The numpy kernels behind key generation and decryption, at the edges of their bounds."""

import math

import flint
import numpy as np
import pytest

from ciphermill_core.ring import crt
from ciphermill_core.rlwe.named import find_primes
from ciphermill_core.rlwe.params import ODD_RINGS, RlweParams
from ciphermill_core.rlwe.ternary import Ternary


@pytest.mark.parametrize(
    ("m", "n", "bits"),
    [(32, 16, 31), (65536, 32768, 30), (65536, 32768, 60), (255, 128, 30), (65535, 32768, 30)],
)
@pytest.mark.parametrize("aligned", [False, True])
def test_ternary_products_of_the_largest_limbs(m, n, bits, aligned):
    [q] = find_primes(bits, 2 * n, 1)
    rng = np.random.default_rng(0)
    a = rng.choice([q // 2] if aligned else [q // 2, q // 2 + 1, 2**29, 0, q - 1], n)
    s = rng.choice([1] if aligned else [-1, 0, 1], n)
    [product] = Ternary(RlweParams(n, m, 2, (q,)), s).times(a[None].astype(np.uint64))
    phi = flint.nmod_poly(flint.fmpz_poly.cyclotomic(m), q)
    expected = flint.nmod_poly(a.tolist(), q) * flint.nmod_poly(s.tolist(), q) % phi
    assert flint.nmod_poly(product.tolist(), q) == expected


@pytest.mark.parametrize("m", ODD_RINGS)
def test_products_with_phi_and_its_inverse_fit_a_word(m):
    phi = flint.fmpz_poly.cyclotomic(m)
    for factor in (phi, flint.fmpz_poly([-1, *[0] * (m - 1), 1]) // phi):
        assert sum(map(abs, factor.coeffs())) < 2**31


@pytest.mark.parametrize(("bits", "count"), [(17, 1), (24, 2), (30, 41), (31, 3), (60, 64)])
def test_residues_compose(bits, count):
    primes = find_primes(bits, 32, count)
    q = math.prod(primes)
    values = [0, 1, q - 1, q // 2, *(pow(3, 1000 * i, q) for i in range(20))]
    residues = np.array([[value % prime for value in values] for prime in primes], np.uint64)
    assert crt.compose(residues, primes) == values
