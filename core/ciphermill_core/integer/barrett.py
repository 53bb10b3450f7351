"""Long division by products alone: Barrett's method, on a reciprocal from Newton's."""

from collections.abc import Sequence
from dataclasses import dataclass

import gmpy2
from gmpy2 import mpz

from ciphermill_core.backends.integer_engine import IntegerEngine
from ciphermill_core.control import Control

# A division whose divisor or quotient is this short takes linear time, and stays on the host.
SHORT_BITS = 1 << 14
# Spare bits, which make nearly every estimated quotient exact.
_GUARD = 32


@dataclass(frozen=True)
class Divisor:
    """A modulus of n bits, and a `reciprocal` within 2 of 2^(n + precision)/modulus."""

    modulus: mpz
    precision: int
    reciprocal: mpz

    @classmethod
    def exact(cls, modulus: mpz, quotient_bits: int) -> "Divisor":
        """For quotients of this length in one step. The host finds the reciprocal."""
        precision = quotient_bits + _GUARD
        return cls(modulus, precision, _host_reciprocal(modulus, precision))

    def divide(
        self, engine: IntegerEngine, values: Sequence[mpz], control: Control
    ) -> list[tuple[mpz, mpz]]:
        """The quotient and remainder of each value. A step advances `control` by two a value."""
        n = self.modulus.bit_length()
        quotient_bits = max((value.bit_length() for value in values), default=0) - n
        if quotient_bits <= self.precision - _GUARD:
            return self._step(engine, values, control)
        # Halving, where a walk from the top would copy the whole of each value at every step.
        steps = -(-quotient_bits // (self.precision - _GUARD))
        cut = steps // 2 * (self.precision - _GUARD)
        highs = self.divide(engine, [value >> cut for value in values], control)
        rests = [
            r << cut | gmpy2.f_mod_2exp(v, cut) for v, (_, r) in zip(values, highs, strict=True)
        ]
        lows = self.divide(engine, rests, control)
        return [((high << cut) + low, r) for (high, _), (low, r) in zip(highs, lows, strict=True)]

    def _step(
        self, engine: IntegerEngine, values: Sequence[mpz], control: Control
    ) -> list[tuple[mpz, mpz]]:
        n = self.modulus.bit_length()
        dropped = max(0, n - _GUARD)
        estimates = engine.products([(v >> dropped, self.reciprocal) for v in values], control)
        quotients = [estimate >> n + self.precision - dropped for estimate in estimates]
        del estimates
        # An estimate is within 2^−30 of value/modulus, so its floor is off by at most one.
        triples = [(value, q, self.modulus) for value, q in zip(values, quotients, strict=True)]
        results = []
        for q, r in zip(quotients, engine.short_differences(triples, n + 1, control), strict=True):
            if not 0 <= r < self.modulus:
                more, r = gmpy2.f_divmod(r, self.modulus)
                q += more
            results.append((q, r))
        return results


def divide(engine: IntegerEngine, value: mpz, modulus: mpz, control: Control) -> tuple[mpz, mpz]:
    """One quotient and remainder. Advances `control` by about `count_products`."""
    precision = _precision(value.bit_length(), modulus.bit_length())
    if precision is None:
        return gmpy2.f_divmod(value, modulus)
    divisor = Divisor(modulus, precision, _reciprocal(engine, modulus, precision, control))
    return divisor.divide(engine, [value], control)[0]


def count_products(value_bits: int, modulus_bits: int) -> int:
    precision = _precision(value_bits, modulus_bits)
    if precision is None:
        return 0
    steps = -(-(value_bits - modulus_bits) // (precision - _GUARD))
    return 2 * (steps + (precision // SHORT_BITS).bit_length())


def _precision(value_bits: int, modulus_bits: int) -> int | None:
    """The reciprocal's length for a single division, or None if the division is short.

    Two steps on half the reciprocal cost less than one step on all of it.
    """
    quotient_bits = value_bits - modulus_bits
    if min(quotient_bits, modulus_bits) <= SHORT_BITS:
        return None
    steps = -(-quotient_bits // (modulus_bits + modulus_bits // 16))
    steps += 2 * quotient_bits > modulus_bits and steps == 1
    return -(-quotient_bits // steps) + _GUARD


def _host_reciprocal(modulus: mpz, precision: int) -> mpz:
    top = _top(modulus, precision)
    return (mpz(1) << top.bit_length() + precision) // top


def _reciprocal(engine: IntegerEngine, modulus: mpz, precision: int, control: Control) -> mpz:
    """Newton's step y + y·(1 − m·y) squares the relative error of a reciprocal half as long."""
    if precision <= SHORT_BITS:
        return _host_reciprocal(modulus, precision)
    half = precision // 2 + _GUARD
    top = _top(modulus, precision)
    length = top.bit_length()
    y = _reciprocal(engine, top, half, control)
    # y is within 3 of 2^(length + half)/top, so the shortfall is below 3·2^length.
    [shortfall] = engine.short_differences([(mpz(1) << length + half, top, y)], length + 2, control)
    dropped = max(0, length - half)
    [step] = engine.products([(y, abs(shortfall) >> dropped)], control)
    step >>= length + 2 * half - precision - dropped
    return (y << precision - half) + (step if shortfall >= 0 else -step)


def _top(modulus: mpz, precision: int) -> mpz:
    """As much of the modulus as matters to a reciprocal of this precision."""
    return modulus >> max(0, modulus.bit_length() - precision - _GUARD)
