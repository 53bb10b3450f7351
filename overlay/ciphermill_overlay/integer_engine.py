"""Long integers on the overlay.

Results come back in pieces, each followed by what it carries into the next. The host lays the
pieces end to end, and their carries likewise, and adds the two.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from gmpy2 import f_divmod_2exp, mpz

from ciphermill_core.backends.integer_engine import IntegerEngine, SeededIntegers
from ciphermill_core.bigint import limbs
from ciphermill_core.control import Control
from ciphermill_overlay.programs import integers, seeded
from ciphermill_overlay.programs.places import ceil_div, ceil_power
from ciphermill_overlay.routine import DeviceWords, Stream
from ciphermill_overlay.routine_cache import written
from ciphermill_overlay.runner import Runner

# Longer products are cut up, so that their work fits the smallest board's contiguous memory.
MAX_PRODUCT_BYTES = 4 << 20

_plan = lru_cache(16)(seeded.plan)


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
        if not longest or not terms.bits:
            control.advance(terms.count)
            return [mpz(0) for _ in rows]
        # Whole words, so that random multipliers do not each need a routine of their own.
        word = self._profile.digit_bits
        longest = ceil_div(longest, word) * word if longest > 8 else 8
        batches = ceil_div(len(rows), seeded.MAX_BATCH)
        cuts = [index * len(rows) // batches for index in range(batches + 1)]
        sums, reported = [], 0
        for index in range(batches):
            batch = rows[cuts[index] : cuts[index + 1]]
            plan = _plan(self._profile, terms.bits, len(batch), terms.count, longest)
            totals = [mpz(0)] * len(batch)
            for start in range(0, terms.count, plan.terms):
                some = [row[start : start + plan.terms] for row in batch]
                parts = self._seeded_run(
                    plan, Stream(terms.seed, terms.first + start), some, control
                )
                totals = [total + part for total, part in zip(totals, parts, strict=True)]
                done = (index * terms.count + start + len(some[0])) // batches
                control.advance(done - reported)
                reported = done
            sums += totals
        return sums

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
            routine, [self._words(a, a_rows), self._words(b, b_rows)], control
        )
        piece = integers.piece_rows(self._profile)
        return _join(
            output.astype(self._profile.digit).reshape(-1, piece + 1, self._profile.lanes), piece
        )

    def _seeded_run(
        self, plan: seeded.Plan, stream: Stream, rows: Sequence[Sequence[int]], control: Control
    ) -> list[mpz]:
        width, lanes = plan.short * self._profile.row_bits // 8, self._profile.lanes
        shorts = np.zeros((plan.batch, plan.terms, width), np.uint8)
        for packed, row in zip(shorts, rows, strict=True):
            packed[: len(row)] = limbs.to_rows(list(row), width)
        inputs = [shorts.view(self._profile.digit)]
        output = self._runner.run(written(seeded.routine, plan), inputs, control, stream=stream)
        ends = np.cumsum(plan.chunks[:-1], dtype=np.intp) * plan.batch
        chunks = np.split(output.astype(self._profile.digit).reshape(-1, plan.size, lanes), ends)
        blocks = np.hstack([chunk.reshape(plan.batch, -1, plan.size, lanes) for chunk in chunks])
        return [_join(row, plan.step) for row in blocks]

    def _rows(self, value: mpz) -> int:
        """Rounded up to four leading bits, so that operands of like length share a routine."""
        rows = ceil_div(value.bit_length(), self._profile.row_bits)
        unit = max(1, ceil_power(rows) // 16)
        return ceil_div(rows, unit) * unit

    def _words(self, value: mpz, rows: int) -> DeviceWords:
        data = limbs.to_bytes(value)
        return np.pad(data, (0, rows * self._profile.row_bits // 8 - len(data))).view(
            self._profile.digit
        )


def _join(pieces: DeviceWords, step: int) -> mpz:
    """The integer of an array (pieces, rows, lanes), whose pieces start `step` rows apart."""
    count, rows, lanes = pieces.shape
    heads, carries = np.zeros((2, count + 1, step, lanes), pieces.dtype)
    heads[:-1] = pieces[:, :step]
    carries[1:, : rows - step] = pieces[:, step:]
    low, high = (limbs.from_bytes(x.reshape(-1).view(np.uint8)) for x in (heads, carries))
    return low + high
