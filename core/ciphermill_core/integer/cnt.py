"""CNT encryption: c = m + 2r + 2·Σ b_i·x_i mod x_0."""

from collections.abc import Iterator, Sequence

import numpy as np
from gmpy2 import mpz

from ciphermill_core.backends.integer_engine import IntegerEngine
from ciphermill_core.bigint import limbs, stream
from ciphermill_core.bigint.limbs import Bytes
from ciphermill_core.control import Control
from ciphermill_core.integer import checked, noise
from ciphermill_core.integer.keys import Ciphertext, CntKey
from ciphermill_core.integer.params import CntParams
from ciphermill_core.integer.plain import check_bits, masked

# Bits that share one pass over the key. At large, each holds 5 MB of multipliers and sum.
BITS_PER_PASS = 64
LOW_WEIGHT = 15


def encrypt(
    engine: IntegerEngine,
    key: CntKey,
    bits: Sequence[int],
    control: Control,
    *,
    low_weight: bool = False,
) -> Iterator[Ciphertext]:
    """A ciphertext for each bit, computed as they are asked for. Calls `control.begin`."""
    check_bits(bits)
    passes = -(-len(bits) // BITS_PER_PASS)
    control.begin(passes * key.params.tau)
    bound = noise.fresh(key.params)
    for index in range(passes):
        share = bits[index * len(bits) // passes : (index + 1) * len(bits) // passes]
        for value in encrypt_pass(engine, key, share, key.params.tau, low_weight, control):
            yield Ciphertext(key.params, key.fingerprint, value, bound)


def encrypt_pass(
    engine: IntegerEngine,
    key: CntKey,
    bits: Sequence[int],
    terms: int,
    low_weight: bool,
    control: Control,
) -> list[mpz]:
    """Encrypt with the first `terms` of the x_i. Fewer than τ serve only for timing."""
    shape = (len(bits), terms)
    if low_weight:
        multipliers = _low_weight_numbers(shape, key.params)
    else:
        multipliers = stream.random_numbers(shape, key.params.alpha)
    elements = key.elements(0, terms)
    values = checked.element_sums_modulo(engine, elements, multipliers, 2, key.x0, control)
    for row, bit in enumerate(bits):
        value = values[row] + masked(bit, key.params)
        values[row] = value if 0 <= value < key.x0 else value % key.x0
    return values


def _low_weight_numbers(shape: tuple[int, int], params: CntParams) -> Bytes:
    """Numbers below 2^α, uniform among those with exactly `LOW_WEIGHT` bits set."""
    numbers = np.zeros((shape[0] * shape[1], limbs.byte_length(params.alpha)), np.uint8)
    for _ in range(LOW_WEIGHT):
        pending = np.arange(len(numbers))
        while len(pending):
            # 64 random bits leave a bias below 2^−52.
            draws = stream.random_numbers((len(pending),), 64).view(np.uint64)[:, 0]
            byte, bit = np.divmod((draws % np.uint64(params.alpha)).astype(np.intp), 8)
            mask = (1 << bit).astype(np.uint8)
            taken = numbers[pending, byte] & mask != 0
            numbers[pending, byte] |= mask
            pending = pending[taken]
    return numbers.reshape(*shape, -1)
