"""A backend's BGV arithmetic against an answer known in advance."""

import numpy as np

from ciphermill_core.backends.interface import Backend
from ciphermill_core.bgv import secret
from ciphermill_core.bgv.scheme import BgvScheme
from ciphermill_core.control import Control
from ciphermill_core.errors import BackendFaultError
from ciphermill_core.rlwe import slots
from ciphermill_core.rlwe.named import find_primes
from ciphermill_core.rlwe.params import seal_params
from ciphermill_core.rlwe.secret import SecretKey


def check_bgv(backend: Backend) -> None:
    """Square a vector under a throwaway key, and switch it down. Every backend takes this ring."""
    params = seal_params(64, find_primes(30, 8192, 4), 65537, "bgv")
    scheme, key = BgvScheme(params, backend.ring(params)), SecretKey.generate(params)
    x = np.arange(params.n, dtype=np.uint64)
    a = scheme.load(secret.encrypt(key, slots.encode(params, x.tolist())), None)
    [square] = scheme.multiply([[(a, a)]], scheme.engine.load_key(key.relin_key()), Control())
    words, _ = scheme.store(scheme.switch_down(square, params.top_level - 1))
    plain, _ = secret.decrypt(key, words, pow(params.primes[-1], -1, params.t))
    if not np.array_equal(slots.decode(params, plain), x * x % params.t):
        raise BackendFaultError(f"{backend.name} failed its known-answer test of a BGV product")
