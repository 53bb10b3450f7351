"""The time of each operation on this host. On gmpy2, that is the base of every speedup."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from gmpy2 import mpz

from ciphermill_core.backends.gmp.integer import GmpIntegerEngine
from ciphermill_core.backends.integer_engine import IntegerEngine
from ciphermill_core.bigint import stream
from ciphermill_core.control import Control
from ciphermill_core.integer import adder, checked, cmnt, cnt, recrypt
from ciphermill_core.integer.keys import CmntKey, CntKey
from ciphermill_core.integer.multiply import multiply
from ciphermill_core.integer.params import BOXES
from ciphermill_core.integer.squash import Squashed

# Bits of expanded key that the timed part of a long sum covers: about 0.1 s on gmpy2.
_PART_BITS = 1 << 28
_LEAST_PART = 5


def least_thread_time(work: Callable[[], object]) -> float:
    """The best of a few runs, in processor time, which other work on the host does not add to."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 0.5:
        start = time.thread_time()
        work()
        times.append(time.thread_time() - start)
    return min(times)


@dataclass(frozen=True)
class Timer:
    """Seconds for one of each operation. Where that is long, part of it is timed and scaled."""

    engine: IntegerEngine = field(default_factory=GmpIntegerEngine)
    measure: Callable[[Callable[[], object]], float] = least_thread_time
    control: Control = field(default_factory=Control)

    def cnt_encrypt(self, key: CntKey, *, low_weight: bool = False, bits: int = 1) -> float:
        """For this many bits in one pass over the key."""

        def work(terms: int) -> object:
            return cnt.encrypt_pass(self.engine, key, [1] * bits, terms, low_weight, self.control)

        part = _PART_BITS // key.params.gamma // math.isqrt(bits)
        return self._scaled(work, max(_LEAST_PART, part), key.params.tau)

    def cmnt_encrypt(self, key: CmntKey) -> float:
        def work(rows: int) -> object:
            return cmnt.encrypt_rows(self.engine, key, 1, rows, self.control)

        return self._scaled(
            work, max(_LEAST_PART, _PART_BITS // 8 // key.params.gamma), key.params.beta
        )

    def xor(self, key: CntKey) -> float:
        a, b = _operands(key)
        return self.measure(lambda: a + b - key.x0)

    def product(self, key: CntKey, terms: int = 1) -> float:
        """A sum of this many products, reduced modulo x_0. With one, an AND gate."""
        sums = [checked.ProductSum([_operands(key)] * terms, mpz(0))]
        assert key.divisor
        return self.measure(lambda: checked.reduced_sums(self.engine, key, sums, self.control))

    def recrypt(self, key: CntKey) -> float:
        value, _ = _operands(key)
        if key.params.secret_bits * key.params.gamma <= 2 * _PART_BITS:
            assert key.divisor
            return self.measure(lambda: recrypt.recrypt(self.engine, key, [value], self.control))
        squashed = Squashed(key, [value])
        box = self.measure(lambda: recrypt.chosen_bits(self.engine, key, squashed, 1, self.control))
        one, three = self.product(key), self.product(key, 3)
        unreduced = adder.multiplications() - adder.reductions()
        return BOXES * box + adder.reductions() * one + unreduced * max(0, three - one) / 2

    def multiply(
        self, a_bits: int, b_bits: int, modulus_bits: int, *, square: bool = False
    ) -> float:
        """`modulus_bits` is 0 for a plain product."""
        a, b, modulus = (_number(bits, i) for i, bits in enumerate((a_bits, b_bits, modulus_bits)))
        b = a if square else b
        return self.measure(lambda: multiply(self.engine, a, b, modulus or None, self.control))

    def _scaled(self, work: Callable[[int], object], part: int, whole: int) -> float:
        """Two short runs give the fixed cost and that of one more term."""
        if 2 * part >= whole:
            return self.measure(lambda: work(whole))
        one, many = self.measure(lambda: work(1)), self.measure(lambda: work(part))
        return many + (whole - part) * max(0, many - one) / (part - 1)


def _operands(key: CntKey) -> tuple[mpz, mpz]:
    return _number(key.params.gamma - 1, 0), _number(key.params.gamma - 1, 1)


def _number(bits: int, index: int) -> mpz:
    """A fixed number of exactly this many bits, with no pattern."""
    return (
        stream.expand(bytes(stream.SEED_BYTES), index, bits).bit_set(bits - 1) if bits else mpz(0)
    )
