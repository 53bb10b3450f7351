"""CMNT encryption: c = m + 2r + 2·Σ_i x_i0·(Σ_j b_ij·x_j1) mod x_0."""

from collections.abc import Iterator, Sequence

from gmpy2 import mpz

from ciphermill_core.backends.integer_engine import IntegerEngine
from ciphermill_core.bigint import stream
from ciphermill_core.control import Control
from ciphermill_core.integer import checked, noise
from ciphermill_core.integer.keys import Ciphertext, CmntKey
from ciphermill_core.integer.plain import check_bits, masked

# Long products in flight. At large, each holds 10 MB.
_PRODUCTS_AT_ONCE = 23


def encrypt(
    engine: IntegerEngine, key: CmntKey, bits: Sequence[int], control: Control
) -> Iterator[Ciphertext]:
    """A ciphertext for each bit, computed as they are asked for. Calls `control.begin`."""
    check_bits(bits)
    control.begin(len(bits) * (2 * key.params.beta + 2))
    bound = noise.fresh(key.params)
    for bit in bits:
        value = encrypt_rows(engine, key, bit, key.params.beta, control)
        yield Ciphertext(key.params, key.fingerprint, value, bound)


def encrypt_rows(engine: IntegerEngine, key: CmntKey, bit: int, rows: int, control: Control) -> mpz:
    """Encrypt with the first `rows` of the x_i0. Fewer than β serve only for timing."""
    beta, prime = key.params.beta, key.check_prime
    outer, inner = key.elements(0, rows), key.elements(beta, beta)
    multipliers = stream.random_numbers((rows, beta), key.params.alpha)
    sums = engine.corrected_sums(inner.terms, inner.corrections, multipliers, control)
    total = mpz(0)
    for start in range(0, rows, _PRODUCTS_AT_ONCE):
        some = range(start, min(rows, start + _PRODUCTS_AT_ONCE))
        pairs = engine.each(lambda i: (outer.expand(i), sums[i]), some)
        total += engine.product_sums([pairs], control)[0]
        del pairs
    # One check covers the inner sums, the products and the expansion of both halves of the key.
    expected = sum(
        residue * checked.residue_of_sum(inner, row)
        for residue, row in zip(outer.residues.tolist(), multipliers, strict=True)
    )
    if engine.residue(total, prime) != expected % prime:
        checked.fail(key.elements(0, 2 * beta), control)
    value = (total << 1) + masked(bit, key.params)
    [(quotient, remainder)] = key.divisor.divide(engine, [value], control)
    checked.require_congruent(engine, [(value, mpz(1)), (-quotient, key.x0)], remainder, prime)
    return remainder
