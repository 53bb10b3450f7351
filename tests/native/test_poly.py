"""Polynomial products at the limits of degree and width, against FLINT modulo a factor of q."""

import flint
import numpy as np
import pytest

from ciphermill_core.backends.native import NativeBackend, _kernels
from ciphermill_core.control import Control
from ciphermill_core.errors import BackendFaultError
from ciphermill_core.poly.known_answers import check_poly
from ciphermill_core.poly.multiply import multiply

Q = 2**4096 - 1
# Modulo this factor 2 has order 4096, so every bit of a coefficient has its own weight.
FACTOR = 974849
WEIGHTS = np.array([pow(2, 64 * i, FACTOR) for i in range(64)], np.uint64)


def reduced(polynomial):
    return flint.nmod_poly((polynomial % np.uint64(FACTOR) @ WEIGHTS).tolist(), FACTOR)


@pytest.mark.parametrize("n", [2048, pytest.param(2**20, marks=pytest.mark.long)])
@pytest.mark.parametrize("dense", [False, True])
def test_the_widest_modulus(n, dense):
    rng = np.random.default_rng(0)
    a, b, f = (rng.integers(0, 2**64, (length, 64), np.uint64) for length in (n, n, n + 1))
    if not dense:
        f[:] = 0
        f[0, 0] = 1
    f[n] = [1] + [0] * 63
    product = multiply(NativeBackend(threads=2), a, b, f, Q, Control())
    assert reduced(product) == reduced(a) * reduced(b) % reduced(f)


@pytest.mark.parametrize("path", _kernels.instruction_sets())
def test_known_answers(monkeypatch, path):
    monkeypatch.setenv("CIPHERMILL_SIMD", path)
    check_poly(NativeBackend())


def test_known_answers_catch_a_wrong_product():
    class Faulty(NativeBackend):
        def ring_product(self, *arguments):
            return super().ring_product(*arguments)[::-1]

    with pytest.raises(BackendFaultError, match="polynomial product"):
        check_poly(Faulty())
