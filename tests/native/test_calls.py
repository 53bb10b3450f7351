"""How the extension meets its callers: the choice of path, bad arguments and cancellation."""

import dataclasses

import numpy as np
import pytest

from ciphermill_core.backends.native import NativeBackend, _kernels
from ciphermill_core.control import Control
from ciphermill_core.errors import CancelledError, UnavailableError, UnsupportedError
from ciphermill_core.rlwe.named import find_primes, named_params
from ciphermill_core.rlwe.params import seal_params

PARAMS = seal_params(64, find_primes(30, 128, 3), 257)
ENGINE = NativeBackend().fv(PARAMS)


def zeros(*shape):
    return np.zeros(shape, np.uint64)


X, KEY = zeros(2, 2, 64), ENGINE.load_key(zeros(2, 2, 3, 64))
PLAIN = ENGINE.load_plain(zeros(64), 2)


@pytest.mark.parametrize("path", _kernels.instruction_sets())
def test_the_environment_chooses_the_path(monkeypatch, path):
    monkeypatch.setenv("CIPHERMILL_SIMD", path)
    assert NativeBackend().describe() == f"Rust kernels, {path}, 1 thread"


def test_an_unknown_path_is_refused(monkeypatch):
    monkeypatch.setenv("CIPHERMILL_SIMD", "mmx")
    with pytest.raises(UnavailableError, match=r"CIPHERMILL_SIMD: .* portable.*mmx"):
        NativeBackend()


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        (dataclasses.replace(PARAMS, n=48), "not a power of two"),
        (dataclasses.replace(PARAMS, m=15), "no ring of degree 64"),
        (dataclasses.replace(PARAMS, primes=(129,)), "129 is not a prime"),
        (dataclasses.replace(PARAMS, primes=(257, 257)), "repeated"),
        (
            dataclasses.replace(named_params("hepcloud-toy"), primes=find_primes(32, 512, 2)),
            "at most 31 bits",
        ),
    ],
)
def test_parameters_that_it_cannot_take(params, cause):
    with pytest.raises(UnsupportedError, match=cause):
        NativeBackend().fv(params)


def _foreign_key():
    other = dataclasses.replace(PARAMS, primes=PARAMS.primes[::-1])
    return NativeBackend().fv(other).load_key(zeros(2, 2, 3, 64))


BAD_CALLS = {
    "a key has the shape": lambda c: ENGINE.load_key(zeros(1, 2, 3, 64)),
    "a plaintext has the shape": lambda c: ENGINE.load_plain(zeros(63), 2),
    "level 3 is not": lambda c: ENGINE.add(zeros(2, 3, 64), zeros(2, 3, 64)),
    r"shape \(2, 2, 64\), not \(2, 1\)": lambda c: ENGINE.subtract(X, zeros(2, 1, 64)),
    r"shape \(3, 2, 64\)": lambda c: ENGINE.relinearize([X], KEY, c),
    "in 128 words": lambda c: ENGINE.multiply([[(X, zeros(2, 2, 32))]], KEY, c),
    "C-contiguous": lambda c: ENGINE.multiply([[(X, np.asfortranarray(X))]], KEY, c),
    "other parameters": lambda c: ENGINE.multiply([[(X, X)]], _foreign_key(), c),
    "4 is not odd": lambda c: ENGINE.apply_galois([X], 4, KEY, c),
    "2 ciphertexts meet 1": lambda c: ENGINE.dot_plain([X, X], [[PLAIN]], c),
    "a level below 2": lambda c: ENGINE.dot_plain([X], [[ENGINE.load_plain(zeros(64), 1)]], c),
    "from level 2 to 0": lambda c: ENGINE.switch_down(X, 0),
    "size 3": lambda c: NativeBackend().ring_product(zeros(1, 1), zeros(1, 1), 3, 5, c),
    "as many words": lambda c: NativeBackend().ring_product(zeros(1, 2), zeros(1, 1), 4, 5, c),
}


@pytest.mark.parametrize("cause", BAD_CALLS)
def test_a_bad_argument_is_named(cause):
    with pytest.raises(ValueError, match=cause):
        BAD_CALLS[cause](Control())


@pytest.mark.parametrize(
    "call",
    [
        lambda c: ENGINE.relinearize([zeros(3, 2, 64)], KEY, c),
        lambda c: ENGINE.apply_galois([X], 3, KEY, c),
        lambda c: ENGINE.dot_plain([X], [[PLAIN]], c),
        lambda c: NativeBackend().ring_product(zeros(1, 1), zeros(1, 1), 4, 5, c),
    ],
)
def test_cancelled_work_stops(call):
    control = Control()
    control.cancel()
    with pytest.raises(CancelledError):
        call(control)
