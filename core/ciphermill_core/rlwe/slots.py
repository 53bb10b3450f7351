"""Batching: a vector of values as one plaintext, on which arithmetic acts slot by slot.

The values here are integers modulo t. CKKS has an encoding of its own.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import gmpy2
import numpy as np
from numpy.typing import NDArray

from ciphermill_core.buffers import Words
from ciphermill_core.errors import BadInputError
from ciphermill_core.ring import ntt
from ciphermill_core.rlwe import binary_slots, transforms
from ciphermill_core.rlwe.params import RlweParams

_is_prime = lru_cache(maxsize=64)(gmpy2.is_prime)


def count(params: RlweParams) -> int:
    """The number of slots, or 0 if t allows no batching."""
    if params.scheme == "ckks":
        return params.n // 2
    if not params.negacyclic:
        return binary_slots.count(params.m)
    return params.n if params.t % params.m == 1 and _is_prime(params.t) else 0


def require(params: RlweParams, values: int = 0) -> int:
    """The number of slots, which must exist and hold this many values."""
    slots = count(params)
    if not slots:
        raise BadInputError(
            "no-batching", f"t = {params.t} gives no slots: it must be a prime ≡ 1 mod {params.m}"
        )
    if values > slots:
        raise BadInputError("too-many-values", f"{values} values do not fit in {slots} slots")
    return slots


def encode(params: RlweParams, values: Sequence[int] | NDArray[Any]) -> Words:
    """The plaintext with these values modulo t in its first slots, and zero in the rest."""
    vector = np.zeros(require(params, len(values)), np.uint64)
    t, is_array = params.t, isinstance(values, np.ndarray)
    vector[: len(values)] = np.remainder(values, t) if is_array else [x % t for x in values]
    if not params.negacyclic:
        return binary_slots.encode(params.m, vector)
    transform = np.empty_like(vector)
    transform[_positions(params.n)] = vector
    plain: Words = transforms.inverse(transform[None], [params.t])[0]
    return plain


def decode(params: RlweParams, plain: Words) -> Words:
    require(params)
    if not params.negacyclic:
        return binary_slots.decode(params.m, plain)
    values: Words = transforms.forward(plain[None], [params.t])[0, _positions(params.n)]
    return values


@cache
def _positions(n: int) -> NDArray[np.intp]:
    """Where the transform has each slot: ψ^(3^i) along the first row, ψ^(−3^i) along the second."""
    row = ntt.powers(3, n // 2, 2 * n).astype(np.intp)
    halves: NDArray[np.intp] = np.concatenate([row, 2 * n - row]) // 2
    return ntt.bit_reversal(n)[halves]
