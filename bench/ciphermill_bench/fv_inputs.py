"""A throwaway FV key, with random vectors under it."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ciphermill_core.buffers import Words
from ciphermill_core.fv.secret import SecretKey
from ciphermill_core.rlwe import slots
from ciphermill_core.rlwe.named import find_primes, named_params
from ciphermill_core.rlwe.params import RlweParams, seal_params

WIDE = "wide-8192"


class Encrypted(NamedTuple):
    values: Words
    words: Words


class FvInputs:
    def __init__(self, params: RlweParams) -> None:
        self.params = params
        self.secret = SecretKey.generate(params)
        self._rng = np.random.default_rng(0)

    @cached_property
    def relin_key(self) -> Words:
        return self.secret.relin_key()

    @cached_property
    def pair(self) -> tuple[Encrypted, Encrypted]:
        return self.encrypted(), self.encrypted()

    def vector(self) -> Words:
        return self._rng.integers(0, self.params.t, slots.count(self.params), np.uint64)

    def encode(self, values: Words) -> Words:
        return slots.encode(self.params, values.tolist())

    def encrypted(self) -> Encrypted:
        values = self.vector()
        return Encrypted(values, self.secret.encrypt(self.encode(values)))

    def holds(self, ciphertext: Words, values: Words) -> bool:
        """Whether this is a two-part ciphertext of these values modulo t."""
        found = slots.decode(self.params, self.secret.decrypt(ciphertext))
        return len(ciphertext) == 2 and np.array_equal(found, values % np.uint64(self.params.t))

    def is_product(self, ciphertext: Words) -> bool:
        return self.holds(ciphertext, self.pair[0].values * self.pair[1].values)


@lru_cache(maxsize=2)
def fv_inputs(size: str) -> FvInputs:
    """For a named parameter set, or for `WIDE`: n = 8192 with primes of 60, 40, 40 and 60 bits."""
    if size != WIDE:
        return FvInputs(named_params(size))
    wide, narrow = find_primes(60, 16384, 2), find_primes(40, 16384, 2)
    return FvInputs(seal_params(8192, (wide[1], *narrow, wide[0]), 65537))
