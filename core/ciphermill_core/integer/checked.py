"""Sums of products, each checked against its residue modulo a random prime.

A key stores its prime and every element's residue, so checking a sum of elements costs one pass
over the multipliers and one over the sum. It shares no work with the backend, not even the
expansion of the seed.
"""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple, NoReturn

import numpy as np
from gmpy2 import mpz

from ciphermill_core.backends.integer_engine import IntegerEngine, Pairs
from ciphermill_core.bigint import limbs
from ciphermill_core.bigint.limbs import Bytes
from ciphermill_core.control import Control
from ciphermill_core.errors import BackendFaultError, BadInputError
from ciphermill_core.integer.keys import AnyKey, Elements

_MISMATCH = "a sum of products does not match its residue modulo the check prime"
# So many bytes of multipliers are checked together, and stay in the processor's cache.
_BYTES_AT_ONCE = 1 << 17


class ProductSum(NamedTuple):
    """Σ a·b + plus."""

    pairs: Pairs
    plus: mpz


def reduced_sums(
    engine: IntegerEngine, key: AnyKey, sums: Sequence[ProductSum], control: Control
) -> list[mpz]:
    """Each sum modulo x_0. Advances `control` by one a product and two a sum."""
    totals = engine.product_sums([each.pairs for each in sums], control)
    for index, each in enumerate(sums):
        if each.plus:
            totals[index] += each.plus
    divided = key.divisor.divide(engine, totals, control)
    del totals
    x0_residue = mpz(engine.residue(key.x0, key.check_prime))

    def check(index: int) -> mpz:
        (pairs, plus), (quotient, remainder) = sums[index], divided[index]
        terms = [*pairs, (plus, mpz(1)), (quotient, -x0_residue)]
        require_congruent(engine, terms, remainder, key.check_prime)
        return remainder

    return engine.each(check, range(len(sums)))


def require_congruent(engine: IntegerEngine, pairs: Pairs, total: mpz, prime: int) -> None:
    """Raise `BackendFaultError` unless Σ a·b ≡ total."""
    expected = sum(engine.residue(a, prime) * engine.residue(b, prime) for a, b in pairs)
    if expected % prime != engine.residue(total, prime):
        raise BackendFaultError(_MISMATCH)


def element_sums(
    engine: IntegerEngine, elements: Elements, multipliers: Bytes, control: Control
) -> list[mpz]:
    """Σ row[i]·x_i for each row of `multipliers`. Advances `control` by one an element."""
    sums = engine.corrected_sums(elements.terms, elements.corrections, multipliers, control)
    found = engine.each(lambda total: engine.residue(total, elements.prime), sums)
    if found != residues_of_sums(engine, elements, multipliers):
        fail(elements, control)
    return sums


def element_sums_modulo(
    engine: IntegerEngine,
    elements: Elements,
    multipliers: Bytes,
    factor: int,
    modulus: mpz,
    control: Control,
) -> list[mpz]:
    """`factor` times each of the `element_sums`, reduced. The check covers the reduction too."""
    divided = engine.divided_sums(
        elements.terms, elements.corrections, multipliers, factor, modulus, control
    )
    prime, modulus_residue = elements.prime, engine.residue(modulus, elements.prime)

    def residue(division: tuple[mpz, mpz]) -> int:
        quotient, remainder = division
        return (int(quotient) * modulus_residue + engine.residue(remainder, prime)) % prime

    expected = residues_of_sums(engine, elements, multipliers)
    if engine.each(residue, divided) != [factor * each % prime for each in expected]:
        fail(elements, control)
    return [remainder for _, remainder in divided]


def residues_of_sums(engine: IntegerEngine, elements: Elements, multipliers: Bytes) -> list[int]:
    """Σ row[i]·x_i modulo the check prime, for each row of `multipliers`."""
    step = max(1, _BYTES_AT_ONCE // max(1, multipliers[:1].size))
    batches = [multipliers[start : start + step] for start in range(0, len(multipliers), step)]
    return list(chain.from_iterable(engine.each(partial(_residues, elements), batches)))


def residue_of_sum(elements: Elements, row: Bytes) -> int:
    """Σ row[i]·x_i modulo the check prime."""
    return _residues(elements, row[None])[0]


def _residues(elements: Elements, multipliers: Bytes) -> list[int]:
    rows, count, width = multipliers.shape
    # Each row's sum gets a slot of whole words, which it cannot overflow.
    digits, slot = -(-width // 4), (width + 23) // 8 * 8
    padded = np.zeros((rows, count, 4 * digits), np.uint8)
    padded[..., :width] = multipliers
    columns = padded.view("<u4").swapaxes(1, 2).astype(np.uint64, order="C")
    quarters = elements.residues.view("<u2").reshape(-1, 4).T.astype(np.uint64, order="C")
    # Products of 16 and 32 bits: 2^16 of them fit a word, and no key has that many elements.
    sums = np.zeros((4, rows, slot // 4), "<u8")
    sums[..., :digits] = np.einsum("qi,rdi->qrd", quarters, columns)
    # The sums of a quarter's even digits lie end to end, and so do those of its odd digits.
    total = sum(
        int.from_bytes(sums[quarter, :, odd::2].tobytes(), "little") << 16 * quarter + 32 * odd
        for quarter in range(4)
        for odd in range(2)
    )
    slots = np.frombuffer(total.to_bytes(rows * slot, "little"), np.uint8).reshape(rows, slot)
    return [value % elements.prime for value in limbs.from_rows(slots)]


def fail(elements: Elements, control: Control) -> NoReturn:
    """Raise for a result that failed its check, blaming the key if its residues are wrong."""
    for i, residue in enumerate(elements.residues.tolist()):
        control.check()
        if elements.expand(i) % elements.prime != residue:
            raise BadInputError(
                "malformed-object",
                f"this public key is damaged: element {elements.terms.first + i} does not have "
                "the residue that is stored for it",
            )
    raise BackendFaultError(_MISMATCH)
