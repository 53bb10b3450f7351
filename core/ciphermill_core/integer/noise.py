"""Worst-case noise. A figure is log2 of a bound on |c mod p|, centred, so it never fails."""

import math

from ciphermill_core.integer import adder
from ciphermill_core.integer.params import CntParams, Params

#: The chance that a wire's noise passes its figure, for inputs that are within theirs.
FAILURE_PROBABILITY = 0.0


def add(*noises: float) -> float:
    """The noise of a sum. That of a product is the sum of its factors' figures."""
    top = max(noises)
    return top + math.log2(math.fsum(2 ** (noise - top) for noise in noises))


def fresh(params: Params) -> float:
    """The noise of m + 2r + 2·Σ b·x."""
    if isinstance(params, CntParams):
        key_noise = params.tau << params.rho
    else:
        key_noise = params.beta**2 << 2 * params.rho
    return 1 + math.log2((1 << params.mask_bits) + (key_noise << params.alpha))


def recrypted(params: CntParams) -> float:
    """The noise after recrypt. Each input of its adder sums at most half a box of secret bits."""
    return math.log2(adder.top_bit_bound(params.box_size // 2 << params.rho + 1) + 1)


def recrypt_limit(params: CntParams) -> float:
    """The most noise that recrypt takes.

    Its sum must land within 1/2 of c/p. Rounding 15 terms to four bits moves it by 15/32, and
    cutting their products short by under 0.0046 (see `squash`). That leaves 0.0266 for noise/p,
    and p is at least 2^(η−1): 2^−5.25 is 0.0263.
    """
    return params.eta - 6.25
