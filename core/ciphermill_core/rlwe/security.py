"""How hard a parameter set is to break."""

import math

from ciphermill_core.rlwe.params import RlweParams

STANDARD_BITS = 128

# The Homomorphic Encryption Standard's largest log2 q at 128 bits, for a ternary secret.
_MAX_MODULUS_BITS = {1024: 27, 2048: 54, 4096: 109, 8192: 218, 16384: 438, 32768: 881}


def modulus_bits(params: RlweParams) -> int:
    return math.prod(params.key_primes).bit_length()


def security_bits(params: RlweParams) -> int:
    """128 within the standard's bound, and past it a rough estimate.

    The estimate is a power law through the bound and HEPCloud's published 85 bits for a q of
    1,228 bits at n = 32768. It is no substitute for a lattice estimator.
    """
    bound = _MAX_MODULUS_BITS.get(params.n, params.n * 27 / 1024)
    if modulus_bits(params) <= bound:
        return STANDARD_BITS
    return min(STANDARD_BITS - 1, int(STANDARD_BITS * (bound / modulus_bits(params)) ** 1.22))


def security_warning(params: RlweParams) -> str | None:
    bits = security_bits(params)
    if bits >= STANDARD_BITS:
        return None
    return (
        f"n = {params.n} with a q of {modulus_bits(params)} bits gives roughly {bits} bits of "
        f"security, below the standard {STANDARD_BITS}"
    )
