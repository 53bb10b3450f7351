"""Insecure, quick key sets of 64 slots, and results as arrays."""

import warnings
from functools import cache

import numpy as np
import seal

import ciphermill

SLOTS, T = 64, 65537
SCHEMES = ["fv", "bgv", "ckks"]


@cache
def params(scheme, t=T):
    parms = seal.EncryptionParameters(getattr(seal.scheme_type, scheme.replace("fv", "bfv")))
    n, bits = (2 * SLOTS, [60, *[40] * 6, 60]) if scheme == "ckks" else (SLOTS, [49] * 6)
    parms.set_poly_modulus_degree(n)
    parms.set_coeff_modulus(seal.CoeffModulus.Create(n, bits))
    if scheme != "ckks":
        parms.set_plain_modulus(t)
    return parms.to_bytes()


def new_keys(scheme, t=T, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        kind = getattr(ciphermill, f"{scheme.capitalize()}Keys")
        return kind.generate(params(scheme, t), **options)


class Small:
    """One scheme's keys and session. Values are small integers, or under CKKS fractions."""

    def __init__(self, where, scheme, keys=None):
        self.scheme, self.keys = scheme, keys or new_keys(scheme, rotations="all")
        self.session = getattr(where, scheme)(self.keys)
        self.where = where
        self.random = np.random.default_rng(0)

    def values(self, *shape):
        drawn = self.random.integers(-9, 10, shape)
        return drawn / 8 if self.scheme == "ckks" else drawn

    def handle(self, values):
        """The slots past the values are not zero, as they need not be after any step."""
        return (self.session.input(self.keys.encrypt(values.ravel() - 1)) + 1).reshape(values.shape)

    def decrypt(self, result):
        options = {} if self.scheme == "ckks" else {"signed": True}
        return np.array(self.keys.decrypt(result, **options))

    def check(self, handle, expected, note=None):
        found, expected = self.decrypt(self.session.evaluate(handle)), np.atleast_1d(expected)
        assert handle.shape == found.shape == expected.shape, note
        if self.scheme == "ckks":
            assert np.abs(found - expected).max() < 1e-5 * max(1, np.abs(expected).max()), note
        else:
            assert not ((found.astype(object) - expected) % T).any(), note
