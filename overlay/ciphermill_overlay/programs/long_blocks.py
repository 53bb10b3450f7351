"""Products of a long integer and short ones, a block of the long one at a time.

A coefficient is two digits, which takes fewer primes for each bit than one would. So a row of
coefficients is two rows of digits. A block is `step` rows of coefficients, then zeros that leave
room for its product.

Tiles are packed from the end of their half. Those that are whole blocks are taken first, and so
are aligned.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.programs import integers, tables
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.programs.places import Tile, Vector, Window, ceil_div, ceil_power, log2


@dataclass(frozen=True)
class Blocks:
    """Their shape, in rows of coefficients."""

    profile: Profile
    primes: tuple[int, ...]
    size: int
    step: int
    # A multiplier lies in the first so many rows of its block: a power of two, and at least two.
    short: int

    @classmethod
    def of(cls, profile: Profile, size: int, short_bits: int, weight: int) -> "Blocks":
        """For a sum of up to `weight` products by multipliers of `short_bits`."""
        bits = 2 * profile.digit_bits
        count = ceil_div(short_bits, bits)
        bound = weight * count << bits + min(short_bits, bits)
        primes = tables.basis(profile, size * profile.lanes, bound)
        gap = coefficient_rows(profile, short_bits + weight.bit_length())
        short = max(2, ceil_power(ceil_div(count, profile.lanes)))
        return cls(profile, primes, size, size - gap, short)

    @property
    def gap(self) -> int:
        return self.size - self.step

    @property
    def stages(self) -> range:
        return range(log2(self.size * self.profile.lanes))

    def count(self, bits: int) -> int:
        return ceil_div(coefficient_rows(self.profile, bits), self.step)

    def most_at_once(self) -> int:
        """How many fit the data half: two sets of residues, `Recombiner`'s tiles, and twiddles."""
        primes = len(self.primes)
        return (self.profile.rows // 2 // self.size - primes - 1) // (2 * primes + 12)


def coefficient_rows(profile: Profile, bits: int) -> int:
    return ceil_div(bits, 2 * profile.row_bits)


class Transforms:
    """Holds every prime's twiddles in both halves, so that a transform can run in either."""

    def __init__(self, m: Machine, shape: Blocks) -> None:
        self._m, self._shape = m, shape
        count, size = len(shape.primes), shape.size
        self._tiles = [half.take_last(count * size) for half in (m.factors, m.data)]
        twiddles = tables.end_to_end(m.profile, shape.primes, size * m.profile.lanes)
        self._tables = [m.table(tile, twiddles).split(count) for tile in self._tiles]

    def free(self) -> None:
        self._m.factors.free(self._tiles[0])
        self._m.data.free(self._tiles[1])

    def forward(self, tile: Tile, i: int) -> Tile:
        return self._run(tile, tile, i, self._shape.stages)

    def inverse(self, tile: Tile, i: int) -> Tile:
        return self._run(tile, tile, i, self._shape.stages[::-1])

    def of_multipliers(self, spectra: Tile, multipliers: "Multipliers", i: int) -> Tile:
        """Fill a tile in the factors' half. The stages that would only copy are skipped."""
        shape, joined = self._shape, multipliers.joined
        self._m.join(joined, multipliers.digits, shape.primes[i])
        stages = shape.stages[log2(shape.size // shape.short) :]
        for offset, first, count in multipliers.runs(spectra.rows // shape.size):
            some = spectra.cut(first * shape.size, count * shape.size)
            self._run(some, joined.cut(offset, some.rows), i, stages[:1], spread=True)
        return self._run(spectra, spectra, i, stages[1:])

    def _run(self, dst: Tile, src: Tile, i: int, stages: range, spread: bool = False) -> Tile:
        table = self._tables[src.row // self._m.half][i]
        return self._m.stages(
            dst, src, self._shape.size, self._shape.primes[i], table, stages, spread
        )


class Multipliers:
    """Room for short multipliers, each `rows` rows of digits, on their way to a transform.

    A transform reads only the first rows of each block, so other multipliers fill the rest.
    """

    def __init__(self, m: Machine, shape: Blocks, most: int, rows: int) -> None:
        self._m, self._shape, self._rows = m, shape, rows
        self._blocks = ceil_div(most * shape.short, shape.size)
        length = self._blocks * shape.size
        self.tile = m.data.take_last(self.room(shape, most))
        self.digits = m.clear(self.tile.cut(0, 2 * length))
        self.joined = self.tile.cut(2 * length, length)

    @staticmethod
    def room(shape: Blocks, most: int) -> int:
        return (3 * ceil_div(most * shape.short, shape.size) + 1) * shape.size

    def runs(self, count: int) -> list[tuple[int, int, int]]:
        """Each run of multipliers: the row in every block that it has, its first, and how many."""
        firsts = range(0, count, self._blocks)
        return [
            (number * self._shape.short, first, min(self._blocks, count - first))
            for number, first in enumerate(firsts)
        ]

    def load(self, source: Vector, count: int, stride: int) -> None:
        for offset, first, length in self.runs(count):
            window = Window(first * stride, self._rows, length, stride)
            place = self.digits.cut(2 * offset, self._rows)
            self._m.scatter(place, 2 * self._shape.size, source, window)


class Recombiner:
    """From the residues of `count` blocks, as inverse transforms leave them, to long integers."""

    def __init__(self, m: Machine, shape: Blocks, count: int) -> None:
        self._m, self._shape, self._count = m, shape, count
        self._work = m.data.take_last(6 * count * shape.size)
        self._length = 2 * (count * shape.step + shape.gap)
        # The even blocks, the odd blocks, and an addend. No two blocks in one of them overlap.
        self._layers = m.data.take_last(3 * self._length)
        m.clear(self._layers.cut(0, 2 * self._length))

    def free(self) -> None:
        self._m.data.free(self._work, self._layers)

    def load_blocks(self, source: Vector) -> Tile:
        """Cut an integer into blocks of digits, in rows that the next `blocks` overwrites."""
        m, step, size = self._m, 2 * self._shape.step, 2 * self._shape.size
        tile = m.clear(self._work.cut(0, self._count * size))
        whole, rest = divmod(source.rows, step)
        if whole:
            m.scatter(tile, size, source, Window(0, step, whole, step))
        if rest:
            m.load(tile.cut(whole * size, rest), source, Window(whole * step, rest))
        return tile

    def blocks(self, planes: Sequence[Tile], factor: int = 1) -> Tile:
        """Each block's digits times `factor`, in its own rows. The planes are overwritten."""
        m, primes = self._m, self._shape.primes
        integers.to_mixed_radix(m, primes, self._shape.size * m.profile.lanes, planes, factor)
        digit, total, spare = self._work.split(3)
        integers.start_horner(m, m.widen(total, planes[-1]), primes[-1])
        for plane, prime in zip(planes[-2::-1], primes[-2::-1], strict=True):
            integers.horner_step(m, total, (m.widen(digit, plane), total, spare), prime)
        return total

    def add_up(self, blocks: Tile, carried: Vector | None, addend: Vector | None = None) -> Tile:
        """The sum of the blocks in their places, in a new tile of the factors' half.

        Its last 2·gap rows reach past the last block, and are `carried` into the blocks after it.
        """
        m, shape, layers = self._m, self._shape, self._layers.split(3)
        if carried:
            m.load(layers[1].cut(0, 2 * shape.gap), carried)
        if addend:
            m.load(layers[2], addend)
        for number, block in enumerate(blocks.split(self._count)):
            m.carry(layers[number % 2].cut(2 * number * shape.step, block.rows), [block], [1])
        sources = layers if addend else layers[:2]
        return m.carry(m.factors.take(self._length, 1), sources, [1] * len(sources))
