"""A backend's CKKS arithmetic against an answer known in advance."""

import numpy as np

from ciphermill_core.backends.interface import Backend
from ciphermill_core.ckks import secret
from ciphermill_core.ckks.scheme import CkksScheme
from ciphermill_core.control import Control
from ciphermill_core.errors import BackendFaultError, BadInputError
from ciphermill_core.rlwe.named import find_primes
from ciphermill_core.rlwe.params import seal_params
from ciphermill_core.rlwe.secret import SecretKey

_SCALE = 2.0**30
# The error is below 0.000001, and a wrong word leaves garbage in every slot.
_TOLERANCE = 0.0001


def check_ckks(backend: Backend) -> None:
    """Square a vector under a throwaway key, and rescale it. Every backend takes this ring."""
    params = seal_params(64, find_primes(30, 8192, 4), 0, "ckks")
    scheme, key = CkksScheme(params, backend.ring(params)), SecretKey.generate(params)
    x = np.exp(1j * np.arange(params.n // 2))
    a, relin = scheme.load(secret.encrypt(key, x, _SCALE), None, _SCALE), key.relin_key()
    [square] = scheme.multiply([[(a, a)]], scheme.engine.load_key(relin), Control(), rescale=True)
    fault = BackendFaultError(f"{backend.name} failed its known-answer test of a CKKS product")
    try:
        found = secret.decrypt(key, scheme.store(square)[0], _SCALE**2 / params.primes[-1])
    except BadInputError as error:
        raise fault from error
    if np.abs(found - x * x).max() > _TOLERANCE:
        raise fault
