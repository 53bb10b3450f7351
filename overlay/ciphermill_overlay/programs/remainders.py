"""The seeded sums modulo a number as long as their terms, by Barrett's method.

A quotient q is the product of its sum's top rows and a reciprocal, less the lowest rows of that.
Each of those is rounded down, so q is never too large, and is one too small about once in 2^30.
With M the modulus and N a power of two above 2M, the remainder is then sum + q·(N − M) modulo N.
"""

from dataclasses import dataclass

from ciphermill_core.errors import UnsupportedError
from ciphermill_overlay.isa import Space
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.programs import seeded
from ciphermill_overlay.programs.long_blocks import (
    Blocks,
    Multipliers,
    Recombiner,
    Transforms,
    coefficient_rows,
)
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.programs.places import Vector, Window, ceil_div, ceil_power
from ciphermill_overlay.routine import Routine

_GUARD_BITS = 32


@dataclass(frozen=True)
class Division:
    """Lengths are in rows of digits.

    The second part of KEY is the reciprocal, in `shift_rows`, then N − M, in `modulus_rows`.
    OUTPUT is the sums' own, with a remainder at the start of each, then (batch, quotient_rows).
    """

    sums: seeded.Plan
    modulus_bits: int

    @property
    def _profile(self) -> Profile:
        return self.sums.task.profile

    @property
    def sum_bits(self) -> int:
        task = self.sums.task
        return task.bits + task.short_bits + (task.terms * task.factor).bit_length()

    @property
    def quotient_bits(self) -> int:
        return self.sum_bits - self.modulus_bits + 1

    @property
    def quotient_rows(self) -> int:
        return ceil_div(self.quotient_bits, self._profile.row_bits)

    @property
    def modulus_rows(self) -> int:
        return ceil_div(self.modulus_bits + 1, self._profile.row_bits)

    @property
    def top(self) -> range:
        """The rows of a sum that its quotient is estimated from."""
        bits = self._profile.row_bits
        return range((self.modulus_bits - _GUARD_BITS) // bits, ceil_div(self.sum_bits, bits))

    @property
    def shift_rows(self) -> int:
        """Those that are dropped from the product of the top and the reciprocal."""
        return ceil_div(self.sum_bits + _GUARD_BITS, self._profile.row_bits) - self.top.start

    @property
    def reciprocal_shift(self) -> int:
        """The reciprocal is this power of two over M, rounded down."""
        return (self.top.start + self.shift_rows) * self._profile.row_bits


def routine(division: Division) -> Routine:
    plan = division.sums
    m, batch = Machine(plan.task.profile), plan.task.batch
    reciprocal = Vector(Space.KEY, 0, division.shift_rows, key_part=1)
    complement = reciprocal.cut(reciprocal.rows, division.modulus_rows)
    [sums] = m.vectors(Space.OUTPUT, 1, batch * plan.sum_rows)
    [quotients] = m.vectors(Space.OUTPUT, 1, batch * division.quotient_rows)
    _estimate(m, division, sums, reciprocal, quotients)
    _subtract(m, division, sums, complement, quotients)
    first, second = seeded.routine(plan), m.finish()
    work = max(first.work_bytes, second.work_bytes)
    return Routine(first.launches + second.launches, work, second.output_bytes)


def _estimate(
    m: Machine, division: Division, sums: Vector, reciprocal: Vector, quotients: Vector
) -> None:
    """Each sum's top is a block, and the reciprocal multiplies them all."""
    plan, top, shift = division.sums, division.top, division.shift_rows
    size = 2 * ceil_power(ceil_div(shift + 1, 2))
    shape = Blocks.of(m.profile, size, shift * m.profile.row_bits, 1)
    count = _at_once(shape, plan.task.batch)
    transforms, shorts = Transforms(m, shape), Multipliers(m, shape, 1, shift)
    shorts.load(reciprocal, 1, 0)
    factors = m.factors.take_last(len(shape.primes) * size)
    for i, tile in enumerate(factors.split(len(shape.primes))):
        transforms.of_multipliers(tile, shorts, i)
    m.data.free(shorts.tile)

    digits = m.clear(m.data.take_last(2 * count * size))
    residues = m.data.take_last(len(shape.primes) * count * size)
    planes, recombiner = residues.split(len(shape.primes)), Recombiner(m, shape, count)
    for first in range(0, plan.task.batch, count):
        rows = range(first, plan.task.batch)[:count]
        window = Window(first * plan.sum_rows + top.start, len(top), len(rows), plan.sum_rows)
        m.scatter(digits, 2 * size, sums, window)
        for i, (plane, factor) in enumerate(zip(planes, factors.split(len(planes)), strict=True)):
            transforms.forward(m.join(plane, digits, shape.primes[i]), i)
            transforms.inverse(m.multiply(plane, [plane], [factor], shape.primes[i]), i)
        for row, product in zip(rows, recombiner.blocks(planes).split(count), strict=False):
            length = division.quotient_rows
            m.store(product.cut(shift, length), quotients.cut(row * length, length))
    recombiner.free()
    transforms.free()
    m.data.free(digits, residues)
    m.factors.free(factors)


def _subtract(
    m: Machine, division: Division, sums: Vector, complement: Vector, quotients: Vector
) -> None:
    """The complement's blocks are transformed once, and each quotient multiplies them."""
    batch, length = division.sums.task.batch, division.modulus_rows
    # The sum that is added takes no more room than a second product would.
    gap = coefficient_rows(m.profile, division.quotient_bits + 2)
    shape = Blocks.of(m.profile, 4 * ceil_power(max(2, gap)), division.quotient_bits, 2)
    size, primes = shape.size, shape.primes
    count = _at_once(shape, shape.count(length * m.profile.row_bits))
    transforms, shorts = Transforms(m, shape), Multipliers(m, shape, batch, division.quotient_rows)
    shorts.load(quotients, batch, division.quotient_rows)
    factors = [
        transforms.of_multipliers(m.factors.take_last(batch * size), shorts, i).split(batch)
        for i in range(len(primes))
    ]
    m.data.free(shorts.tile)

    spectra, planes = (
        m.data.take_last(len(primes) * count * size).split(len(primes)) for _ in range(2)
    )
    recombiner, step = Recombiner(m, shape, count), 2 * count * shape.step
    carried = m.vectors(Space.WORK, batch, 2 * shape.gap)
    for start in range(0, length, step):
        rows = min(step, length - start)
        digits = recombiner.load_blocks(complement.cut(start, rows))
        for i, spectrum in enumerate(spectra):
            transforms.forward(m.join(spectrum, digits, primes[i]), i)
        for row, whole in enumerate(sums.split(batch)):
            for i, (plane, spectrum) in enumerate(zip(planes, spectra, strict=True)):
                m.multiply(plane, [spectrum], [factors[i][row]], primes[i])
            for i, plane in enumerate(planes):
                transforms.inverse(plane, i)
            part = whole.cut(start, rows)
            total = recombiner.add_up(
                recombiner.blocks(planes), carried[row] if start else None, part
            )
            m.store(total.cut(0, rows), part)
            if start + step < length:
                m.store(total.cut(step, total.rows - step), carried[row])
            m.factors.free(total)


def _at_once(shape: Blocks, blocks: int) -> int:
    """An even share of the blocks that fits the scratchpad."""
    if (most := shape.most_at_once()) < 1:
        raise UnsupportedError("the overlay's scratchpad is too small for these quotients")
    return ceil_div(blocks, ceil_div(blocks, most))
