"""An engine against Python's own integers, in a few milliseconds on a processor."""

import numpy as np
from gmpy2 import mpz

from ciphermill_core.backends.integer_engine import IntegerEngine, SeededIntegers
from ciphermill_core.bigint import limbs
from ciphermill_core.control import Control
from ciphermill_core.errors import BackendFaultError

_TERMS = SeededIntegers(bytes(range(16)), bits=20_001, first=3, count=4)


def check_integers(engine: IntegerEngine) -> None:
    """Raise `BackendFaultError` unless sums and products come out right."""
    chis = [int(_TERMS.expand(i)) for i in range(_TERMS.count)]
    shorts = np.arange(3 * _TERMS.count * 40).astype(np.uint8).reshape(3, _TERMS.count, 40)
    deltas = limbs.from_rows(shorts[0])
    # One row, several, and sparse ones, which the native kernel sums by another method.
    for multipliers in (shorts[1:2], shorts, shorts[1:] * (shorts[1:] % 32 == 1)):
        expected = [
            sum(b * (chi - delta) for b, chi, delta in zip(row, chis, deltas, strict=True))
            for row in map(limbs.from_rows, multipliers)
        ]
        if engine.corrected_sums(_TERMS, shorts[0], multipliers, Control()) != expected:
            raise BackendFaultError("it failed its known-answer test of a sum of products")
    a, b = chis[0] << _TERMS.bits | chis[1], (1 << 2 * _TERMS.bits) - 1
    if engine.products([(mpz(a), mpz(b))], Control()) != [a * b]:
        raise BackendFaultError("it failed its known-answer test of an integer product")
    # Recrypt's dot products are not checked as they are made.
    words = SeededIntegers(_TERMS.seed, bits=32 * 99, first=5, count=1)
    weights = [3**j % 2**64 for j in range(99)]
    dot = sum(w * (int(words.expand(0)) >> 32 * j & 0xFFFFFFFF) for j, w in enumerate(weights))
    found = engine.seeded_dots(words, np.array([weights], np.uint64), Control())
    if found.tolist() != [[dot % 2**64]]:
        raise BackendFaultError("it failed its known-answer test of a dot product")
