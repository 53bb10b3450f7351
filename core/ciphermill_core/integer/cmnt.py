"""CMNT encryption: c = m + 2r + 2·Σ_i x_i0·(Σ_j b_ij·x_j1) mod x_0."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from gmpy2 import mpz
from numpy.typing import NDArray

from ciphermill_core.backends.integer_engine import Factors, IntegerEngine, Table
from ciphermill_core.bigint import limbs, stream
from ciphermill_core.control import Control
from ciphermill_core.integer import checked, noise
from ciphermill_core.integer.keys import Ciphertext, CmntKey, Elements
from ciphermill_core.integer.plain import add_masked, check_bits, masked
from ciphermill_core.integer.tables import TABLE_SIZES

# Long products in flight. At large, each holds 10 MB.
_PRODUCTS_AT_ONCE = 23
# A table of the key's products takes as long to make as about this many bits take without it.
TABLE_AFTER_BITS = 48
# Larger keys keep only their x_i0, transformed, which takes less time than one bit does.
FACTORS_AFTER_BITS = 2
_BITS_PER_PASS = 64


@dataclass(frozen=True)
class _Products:
    """Every x_i0·x_j1 mod x_0, with its residue. An encryption then needs no long product."""

    table: Table
    residues: NDArray[np.uint64]

    @property
    def nbytes(self) -> int:
        return self.table.nbytes + self.residues.nbytes


def encrypt(
    engine: IntegerEngine, key: CmntKey, bits: Sequence[int], control: Control
) -> Iterator[Ciphertext]:
    """A ciphertext for each bit, computed as they are asked for. Calls `control.begin`."""
    check_bits(bits)
    beta, bound = key.params.beta, noise.fresh(key.params)
    values: Iterator[mpz]
    if products := _products(engine, key, len(bits), control):
        starts = range(0, len(bits), _BITS_PER_PASS)
        control.begin(len(starts) * beta**2)
        passes = (bits[start : start + _BITS_PER_PASS] for start in starts)
        values = chain.from_iterable(
            _encrypt_pass(engine, key, products, p, control) for p in passes
        )
    else:
        factors = _factors(engine, key, len(bits), control)
        control.begin(len(bits) * (2 * beta + 2))
        values = (encrypt_rows(engine, key, bit, beta, control, factors) for bit in bits)
    for value in values:
        yield Ciphertext(key.params, key.fingerprint, value, bound)


def encrypt_rows(
    engine: IntegerEngine,
    key: CmntKey,
    bit: int,
    rows: int,
    control: Control,
    factors: Factors | None = None,
) -> mpz:
    """Encrypt with the first `rows` of the x_i0. Fewer than β serve only for timing.

    `factors` holds the same x_i0, if the engine keeps them.
    """
    beta, prime = key.params.beta, key.check_prime
    outer, inner = key.elements(0, rows), key.elements(beta, beta)
    multipliers = stream.random_numbers((rows, beta), key.params.alpha)
    sums = engine.corrected_sums(inner.terms, inner.corrections, multipliers, control)
    total = factors.sum(sums, control) if factors else _product_sum(engine, outer, sums, control)
    # One check covers the inner sums, the products and the expansion of both halves of the key.
    inner_residues = engine.sum_residues(inner.residues, multipliers, prime)
    expected = sum(map(operator.mul, outer.residues.tolist(), inner_residues))
    if engine.residue(total, prime) != expected % prime:
        checked.fail(key.elements(0, 2 * beta), control)
    value = (total << 1) + masked(bit, key.params)
    [(quotient, remainder)] = key.divisor.divide(engine, [value], control)
    checked.require_congruent(engine, [(value, mpz(1)), (-quotient, key.x0)], remainder, prime)
    return remainder


def _product_sum(engine: IntegerEngine, outer: Elements, sums: list[mpz], control: Control) -> mpz:
    total = mpz(0)
    for start in range(0, len(sums), _PRODUCTS_AT_ONCE):
        some = range(start, min(len(sums), start + _PRODUCTS_AT_ONCE))
        pairs = engine.each(lambda i: (outer.expand(i), sums[i]), some)
        total += engine.product_sums([pairs], control)[0]
        del pairs
    return total


def _factors(engine: IntegerEngine, key: CmntKey, bits: int, control: Control) -> Factors | None:
    params, outer = key.params, key.elements(0, key.params.beta)
    if params.name in TABLE_SIZES:
        return None
    sizes = params.gamma, params.gamma + params.alpha + params.beta.bit_length()
    return key.tables.get(
        "factors",
        engine,
        lambda: engine.factors(engine.each(outer.expand, range(params.beta)), *sizes, control),
        size=engine.factors_bytes(params.beta, *sizes),
        uses=bits,
        worth=FACTORS_AFTER_BITS,
    )


def _encrypt_pass(
    engine: IntegerEngine, key: CmntKey, products: _Products, bits: Sequence[int], control: Control
) -> list[mpz]:
    beta, prime = key.params.beta, key.check_prime
    multipliers = stream.random_numbers((len(bits), beta**2), key.params.alpha)
    divided = engine.divide_each(products.table.sums(multipliers, control), 2, key.x0, control)
    expected = [2 * each for each in engine.sum_residues(products.residues, multipliers, prime)]
    if not checked.are_divisions(engine, divided, expected, key.x0, prime):
        checked.fail(key.elements(0, 2 * beta), control)
    values = [remainder for _, remainder in divided]
    add_masked(values, bits, key.params, key.x0)
    return values


def _products(engine: IntegerEngine, key: CmntKey, bits: int, control: Control) -> _Products | None:
    params, prime, width = key.params, key.check_prime, limbs.byte_length(key.params.alpha)
    if params.name not in TABLE_SIZES:
        return None

    def build() -> _Products:
        elements = key.elements(0, params.elements)
        xs = engine.each(elements.expand, range(params.elements))
        if [engine.residue(x, prime) for x in xs] != elements.residues.tolist():
            checked.fail(elements, control)
        reduced: list[mpz] = []
        for outer in xs[: params.beta]:
            row = [checked.ProductSum([(inner, outer)], mpz(0)) for inner in xs[params.beta :]]
            control.check()
            # Not part of the job's progress, which begins afterwards.
            reduced += checked.reduced_sums(engine, key, row, Control())
        residues = np.array([engine.residue(value, prime) for value in reduced], np.uint64)
        return _Products(engine.table(reduced, params.gamma, width, control), residues)

    size = engine.table_bytes(params.beta**2, params.gamma, width)
    return key.tables.get("products", engine, build, size=size, uses=bits, worth=TABLE_AFTER_BITS)
