"""A few thousand cycles that use every unit and every opcode, against known answers."""

import numpy as np
from gmpy2 import mpz

from ciphermill_core.backends.integer_engine import SeededIntegers
from ciphermill_core.control import Control
from ciphermill_core.errors import BackendFaultError
from ciphermill_core.fv import linear
from ciphermill_overlay.integer_engine import OverlayIntegerEngine
from ciphermill_overlay.isa import Space
from ciphermill_overlay.programs import switching, tables
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.runner import Runner

_TERMS = SeededIntegers(bytes(range(16)), bits=5001, first=1 << 40, count=2)
_MULTIPLIERS = (3**60, (1 << 96) - 1)
_ROWS, _ELEMENT = 4, 5


def check(runner: Runner) -> None:
    """Raise `BackendFaultError` unless the answers are right."""
    expected = sum((b * _TERMS.expand(i) for i, b in enumerate(_MULTIPLIERS)), mpz(0))
    if OverlayIntegerEngine(runner).seeded_sums(_TERMS, [_MULTIPLIERS], Control()) != [expected]:
        raise BackendFaultError("the overlay failed its self-test of a sum of products")

    m, n = Machine(runner.profile), _ROWS * runner.profile.lanes
    [prime] = tables.basis(runner.profile, n, 1)
    [source], [result] = m.vectors(Space.INPUT, 1, _ROWS), m.vectors(Space.OUTPUT, 1, _ROWS)
    switching.automorphism(m, prime, _ELEMENT, source, result)
    words = np.arange(n, dtype=np.uint64)[None]
    moved = runner.run(m.finish(), [words], Control())
    if not np.array_equal(moved, linear.automorphism(words, _ELEMENT, [prime])[0]):
        raise BackendFaultError("the overlay failed its self-test of a permutation")
