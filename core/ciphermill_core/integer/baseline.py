"""The gmpy2 path's time for each operation on this host: the base of every speedup."""

import time
from collections.abc import Callable

from ciphermill_core.backends.gmp.integer import GmpIntegerEngine
from ciphermill_core.control import Control
from ciphermill_core.integer import cnt
from ciphermill_core.integer.keys import CntKey

# Bits of key that one timed part of a long sum covers: 0.03 to 0.1 s of work.
_PART_BITS = 1 << 27


def cnt_encrypt_seconds(key: CntKey, *, low_weight: bool = False) -> float:
    """One bit. Two short sums give the fixed cost and that of a term, which is scaled to τ."""
    engine, tau = GmpIntegerEngine(), key.params.tau

    def seconds(terms: int) -> float:
        return _least(lambda: cnt.encrypt_pass(engine, key, [1], terms, low_weight, Control()))

    part = max(12, _PART_BITS // key.params.gamma)
    if part >= tau:
        return seconds(tau)
    two, many = seconds(2), seconds(part)
    return many + (tau - part) * (many - two) / (part - 2)


def _least(work: Callable[[], object], runs: int = 3) -> float:
    """The least processor time of some runs, which other work on the host does not lengthen."""
    times = []
    for _ in range(runs):
        start = time.thread_time()
        work()
        times.append(time.thread_time() - start)
    return min(times)
