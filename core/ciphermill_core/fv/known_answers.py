"""A backend's FV arithmetic against an answer known in advance."""

import numpy as np

from ciphermill_core.backends.interface import Backend
from ciphermill_core.control import Control
from ciphermill_core.errors import BackendFaultError
from ciphermill_core.fv.scheme import FvScheme
from ciphermill_core.fv.secret import SecretKey
from ciphermill_core.rlwe import slots
from ciphermill_core.rlwe.named import find_primes
from ciphermill_core.rlwe.params import seal_params


def check_fv(backend: Backend) -> None:
    """Multiply two vectors under a throwaway key, in the smallest ring that every backend takes."""
    params = seal_params(4096, find_primes(30, 8192, 4), 65537)
    scheme = FvScheme(params, backend.ring(params))
    secret = SecretKey.generate(params)
    x = np.arange(params.n, dtype=np.uint64)
    y = x[::-1] * np.uint64(3)
    a, b = (scheme.load(secret.encrypt(slots.encode(params, v.tolist())), None) for v in (x, y))
    key = scheme.engine.load_key(secret.relin_key())
    # The kernels form a sum of products by another method than a single one.
    sums = [[(a, b)], [(a, b)] * 2] if backend.name == "native" else [[(a, b)]]
    for terms, result in zip(sums, scheme.multiply(sums, key, Control()), strict=True):
        found = slots.decode(params, secret.decrypt(scheme.store(result)[0]))
        if not np.array_equal(found, len(terms) * x * y % params.t):
            raise BackendFaultError(f"{backend.name} failed its known-answer test of an FV product")
