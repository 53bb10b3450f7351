"""A list of numbers as a small plaintext file, for a job that manages its own scales."""

import math
from collections.abc import Sequence

import numpy as np

from ciphermill_core.ckks import encoding
from ciphermill_core.rlwe import formats, slots, transforms
from ciphermill_core.rlwe.params import RlweParams

# With a sign and a bit to spare, this holds all that a double does.
_WANTED_BITS = 56
_EXPONENT_LIMIT = 900


def save(values: Sequence[complex], params: RlweParams) -> bytes:
    """The job encodes it again at the level and scale that it needs.

    So this has the fewest primes that lose nothing, and a scale that fills them.
    """
    slots.require(params, len(values))
    padded, top = encoding.padded(values, params), params.top_level
    level = next((k for k in range(1, top) if params.modulus(k) >> _WANTED_BITS), top)
    bits = min(params.modulus(level).bit_length() - 2, 60)
    exponent = min(bits - math.frexp(np.abs(padded).max())[1], _EXPONENT_LIMIT)
    # A scale of 1 would make it look like a secret key.
    scale = 2.0 ** (exponent or -1)
    words = transforms.forward(encoding.encode(padded * scale, level, params), params.primes)
    return b"".join(formats.save_plaintext(words, params, scale))
