"""A throwaway CKKS or BGV key, with two random vectors under it."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.bgv import secret as bgv
from ciphermill_core.buffers import Words
from ciphermill_core.ckks import secret as ckks
from ciphermill_core.rlwe import slots
from ciphermill_core.rlwe.named import named_params
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.rlwe.secret import SecretKey

_CKKS_SCALE = 2.0**40
_CKKS_ERROR = 1e-4


class NttInputs:
    """A CKKS product is rescaled, and a BGV product stays at its level."""

    def __init__(self, params: RlweParams) -> None:
        self.params, self.secret = params, SecretKey.generate(params)
        self.is_ckks = params.scheme == "ckks"
        self.scale = _CKKS_SCALE if self.is_ckks else 1
        rng = np.random.default_rng(0)
        self._values: NDArray[Any] = (
            rng.uniform(-1, 1, (2, params.n // 2))
            if self.is_ckks
            else rng.integers(0, params.t, (2, params.n), np.uint64)
        )
        self.a, self.b = map(self._encrypt, self._values)

    @cached_property
    def relin_key(self) -> Words:
        return self.secret.relin_key()

    def is_product(self, ciphertext: Words) -> bool:
        params, (x, y) = self.params, self._values
        if ciphertext.shape[:2] != (2, params.top_level - self.is_ckks):
            return False
        if self.is_ckks:
            return self._is_near(ciphertext, self.scale**2 / params.primes[-1], x * y)
        plain, _ = bgv.decrypt(self.secret, ciphertext, 1)
        return np.array_equal(slots.decode(params, plain), x * y % np.uint64(params.t))

    def is_rotation(self, ciphertext: Words) -> bool:
        """Whether this is CKKS's `a`, one slot to the left."""
        return self._is_near(ciphertext, self.scale, np.roll(self._values[0], -1))

    def _encrypt(self, values: NDArray[Any]) -> Words:
        if self.is_ckks:
            return ckks.encrypt(self.secret, values.astype(np.complex128), self.scale)
        return bgv.encrypt(self.secret, slots.encode(self.params, values.tolist()))

    def _is_near(self, ciphertext: Words, scale: float, values: NDArray[Any]) -> bool:
        found = ckks.decrypt(self.secret, ciphertext, scale)
        return bool(np.abs(found - values).max() < _CKKS_ERROR)


@lru_cache(maxsize=2)
def ntt_inputs(size: str) -> NttInputs:
    """For a named set: CKKS if its name says so, and otherwise BGV."""
    return NttInputs(named_params(size, "ckks" if size.startswith("ckks") else "bgv"))
