"""Small rings and extreme operands, for comparing the kernels with the reference."""

import numpy as np

from ciphermill_core.backends.native import _kernels
from ciphermill_core.rlwe.named import find_primes
from ciphermill_core.rlwe.params import seal_params

PATHS = _kernels.instruction_sets()


def parameters(n, widths, t=257):
    unused = {bits: list(find_primes(bits, 2 * n, widths.count(bits))) for bits in widths}
    return seal_params(n, tuple(unused[bits].pop() for bits in widths), t)


def filled(kind, shape, primes, n, seed=0):
    """Polynomials whose residues are all 0, all q − 1, on both sides of q/2, or random."""
    rng, rows = np.random.default_rng(seed), []
    for q in primes:
        choices = {"zero": [0], "largest": [q - 1], "half": [q // 2, q // 2 + 1]}.get(kind)
        size = (*shape, n)
        rows.append(rng.choice(choices, size) if choices else rng.integers(0, q, size))
    return np.ascontiguousarray(np.stack(rows, axis=-2), np.uint64)
