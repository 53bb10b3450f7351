"""Sums of products of polynomials modulo x^size + 1 and one prime.

Transforms that fit the scratchpad run there whole. Longer ones take three passes over memory:
the first stages across blocks, then each block's remaining stages, products and inverse stages,
then the first stages undone.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from ciphermill_core.buffers import Words
from ciphermill_core.errors import UnsupportedError
from ciphermill_overlay.isa import Space
from ciphermill_overlay.programs import tables
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.programs.places import Tile, Vector, Window, ceil_power, log2

# The data half holds at least this many of a transform's tiles.
_LEAST_TILES = 4


class Mixture(NamedTuple):
    """Coefficients that are the first vector, plus each other one times its weight."""

    vectors: Sequence[Vector]
    weights: Sequence[int]


class Spectrum(NamedTuple):
    """A factor that is already transformed and reduced: in main memory, or a constant."""

    words: Vector | Words


# Any words may stand for coefficients. A tile is a polynomial that is already on the chip.
Coefficients: TypeAlias = Vector | Mixture | Tile
# Two polynomials in s, whose coefficients are polynomials in x.
Term: TypeAlias = tuple[Sequence[Coefficients | Spectrum], Sequence[Coefficients | Spectrum]]
# Takes a window of one result. The tile is in the data half, and may be overwritten. Each half has
# room for two more of its size, but the data half for only one if there are three results.
Finish: TypeAlias = Callable[[int, Tile, Window], None]


def storing(m: Machine, results: Sequence[Vector]) -> Finish:
    return lambda index, tile, window: m.store(tile, results[index], window)


@contextmanager
def resident(
    m: Machine, operands: Sequence[Coefficients], rows: int
) -> Iterator[list[Coefficients]]:
    """Keep whole vectors on the chip for many products, if that leaves room to work."""
    if (len(operands) + 8) * rows > m.half:
        yield list(operands)
        return
    tiles = [
        m.load(m.data.take(rows), operand) if isinstance(operand, Vector) else None
        for operand in operands
    ]
    yield [tile or operand for tile, operand in zip(tiles, operands, strict=True)]
    m.data.free(*filter(None, tiles))


def _data_tiles(terms: Sequence[Term]) -> int:
    """How many the sums need at once."""
    left, right = terms[0]
    results = len(left) + len(right) - 1
    mixes = any(isinstance(x, Mixture) for term in terms for xs in term for x in xs)
    return mixes + (results + len(left) if len(terms) > 1 else max(results, len(left)))


class Ring:
    """Z_prime[x]/(x^size + 1), whose polynomials fill `rows` rows."""

    def __init__(self, machine: Machine, prime: int, rows: int) -> None:
        self._m, self._prime, self._rows = machine, prime, rows
        size = rows * machine.profile.lanes
        self._twiddles = tables.twiddles(machine.profile, prime, size)
        # Results come out divided by this.
        self.scale = machine.profile.radix * pow(size, -1, prime) % prime

    def sum_products(self, terms: Sequence[Term], finish: Finish) -> None:
        """Result k is Σ left[i]·right[k − i] over all the terms, divided by `scale`."""
        m, blocks = self._m, self._blocks(_data_tiles(terms))
        with m.scope(), m.streaming(blocks > 1):
            begun = self._begin(terms, blocks)
            self._undo(lambda window, table: self._sums(begun, window, table), blocks, finish)

    def sum_spectra(self, terms: Sequence[Term], finish: Finish) -> None:
        """The same sums as spectra, divided by R."""
        m, blocks = self._m, self._blocks(_data_tiles(terms))
        transforms = not all(isinstance(x, Spectrum) for term in terms for xs in term for x in xs)
        with m.scope():
            begun = self._begin(terms, blocks)
            for block, window in enumerate(self._block_windows(blocks)):
                table = self._table(blocks, block) if transforms else None
                for index, tile in enumerate(self._sums(begun, window, table)):
                    finish(index, tile, window)
                    m.data.free(tile)
                m.factors.free(*filter(None, [table]))

    def forward(self, sources: Sequence[Coefficients], finish: Finish) -> None:
        """Result k is the spectrum of source k. Its words are reduced if the source's are."""
        m, blocks = self._m, self._blocks(_LEAST_TILES)
        with m.scope():
            begun = sources if blocks == 1 else [self._across(x, blocks) for x in sources]
            for block, window in enumerate(self._block_windows(blocks)):
                table = self._table(blocks, block)
                for index, source in enumerate(begun):
                    tile = self._forward(source, window, table)
                    finish(index, tile, window)
                    m.data.free(tile)
                m.factors.free(table)

    def transform(self, sources: Sequence[Vector], spectra: Sequence[Vector]) -> None:
        self.forward(sources, storing(self._m, spectra))

    def inverse(self, spectra: Sequence[Vector], finish: Finish) -> None:
        """Result k is `size` times the coefficients of spectrum k, whose words are reduced."""

        def load(window: Window, _: Tile | None) -> Iterator[Tile]:
            return (self._gather(spectrum, window) for spectrum in spectra)

        with self._m.scope():
            self._undo(load, self._blocks(_LEAST_TILES), finish, transforms=False)

    def _undo(
        self,
        spectra: Callable[[Window, Tile | None], Iterable[Tile]],
        blocks: int,
        finish: Finish,
        transforms: bool = True,
    ) -> None:
        """Transform back what `spectra` gives. If it `transforms`, it gets a block's twiddles."""
        m, results = self._m, list[Vector]()
        if blocks == 1:
            whole, table = Window(0, self._rows), self._table(1, 0)
            for index, tile in enumerate(spectra(whole, table)):
                finish(index, self._inverse(tile, table), whole)
                m.data.free(tile)
            m.factors.free(table)
            return
        for block, window in enumerate(self._block_windows(blocks)):
            forward = self._table(blocks, block) if transforms else None
            tiles = spectra(window, forward)
            # The inverse reads its twiddles mirrored, and so the blocks too.
            mirrored = self._table(blocks, blocks - 1 - block)
            for index, tile in enumerate(tiles):
                if not block:
                    results += m.vectors(Space.WORK, 1, self._rows)
                m.store(self._inverse(tile, mirrored), results[index], window)
                m.data.free(tile)
            m.factors.free(mirrored, *filter(None, [forward]))
        for index, result in enumerate(results):
            for window in self._column_windows(blocks):
                tile = self._gather(result, window)
                finish(index, self._columns(tile, window, inverse=True), window)
                m.data.free(tile)

    def _begin(self, terms: Sequence[Term], blocks: int) -> Sequence[Term]:
        def begin(xs: Sequence[Coefficients | Spectrum]) -> list[Vector | Spectrum]:
            return [x if isinstance(x, Spectrum) else self._across(x, blocks) for x in xs]

        return terms if blocks == 1 else [(begin(left), begin(right)) for left, right in terms]

    def _blocks(self, tiles: int) -> int:
        """Into how many blocks to cut, when the work needs this many tiles at once."""
        tiles = ceil_power(max(_LEAST_TILES, tiles))
        if self._rows * tiles <= self._m.half:
            return 1
        rows = self._m.half // (2 * tiles)
        if self._rows > rows * rows:
            raise UnsupportedError("the overlay's scratchpad is too small for this transform")
        return self._rows // rows

    def _block_windows(self, blocks: int) -> list[Window]:
        rows = self._rows // blocks
        return [Window(start, rows) for start in range(0, self._rows, rows)]

    def _column_windows(self, blocks: int, rows: int = 0) -> list[Window]:
        """Each takes so many rows, by default a block's, from all the blocks together."""
        stride = self._rows // blocks
        width = (rows or stride) // blocks
        return [Window(start, width, blocks, stride) for start in range(0, stride, width)]

    def _table(self, blocks: int, block: int) -> Tile:
        tile = self._m.factors.take(self._rows // blocks)
        return self._m.table(tile, tables.block_twiddles(self._twiddles, blocks, block))

    def _across(self, source: Coefficients, blocks: int) -> Vector:
        """Run the stages that cross blocks."""
        [begun] = self._m.vectors(Space.WORK, 1, self._rows)
        for window in self._column_windows(blocks, self._m.half // _LEAST_TILES):
            tile = self._gather(source, window)
            self._m.store(self._columns(tile, window, inverse=False), begun, window)
            self._m.data.free(tile)
        return begun

    def _columns(self, tile: Tile, window: Window, inverse: bool) -> Tile:
        stages = range(log2(window.segments))
        twiddles = self._twiddles[: window.segments].tolist()
        order = stages[::-1] if inverse else stages
        return self._m.stages(tile, tile, tile.rows, self._prime, twiddles, order)

    def _sums(self, terms: Sequence[Term], window: Window, table: Tile | None) -> list[Tile]:
        m, sums = self._m, dict[int, Tile]()
        for left, right in terms:
            # What must cross to the other half goes first, and frees its tile for a load.
            crossing = not all(isinstance(y, Spectrum) for y in right)
            ys = [self._factor(y, window, table) for y in right] if crossing else []
            xs = [self._source(x, window, table) for x in left]
            ys = ys or [self._factor(y, window, table) for y in right]
            last = len(xs) + len(ys) - 2
            # The first and the last result come last, since they may replace their one source.
            replaces = {last: xs[-1]} if len(xs) == 1 else {0: xs[0], last: xs[-1]}
            for k in sorted(range(last + 1), key=replaces.__contains__):
                pairs = [(x, ys[k - i]) for i, x in enumerate(xs) if 0 <= k - i < len(ys)]
                if not (addend := sums.get(k)):
                    sums[k] = replaces.get(k) or m.data.take_for_result(window.rows)
                sources, factors = zip(*pairs, strict=True)
                m.multiply(sums[k], sources, factors, self._prime, addend)
            m.data.free(*set(xs).difference(sums.values()))
            m.factors.free(*ys)
        return [sums[k] for k in range(len(sums))]

    def _gather(self, source: Coefficients, window: Window) -> Tile:
        m, rows = self._m, window.rows * window.segments
        tile = m.data.take(rows)
        if isinstance(source, Vector):
            return m.load(tile, source, window)
        assert isinstance(source, Mixture)
        m.load(tile, source.vectors[0], window)
        # What the source lacks is zeros, and needs no arithmetic.
        stride = window.stride or window.rows
        used = tile.cut(0, min(rows, -(-source.vectors[0].rows // stride) * window.rows))
        for vector, weight in zip(source.vectors[1:], source.weights, strict=True):
            part = m.data.take(used.rows)
            m.load(part, vector, window._replace(segments=used.rows // window.rows))
            m.combine(used, [part], [weight], self._prime, used)
            m.data.free(part)
        return tile

    def _stages(self, table: Tile) -> range:
        return range(log2(table.rows * self._m.profile.lanes))

    def _forward(self, source: Coefficients, window: Window, table: Tile, leave: int = 0) -> Tile:
        if isinstance(source, Tile):
            src, dst = source, self._m.data.take_for_result(window.rows)
        else:
            src = dst = self._gather(source, window)
        stages = range(len(self._stages(table)) - leave)
        return self._m.stages(dst, src, dst.rows, self._prime, table, stages)

    def _source(self, source: Coefficients | Spectrum, window: Window, table: Tile | None) -> Tile:
        if isinstance(source, Spectrum):
            return self._load_spectrum(self._m.data.take(window.rows), source, window)
        assert table
        return self._forward(source, window, table)

    def _factor(self, source: Coefficients | Spectrum, window: Window, table: Tile | None) -> Tile:
        m = self._m
        if isinstance(source, Spectrum):
            return self._load_spectrum(m.factors.take(window.rows), source, window)
        assert table
        tile = m.factors.take_for_result(window.rows)
        # The last stage carries it over to the other half.
        begun = self._forward(source, window, table, leave=1)
        m.stages(tile, begun, tile.rows, self._prime, table, self._stages(table)[-1:])
        m.data.free(begun)
        return tile

    def _load_spectrum(self, tile: Tile, source: Spectrum, window: Window) -> Tile:
        if isinstance(source.words, Vector):
            return self._m.load(tile, source.words, window)
        words = source.words.reshape(self._rows, -1)
        return self._m.table(tile, words[window.start :][: window.rows])

    def _inverse(self, tile: Tile, table: Tile) -> Tile:
        return self._m.stages(tile, tile, tile.rows, self._prime, table, self._stages(table)[::-1])
