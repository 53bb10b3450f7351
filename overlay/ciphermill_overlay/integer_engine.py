"""Long integers on the overlay."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from gmpy2 import f_divmod, f_divmod_2exp, mpz

from ciphermill_core.backends.integer_engine import IntegerEngine, SeededIntegers
from ciphermill_core.bigint import limbs
from ciphermill_core.bigint.limbs import Bytes
from ciphermill_core.control import Control
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.programs import integers, remainders, seeded
from ciphermill_overlay.programs.places import ceil_div, ceil_power
from ciphermill_overlay.routine import DeviceWords, Image, Routine, Stream
from ciphermill_overlay.routine_cache import written
from ciphermill_overlay.runner import Runner

# Longer products are cut up, so that their work fits the smallest board's contiguous memory.
MAX_PRODUCT_BYTES = 4 << 20
# The device subtracts δ_i from only the lowest rows of χ_i, which have this many bits more. They
# are key stream, so they are less than δ_i no more often than an AES key is guessed.
_BORROW_BITS = 128
# Longer corrections than any key has would leave no room for blocks, and the host multiplies them.
_MAX_CORRECTION_BITS = 4096
# The public keys whose corrections and modulus are kept as the device reads them.
_KEYS_KEPT = 4

_plan = lru_cache(16)(seeded.plan)


class _Run(NamedTuple):
    """Some of the terms, for some rows of multipliers."""

    rows: range
    plan: seeded.Plan
    stream: Stream
    multipliers: DeviceWords
    negatives: Image


class OverlayIntegerEngine(IntegerEngine):
    def __init__(self, runner: Runner) -> None:
        self._runner, self._profile = runner, runner.profile
        # Three passes reach this far in a small scratchpad.
        reach = (self._profile.rows // 16) ** 2 * self._profile.row_bytes
        self._max_product_rows = min(MAX_PRODUCT_BYTES, reach) // self._profile.row_bytes

    def seeded_sums(
        self, terms: SeededIntegers, rows: Sequence[Sequence[int]], control: Control
    ) -> list[mpz]:
        longest = max((value.bit_length() for row in rows for value in row), default=0)
        # Whole digits, so that random multipliers do not each need a routine of their own.
        digit = self._profile.digit
        width = ceil_div(longest, 8 * digit.itemsize) * digit.itemsize if longest > 8 else 1
        multipliers = np.empty((len(rows), terms.count, width), np.uint8)
        for packed, row in zip(multipliers, rows, strict=True):
            packed[:] = limbs.to_rows(list(row), width)
        return self._sums(terms, np.empty((terms.count, 0), np.uint8), multipliers, control)

    def corrected_sums(
        self, terms: SeededIntegers, corrections: Bytes, multipliers: Bytes, control: Control
    ) -> list[mpz]:
        if not _are_short(corrections, terms):
            return super().corrected_sums(terms, corrections, multipliers, control)
        return self._sums(terms, corrections, multipliers, control)

    def divided_sums(
        self,
        terms: SeededIntegers,
        corrections: Bytes,
        multipliers: Bytes,
        factor: int,
        modulus: mpz,
        control: Control,
    ) -> list[tuple[mpz, mpz]]:
        if not _are_short(corrections, terms) or modulus.bit_length() != terms.bits:
            return super().divided_sums(terms, corrections, multipliers, factor, modulus, control)
        results = [(mpz(0), mpz(0))] * len(multipliers)
        for run in self._runs(terms, corrections, multipliers, factor, control):
            division, count = remainders.Division(run.plan, terms.bits), len(run.rows)
            routine, divisor = written(remainders.routine, division), _divisor(division, modulus)
            output = self._output(run, routine, [run.negatives, divisor], control)
            sums = output[: count * run.plan.sum_rows].reshape(count, -1)
            quotients = limbs.from_rows(output[count * run.plan.sum_rows :].reshape(count, -1))
            rests = sums[:, : division.modulus_rows * output.shape[1]]
            for row, quotient, rest in zip(run.rows, quotients, rests, strict=True):
                (q, r), remainder = results[row], limbs.from_bytes(rest)
                results[row] = _settle(
                    q + mpz(quotient), r + remainder if r else remainder, modulus
                )
        return results

    def products(self, pairs: Sequence[tuple[mpz, mpz]], control: Control) -> list[mpz]:
        results = []
        for a, b in pairs:
            results.append(self.product(a, b, control))
            control.advance()
        return results

    def product(self, a: mpz, b: mpz, control: Control) -> mpz:
        control.check()
        if not a or not b:
            return mpz(0)
        b, a = sorted((a, b))
        a_rows, b_rows = self._rows(a), self._rows(b)
        if a_rows + b_rows > self._max_product_rows:
            shift = ceil_power(a_rows) // 2 * self._profile.row_bits
            high, low = (self.product(x, b, control) for x in f_divmod_2exp(a, shift))
            return (high << shift) + low
        routine = written(integers.product, self._profile, a_rows, b_rows)
        output = self._runner.run(
            routine, [_digits(self._profile, a, a_rows), _digits(self._profile, b, b_rows)], control
        )
        piece = integers.piece_rows(self._profile)
        return _join(
            output.astype(self._profile.digit).reshape(-1, piece + 1, self._profile.lanes), piece
        )

    def _sums(
        self, terms: SeededIntegers, corrections: Bytes, multipliers: Bytes, control: Control
    ) -> list[mpz]:
        totals = [mpz(0)] * len(multipliers)
        for run in self._runs(terms, corrections, multipliers, 1, control):
            output = self._output(run, written(seeded.routine, run.plan), [run.negatives], control)
            for row, digits in zip(run.rows, output.reshape(len(run.rows), -1), strict=True):
                totals[row] += limbs.from_bytes(digits)
        return totals

    def _runs(
        self,
        terms: SeededIntegers,
        corrections: Bytes,
        multipliers: Bytes,
        factor: int,
        control: Control,
    ) -> Iterator[_Run]:
        """It reports the progress of each, once that has been used."""
        if not multipliers.size or not terms.bits:
            control.advance(terms.count)
            return
        profile, (count, _, width) = self._profile, multipliers.shape
        length = corrections.shape[1]
        shape = 8 * width, length and ceil_div(8 * length + _BORROW_BITS, profile.row_bits), factor
        batches, reported = ceil_div(count, seeded.MAX_BATCH), 0
        for index in range(batches):
            rows = range(index * count // batches, (index + 1) * count // batches)
            plan = _plan(seeded.Task(profile, terms.bits, len(rows), terms.count, *shape))
            for start in range(0, terms.count, plan.task.terms):
                some = slice(start, min(terms.count, start + plan.task.terms))
                yield _Run(
                    rows,
                    plan,
                    Stream(terms.seed, terms.first + start),
                    _in_groups(plan, multipliers[rows.start : rows.stop, some]),
                    _negatives(plan.task, corrections[some].tobytes(), length),
                )
                done = (index * terms.count + some.stop) // batches
                control.advance(done - reported)
                reported = done

    def _output(self, run: _Run, routine: Routine, key: Sequence[Image], control: Control) -> Bytes:
        """OUTPUT's digits, as a row of bytes for each of its rows."""
        output = self._runner.run(routine, [run.multipliers], control, key, run.stream)
        digits = output.astype(self._profile.digit, copy=False)
        return digits.reshape(-1, self._profile.lanes).view(np.uint8)

    def _rows(self, value: mpz) -> int:
        """Rounded up to four leading bits, so that operands of like length share a routine."""
        rows = ceil_div(value.bit_length(), self._profile.row_bits)
        unit = max(1, ceil_power(rows) // 16)
        return ceil_div(rows, unit) * unit


def _digits(profile: Profile, value: mpz, rows: int) -> DeviceWords:
    data, padded = limbs.to_bytes(value), np.zeros(rows * profile.row_bits // 8, np.uint8)
    padded[: len(data)] = data
    return padded.view(profile.digit)


def _are_short(corrections: Bytes, terms: SeededIntegers) -> bool:
    return 8 * corrections.shape[1] + _BORROW_BITS <= min(terms.bits, _MAX_CORRECTION_BITS)


@lru_cache(maxsize=_KEYS_KEPT)
def _negatives(task: seeded.Task, corrections: bytes, length: int) -> Image:
    """Each −δ_i in two's complement, from δ_i of `length` bytes."""
    profile = task.profile
    digits = np.zeros((task.terms, task.correction_rows * profile.lanes), profile.digit)
    if length:
        given = np.frombuffer(corrections, np.uint8).reshape(-1, length)
        digits.view(np.uint8)[: len(given), :length] = given
    negatives = -digits
    negatives[:, 1:] -= np.logical_or.accumulate(digits[:, :-1] != 0, axis=1)
    return Image.of(negatives.astype(profile.word))


@lru_cache(maxsize=_KEYS_KEPT)
def _divisor(division: remainders.Division, modulus: mpz) -> Image:
    profile = division.sums.task.profile
    reciprocal = (mpz(1) << division.reciprocal_shift) // modulus
    complement = (mpz(1) << division.modulus_rows * profile.row_bits) - modulus
    parts = (
        _digits(profile, reciprocal, division.shift_rows),
        _digits(profile, complement, division.modulus_rows),
    )
    return Image.of(np.concatenate(parts, dtype=profile.word))


def _in_groups(plan: seeded.Plan, multipliers: Bytes) -> DeviceWords:
    """The multipliers (batch, terms, bytes) as INPUT has them."""
    task, (batch, count, width) = plan.task, multipliers.shape
    length = task.short_rows * task.profile.row_bits // 8
    packed = np.zeros((plan.groups, batch, plan.group, length), np.uint8)
    whole, rest = divmod(count, plan.group)
    groups = multipliers[:, : count - rest].reshape(batch, whole, plan.group, width)
    packed[:whole, :, :, :width] = groups.swapaxes(0, 1)
    packed[whole : whole + 1, :, :rest, :width] = multipliers[:, count - rest :]
    return packed.view(task.profile.digit)


def _settle(quotient: mpz, remainder: mpz, modulus: mpz) -> tuple[mpz, mpz]:
    """Correct a quotient that was estimated too low, or added up from several runs."""
    if remainder < modulus:
        return quotient, remainder
    more, remainder = f_divmod(remainder, modulus)
    return quotient + more, remainder


def _join(pieces: DeviceWords, step: int) -> mpz:
    """The integer of an array (pieces, rows, lanes), whose pieces start `step` rows apart.

    Each is followed by what it carries into the next.
    """
    count, rows, lanes = pieces.shape
    heads, carries = np.zeros((2, count + 1, step, lanes), pieces.dtype)
    heads[:-1] = pieces[:, :step]
    carries[1:, : rows - step] = pieces[:, step:]
    low, high = (limbs.from_bytes(x.reshape(-1).view(np.uint8)) for x in (heads, carries))
    return low + high
