"""FV's plaintexts, as they are added to ciphertexts."""

import numpy as np

from ciphermill_core.buffers import Words
from ciphermill_core.ring import modular
from ciphermill_core.rlwe.params import RlweParams


def scale(plain: Words, level: int, params: RlweParams) -> Words:
    """q·plain / t, rounded as SEAL rounds it: a one-part ciphertext to add to others."""
    q, t = params.modulus(level), params.t
    scaled = np.zeros((1, level, params.n), np.uint64)
    # Most constants are one number, with zeros after it.
    length = params.n if plain[1:].any() else 1
    # With r = q·plain mod t, centred, the rounded quotient is (q·plain − r) / t ≡ −r / t mod q.
    rest = modular.multiply(plain[None, :length], modular.column([q % t]), modular.column([t]))
    signed = rest[0].view(np.int64)
    minus_rest = np.where(signed >= t // 2, t - signed, -signed)
    for row, prime in zip(scaled[0], params.primes, strict=False):
        row[:length] = modular.multiply_signed(minus_rest, t, pow(t, -1, prime), prime)
    return scaled
