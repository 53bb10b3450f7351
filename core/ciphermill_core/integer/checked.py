"""Sums of products, each checked against its residue modulo a random prime.

A key stores its prime and every element's residue, so checking a sum of elements costs one pass
over the multipliers and one over the sum. It shares no work with the backend, not even the
expansion of the seed.
"""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from gmpy2 import mpz

from ciphermill_core.backends.integer_engine import IntegerEngine, Pairs, Table
from ciphermill_core.bigint.limbs import Bytes
from ciphermill_core.control import Control
from ciphermill_core.errors import BackendFaultError, BadInputError
from ciphermill_core.integer.keys import AnyKey, Elements

_MISMATCH = "a sum of products does not match its residue modulo the check prime"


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
    if found != engine.sum_residues(elements.residues, multipliers, elements.prime):
        fail(elements, control)
    return sums


def element_sums_modulo(
    engine: IntegerEngine,
    elements: Elements,
    multipliers: Bytes,
    factor: int,
    modulus: mpz,
    control: Control,
    table: Table | None = None,
) -> list[mpz]:
    """`factor` times each of the `element_sums`, reduced. The check covers the reduction too.

    `table` holds the same elements, if the engine keeps them.
    """
    if table:
        divided = engine.divide_each(table.sums(multipliers, control), factor, modulus, control)
    else:
        divided = engine.divided_sums(
            elements.terms, elements.corrections, multipliers, factor, modulus, control
        )
    expected = engine.sum_residues(elements.residues, multipliers, elements.prime)
    if not are_divisions(engine, divided, [factor * e for e in expected], modulus, elements.prime):
        fail(elements, control)
    return [remainder for _, remainder in divided]


def are_divisions(
    engine: IntegerEngine,
    divided: Sequence[tuple[mpz, mpz]],
    residues: Sequence[int],
    modulus: mpz,
    prime: int,
) -> bool:
    """Whether each quotient and remainder make a number that has this residue."""
    modulus_residue = engine.residue(modulus, prime)

    def residue(division: tuple[mpz, mpz]) -> int:
        quotient, remainder = division
        return (int(quotient) * modulus_residue + engine.residue(remainder, prime)) % prime

    return engine.each(residue, divided) == [each % prime for each in residues]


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
