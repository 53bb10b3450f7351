"""`ring.ntt`'s transforms, twenty times as quickly where the kernels are built.

They are for formats, encodings and keys, which belong to no backend.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from ciphermill_core.buffers import Words
from ciphermill_core.ring import ntt
from ciphermill_core.ring.params import MAX_PRIMES

if TYPE_CHECKING:
    from ciphermill_core.backends.native._kernels import SlotTransform


def forward(polynomials: Words, primes: Sequence[int]) -> Words:
    """Transform an array of shape (…, primes, n)."""
    return _transformed(polynomials, primes, inverse=False)


def inverse(transforms: Words, primes: Sequence[int]) -> Words:
    return _transformed(transforms, primes, inverse=True)


def _transformed(words: Words, primes: Sequence[int], inverse: bool) -> Words:
    result = words.copy()
    for index in np.ndindex(result.shape[:-1]):
        if (kernel := _kernel(words.shape[-1], primes[index[-1]])) is None:
            return (ntt.inverse if inverse else ntt.forward)(words, primes)
        kernel.apply(result[index], inverse)
    return result


@lru_cache(maxsize=MAX_PRIMES)
def _kernel(n: int, prime: int) -> "SlotTransform | None":
    try:
        from ciphermill_core.backends.native._kernels import SlotTransform
    except ImportError:
        return None
    return SlotTransform(n, prime)
