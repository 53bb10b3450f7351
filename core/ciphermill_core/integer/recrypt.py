"""Recrypt: the squashed decryption m = (c + round(Σ s_i·z_i)) mod 2, run on the encrypted s_i."""

from collections.abc import Sequence

import numpy as np
from gmpy2 import mpz

from ciphermill_core.backends.integer_engine import IntegerEngine
from ciphermill_core.bigint import limbs
from ciphermill_core.control import Control
from ciphermill_core.integer import adder, checked
from ciphermill_core.integer.adder import PRECISION
from ciphermill_core.integer.keys import CntKey
from ciphermill_core.integer.params import BOXES, CntParams
from ciphermill_core.integer.squash import Squashed

# The ciphertexts' worth of memory that one recrypt holds at its peak.
WORKING_CIPHERTEXTS = 160


def units(params: CntParams, count: int) -> int:
    """How far `recrypt` advances its `Control` for this many ciphertexts."""
    return 2 * params.secret_bits + count * (adder.multiplications() + 2 * adder.reductions())


def recrypt(
    engine: IntegerEngine, key: CntKey, values: Sequence[mpz], control: Control
) -> list[mpz]:
    """The same bits, with noise from at most `noise.recrypt_limit` down to `noise.recrypted`."""
    squashed = Squashed(key, values)
    # By ciphertext, then by column.
    bits: list[list[list[mpz]]] = [[[] for _ in range(PRECISION)] for _ in values]
    for box in range(BOXES):
        for index, bit in enumerate(chosen_bits(engine, key, squashed, box, control)):
            bits[index // PRECISION][index % PRECISION].append(bit)

    *lower, last = adder.wiring()
    for adders in lower:
        sums = [
            checked.ProductSum([(left, right)], plus)
            for columns in bits
            for left, right, plus in adder.carries(columns.pop(0), adders, mpz(0))
        ]
        for index, bit in enumerate(checked.reduced_sums(engine, key, sums, control)):
            bits[index // len(adders)][0].append(bit)
    sums = []
    for (column, top), value in zip(bits, values, strict=True):
        lefts, rights, pluses = zip(*adder.carries(column, last, mpz(0)), strict=True)
        plus = limbs.total([mpz(value.is_odd()), *pluses, *top])
        sums.append(checked.ProductSum(list(zip(lefts, rights, strict=True)), plus))
    return checked.reduced_sums(engine, key, sums, control)


def chosen_bits(
    engine: IntegerEngine, key: CntKey, squashed: Squashed, box: int, control: Control
) -> list[mpz]:
    """For each ciphertext, encryptions of the five bits of the z_i that this box chooses."""
    size = key.params.box_size
    z = squashed.box(engine, box, control)
    places = np.arange(PRECISION, dtype=np.uint8)[:, np.newaxis]
    bits = (z[:, np.newaxis, :] >> places & np.uint8(1)).reshape(-1, size, 1)
    # Exactly one s_i is set, so Σ s_i·bit_i is also 1 + Σ s_i·(1 − bit_i) modulo 2. Taking the
    # shorter sum halves the bound on its noise.
    flipped = bits.sum(axis=1, keepdims=True) > size // 2
    secret_bits = key.elements(key.params.tau + box * size, size)
    sums = checked.element_sums(engine, secret_bits, bits ^ flipped, control)
    return [
        total + mpz(1) if flip else total for total, flip in zip(sums, flipped.flat, strict=True)
    ]
