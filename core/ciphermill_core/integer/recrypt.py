"""Recrypt: the squashed decryption m = (c + round(Σ s_i·z_i)) mod 2, run on the encrypted s_i."""

from collections.abc import Sequence

import numpy as np
from gmpy2 import mpz

from ciphermill_core.backends.integer_engine import IntegerEngine
from ciphermill_core.control import Control
from ciphermill_core.integer import adder, checked
from ciphermill_core.integer.adder import PRECISION, Bits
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
    for carries in lower:
        columns = [each.pop(0) for each in bits]
        sums = [_carry_sum(column, [carry]) for column in columns for carry in carries]
        for index, bit in enumerate(checked.reduced_sums(engine, key, sums, control)):
            bits[index // len(carries)][0].append(bit)
    tops = [
        _carry_sum(column, last, sum(top, mpz(value.is_odd())))
        for (column, top), value in zip(bits, values, strict=True)
    ]
    return checked.reduced_sums(engine, key, tops, control)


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


def _carry_sum(
    column: list[mpz], carries: Sequence[adder.Carry], start: mpz | None = None
) -> checked.ProductSum:
    def total(indices: Bits) -> mpz:
        return sum((column[i] for i in indices[1:]), column[indices[0]]) if indices else mpz(0)

    plus = sum((total(carry.plus) for carry in carries), start or mpz(0))
    return checked.ProductSum([(total(carry.left), total(carry.right)) for carry in carries], plus)
