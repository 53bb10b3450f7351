"""FV's plaintexts, as they are added to ciphertexts."""

import math

import numpy as np

from ciphermill_core.buffers import Words
from ciphermill_core.fv.params import FvParams
from ciphermill_core.ring import crt, modular, ntt


def coefficients(plain: Words, params: FvParams) -> Words:
    """The n coefficients modulo t of a plaintext that may be in NTT form."""
    if plain.ndim == 1:
        return plain
    primes = params.primes[: params.lowest_level]
    lifted, q = crt.compose(ntt.inverse(plain[: len(primes)], primes), primes), math.prod(primes)
    return np.array([(c - q * (2 * c > q)) % params.t for c in map(int, lifted)], np.uint64)


def scale(plain: Words, level: int, params: FvParams) -> Words:
    """q·plain / t, rounded as SEAL rounds it: a one-part ciphertext to add to others."""
    primes, t = params.primes[:level], params.t
    q, moduli = params.modulus(level), modular.column(primes)
    # With r = q·plain mod t, centred, the rounded quotient is (q·plain − r) / t ≡ −r / t mod q.
    rest = modular.multiply(plain[None], modular.column([q % t]), modular.column([t]))
    inv_t = modular.column([pow(t, -1, prime) for prime in primes])
    signed = rest.view(np.int64)
    minus_rest = modular.from_signed(np.where(signed >= t // 2, t - signed, -signed), moduli)
    return modular.multiply(minus_rest, inv_t, moduli)[None]
