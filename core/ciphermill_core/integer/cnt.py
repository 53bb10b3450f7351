"""CNT encryption: c = m + 2r + 2·Σ b_i·x_i mod x_0."""

from collections.abc import Iterator, Sequence

import numpy as np
from gmpy2 import mpz

from ciphermill_core.backends.integer_engine import IntegerEngine, Table
from ciphermill_core.bigint import limbs, stream
from ciphermill_core.bigint.limbs import Bytes
from ciphermill_core.control import Control
from ciphermill_core.integer import checked, noise
from ciphermill_core.integer.keys import Ciphertext, CntKey
from ciphermill_core.integer.params import CntParams
from ciphermill_core.integer.plain import add_masked, check_bits

# Bits that share one pass over the key. At large, each holds 5 MB of multipliers and sum.
BITS_PER_PASS = 64
LOW_WEIGHT = 15
# A table of the key takes as long to make as about this many lone bits take without it.
TABLE_AFTER_BITS = 8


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
    kept = table(engine, key, len(bits), control) if terms == key.params.tau else None
    values = checked.element_sums_modulo(engine, elements, multipliers, 2, key.x0, control, kept)
    add_masked(values, bits, key.params, key.x0)
    return values


def table(engine: IntegerEngine, key: CntKey, bits: int, control: Control) -> Table | None:
    """The key's table, for so many more bits, if it has one by then."""
    params, width = key.params, limbs.byte_length(key.params.alpha)
    elements = key.elements(0, params.tau)
    return key.tables.get(
        "zeros",
        engine,
        lambda: engine.seeded_table(elements.terms, elements.corrections, width, control),
        size=engine.table_bytes(params.tau, params.gamma, width),
        uses=bits,
        worth=TABLE_AFTER_BITS,
    )


def _low_weight_numbers(shape: tuple[int, int], params: CntParams) -> Bytes:
    """Numbers below 2^α, uniform among those with exactly `LOW_WEIGHT` bits set."""
    places = np.zeros((shape[0] * shape[1], LOW_WEIGHT), np.intp)
    # A number that has a place twice is drawn again, whole.
    pending = np.arange(len(places))
    while len(pending):
        # 64 random bits leave a bias below 2^−52.
        draws = stream.random_numbers((len(pending), LOW_WEIGHT), 64).view(np.uint64)[..., 0]
        places[pending] = drawn = np.sort(draws % np.uint64(params.alpha))
        pending = pending[(drawn[:, 1:] == drawn[:, :-1]).any(axis=1)]
    numbers = np.zeros((len(places), limbs.byte_length(params.alpha)), np.uint8)
    every = np.arange(len(places))
    for place in places.T:
        numbers[every, place >> 3] |= (1 << (place & 7)).astype(np.uint8)
    return numbers.reshape(*shape, -1)
