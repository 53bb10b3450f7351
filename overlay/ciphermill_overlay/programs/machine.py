"""The instructions, as operations on tiles and vectors.

The lanes take their operands from one half of the scratchpad and their factors from the other.
Programs keep to `data` for the first and `factors` for the second; results may go to either.
"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial

import numpy as np

from ciphermill_core.errors import UnsupportedError
from ciphermill_overlay import isa
from ciphermill_overlay.assembler import Assembler, Rows
from ciphermill_overlay.isa import Opcode, Space
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.programs.places import Tile, Vector, Window, ceil_div, log2
from ciphermill_overlay.programs.scratchpad import Half
from ciphermill_overlay.routine import DeviceWords, Routine

# The last sixteenth of the factors' half is a ring of this many pages of scalars.
_PAGES = 4
# A shorter load is not worth sharing between the two ports.
_SHARED_LOAD_ROWS = 64
_LOADS = Opcode.LOAD0, Opcode.LOAD1
_WRITTEN_SPACES = Space.WORK, Space.OUTPUT


class Machine:
    """Writes one routine."""

    def __init__(self, profile: Profile) -> None:
        self.profile, self._radix = profile, profile.radix
        self.half = half = profile.rows // 2
        self.data, self.factors = Half(0, half), Half(half, half - half // 16)
        self._pages = itertools.cycle(Tile(2 * half - half // 16, half // 16).split(_PAGES))
        self._page, self._page_bytes, self._page_room = Tile(0, 0), bytearray(), 0
        self._scalar_addresses: dict[tuple[int, ...], int] = {}
        self._assembler = Assembler(profile)
        self._used = dict.fromkeys(Space, 0)
        self._work_rows = 0
        # The rows that each port has loaded.
        self._loaded, self._shares_loads = [0, 0], True
        self._row_bytes = profile.row_bytes
        # A conversion has the same weights, and the same scalars, in each of its windows.
        self._montgomery = cache(partial(_montgomery, profile.radix))
        self._as_bytes = cache(lambda words: np.array(words, profile.word).tobytes())

    def finish(self) -> Routine:
        row = self.profile.row_bytes
        return Routine(
            self._assembler.finish(), self._work_rows * row, self._used[Space.OUTPUT] * row
        )

    def vectors(self, space: Space, count: int, rows: int) -> list[Vector]:
        """The next vectors of a space, end to end."""
        whole = Vector(space, self._used[space], count * rows)
        self._used[space] += whole.rows
        self._work_rows = max(self._work_rows, self._used[Space.WORK])
        return whole.split(count)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Vectors of WORK that are made inside are reused afterwards."""
        used = self._used[Space.WORK]
        yield
        self._used[Space.WORK] = used

    @contextmanager
    def streaming(self, streams: bool) -> Iterator[None]:
        """Where loads run far ahead of the lanes, the ports take them in turn and share none."""
        before, self._shares_loads = self._shares_loads, not streams
        yield
        self._shares_loads = before

    def load(self, tile: Tile, vector: Vector, window: Window | None = None) -> Tile:
        start, rows, segments, stride = window or Window(0, tile.rows)
        if start + (segments - 1) * stride + rows <= vector.rows and rows * segments == tile.rows:
            self.scatter(tile, rows, vector, Window(start, rows, segments, stride))
            return tile
        present = [min(rows, max(0, vector.rows - start - i * stride)) for i in range(segments)]
        whole = present.count(rows)
        if whole:
            self.scatter(tile.cut(0, rows), rows, vector, Window(start, rows, whole, stride))
        if rest := sum(present) - whole * rows:
            self.scatter(
                tile.cut(whole * rows, rest), 0, vector, Window(start + whole * stride, rest)
            )
        if sum(present) < tile.rows:
            self.clear(tile.cut(sum(present), tile.rows - sum(present)))
        return tile

    def scatter(self, first: Tile, row_stride: int, vector: Vector, window: Window) -> None:
        """Load a window's segments to `first` and every `row_stride` rows after it."""
        if vector.space == Space.KEY:
            self._assembler.use_key(vector.key_part)
        start, rows, segments, stride = window
        place = Rows(None, first.row, rows, segments, row_stride)
        source = Rows(vector.space, vector.row + start, rows, segments, stride)
        if rows * segments < _SHARED_LOAD_ROWS or not self._shares_loads:
            self._load_on_a_port(place, source)
        else:
            places, sources = _halves(place), _halves(source)
            self._load_on_a_port(places[0], sources[0])
            self._load_on_a_port(places[1], sources[1])

    def store(self, tile: Tile, vector: Vector, window: Window | None = None) -> None:
        start, rows, segments, stride = window or Window(0, tile.rows)
        target = Rows(vector.space, vector.row + start, rows, segments, stride)
        (self.data if tile.row < self.half else self.factors).note_store(tile)
        place = Rows(None, tile.row, rows, segments, rows)
        self._transfer(Opcode.STORE, [place], [target], place, target)

    def table(self, tile: Tile, words: DeviceWords, repeat: bool = False) -> Tile:
        """Load whole rows of constants. With `repeat`, they are one row that fills the tile."""
        return self._load_constant(tile, words.astype(self.profile.word).tobytes(), repeat)

    def scalars(self, values: Sequence[int]) -> int:
        """The address of these words in the factors' half, good until three more pages fill."""
        key, lanes = tuple(values), self.profile.lanes
        if (address := self._scalar_addresses.get(key)) is None:
            if len(key) > self._page_room:
                self._turn_page()
            if len(key) > self._page_room:
                raise UnsupportedError("the overlay's scratchpad is too small for this work")
            used = self._page.rows * lanes - self._page_room
            words, start = self._as_bytes(key), used * self._row_bytes // lanes
            self._page_bytes[start : start + len(words)] = words
            self._page_room -= len(key)
            address = self._scalar_addresses[key] = self._page.row * lanes + used
        return address

    def expand(self, first: Tile, segments: int, row_stride: int, term: int) -> None:
        place = Rows(None, first.row, first.rows, segments, row_stride)
        cycles = first.rows * segments * self.profile.row_bits // 128 * self.profile.cipher_cycles
        walk = {
            "row": first.row,
            "rows": first.rows,
            "segments": segments,
            "row_stride": row_stride,
        }
        self._assembler.emit(Opcode.EXPAND, [], [place], cycles, **walk, term=term)

    def clear(self, tile: Tile) -> Tile:
        self._dot(tile, [Tile(0, tile.rows)], 0, self._scalar_rows([0]), reads_source=False)
        return tile

    def combine(
        self,
        dst: Tile,
        sources: Sequence[Tile],
        weights: Sequence[int],
        prime: int,
        addend: Tile | None = None,
    ) -> Tile:
        """dst = addend + Σ source·weight mod prime. Sources are any words, evenly spaced."""
        words = self._montgomery(prime, *weights)
        return self._dot(dst, sources, prime, self._scalar_rows(words), addend)

    def round_fractions(self, dst: Tile, sources: Sequence[Tile], primes: Sequence[int]) -> Tile:
        """dst = Σ source / prime, rounded. Before rounding it is off by at most Σ prime / 2R."""
        words = [(self._radix + prime // 2) // prime for prime in primes]
        return self._dot(dst, sources, 0, self._scalar_rows(words))

    def carry(self, dst: Tile, sources: Sequence[Tile], weights: Sequence[int]) -> Tile:
        """dst = Σ source·weight, on tiles as long integers. Each lane's sum fits two digits."""
        return self._dot(dst, sources, 0, self._scalar_rows(weights), carry=1)

    def join(self, dst: Tile, src: Tile, prime: int) -> Tile:
        """Each word of dst is the value of two digits of src, congruent modulo the prime."""
        address, reads = self._scalar_rows([(self._radix << self.profile.digit_bits) % prime])
        reads.append(Rows(None, src.row, 2 * dst.rows))
        fields = self._vector_fields(dst, src, prime, address)
        self._assembler.emit(Opcode.JOIN, reads, [Rows(None, *dst)], dst.rows, **fields)
        return dst

    def widen(self, dst: Tile, src: Tile) -> Tile:
        """dst is the words of src, with a zero after each."""
        rows = dst.rows // 2
        reads, writes = [Rows(None, src.row, rows)], [Rows(None, *dst)]
        self._assembler.emit(
            Opcode.WIDEN, reads, writes, rows, dst=dst.row, src=src.row, rows=dst.rows
        )
        return dst

    def multiply(
        self,
        dst: Tile,
        sources: Sequence[Tile],
        factors: Sequence[Tile],
        prime: int,
        addend: Tile | None = None,
    ) -> Tile:
        """dst = addend + Σ source·factor / R mod prime, word by word. Short factors repeat."""
        return self._dot(
            dst,
            sources,
            prime,
            (factors[0].row * self.profile.lanes, [Rows(None, *factor) for factor in factors]),
            addend,
            by_rows=1,
            factor_stride=_spacing(factors) % self.half,
            period=(factors[0].rows - 1).bit_length(),
        )

    def stages(
        self,
        dst: Tile,
        src: Tile,
        size: int,
        prime: int,
        twiddles: Tile | Sequence[int],
        stages: range,
        spread: bool = False,
    ) -> Tile:
        """Run butterfly stages on each `size` rows; a falling range undoes them.

        A table of twiddles serves whole transforms, and a list those that stay out of the rows.
        """
        if isinstance(twiddles, Tile):
            address, table = twiddles.row * self.profile.lanes, [Rows(None, *twiddles)]
        else:
            address, table = self._scalar_rows(twiddles)
        target = [Rows(None, *dst)]
        self._assembler.emit(
            Opcode.NTT,
            [Rows(None, *src), *table],
            target,
            dst.rows // 2 * len(stages),
            **self._vector_fields(dst, src, prime, address),
            size=log2(size),
            first_stage=stages[0],
            last_stage=stages[-1],
            inverse=stages.step < 0,
            in_rows=isinstance(twiddles, Tile),
            spread=spread,
        )
        return dst

    def permute(
        self, dst: Tile, signs: Tile, source: Tile, prime: int, start: int, step: int
    ) -> None:
        lanes = self.profile.lanes
        self._assembler.emit(
            Opcode.PERMUTE,
            [Rows(None, *signs), Rows(None, *source)],
            [Rows(None, *dst)],
            dst.rows * lanes,
            **self._vector_fields(dst, signs, prime, source.row * lanes),
            size=log2(source.rows * lanes),
            start=start,
            step=step,
        )

    def _dot(
        self,
        dst: Tile,
        sources: Sequence[Tile],
        prime: int,
        factors: tuple[int, list[Rows]],
        addend: Tile | None = None,
        reads_source: bool = True,
        **fields: int,
    ) -> Tile:
        address, reads = factors
        (row, rows), src, terms, stride = dst, sources[0].row, len(sources), _spacing(sources)
        if reads_source:
            reads.append(
                Rows(None, src if stride >= 0 else sources[-1].row, rows, terms, abs(stride))
            )
        if addend:
            reads.append(Rows(None, addend.row, rows))
            fields["add"], fields["addend"] = 1, addend.row
        self._assembler.emit(
            Opcode.DOT,
            reads,
            [Rows(None, row, rows)],
            rows * (terms + bool(addend)),
            **self._vector_fields(dst, sources[0], prime, address),
            terms=terms,
            # Rows wrap within their half.
            src_stride=stride % self.half,
            **fields,
        )
        return dst

    def _vector_fields(self, dst: Tile, src: Tile, prime: int, address: int) -> dict[str, int]:
        words = self.half * self.profile.lanes
        assert src.row // self.half != address // words
        return {
            "modulus_high": prime >> isa.STEP_BITS,
            "dst": dst.row,
            "src": src.row,
            "rows": dst.rows,
            "factors": address % words,
        }

    def _scalar_rows(self, values: Sequence[int]) -> tuple[int, list[Rows]]:
        address, lanes = self.scalars(values), self.profile.lanes
        row, skipped = divmod(address, lanes)
        return address, [Rows(None, row, ceil_div(skipped + len(values), lanes))]

    def _turn_page(self) -> None:
        self._page = page = next(self._pages)
        lanes = self.profile.lanes
        self._scalar_addresses = {
            key: address
            for key, address in self._scalar_addresses.items()
            if not page.row <= address // lanes < page.row + page.rows
        }
        self._page_bytes = bytearray(page.rows * self.profile.row_bytes)
        self._page_room = page.rows * lanes
        self._load_constant(page, self._page_bytes, repeat=False)

    def _load_constant(self, tile: Tile, data: bytes | bytearray, repeat: bool) -> Tile:
        vector = Vector(Space.CONSTANTS, self._assembler.constant(data), tile.rows)
        window = Window(0, 1, tile.rows, 0) if repeat else Window(0, tile.rows)
        self.scatter(tile, window.rows, vector, window)
        return tile

    def _load_on_a_port(self, place: Rows, memory: Rows) -> None:
        port = self._loaded[1] < self._loaded[0]
        self._loaded[port] += place.rows * place.segments
        reads = [memory] if memory.space in _WRITTEN_SPACES else []
        self._transfer(_LOADS[port], reads, [place], place, memory)

    def _transfer(
        self, opcode: Opcode, reads: list[Rows], writes: list[Rows], place: Rows, memory: Rows
    ) -> None:
        assert memory.space is not None
        _, row, rows, segments, row_stride = place
        self._assembler.emit(
            opcode,
            reads,
            writes,
            rows * segments * self._row_bytes * 8 // self.profile.port_bits,
            row=row,
            rows=rows,
            segments=segments,
            row_stride=row_stride,
            space=memory.space,
            offset=memory.first * self._row_bytes,
            stride=memory.stride * self._row_bytes,
        )


def _spacing(tiles: Sequence[Tile]) -> int:
    if len(tiles) == 1:
        return 0
    step = tiles[1].row - tiles[0].row
    if len(tiles) > 2:
        rows = next(zip(*tiles, strict=True))
        assert rows == tuple(range(rows[0], rows[-1] + step, step))
    return step


def _montgomery(radix: int, prime: int, *weights: int) -> tuple[int, ...]:
    return tuple(weight * radix % prime for weight in weights)


def _halves(place: Rows) -> tuple[Rows, Rows]:
    space, first, rows, segments, stride = place
    if rows > 1 and rows >= segments:
        cut = rows // 2
        rest = Rows(space, first + cut, rows - cut, segments, stride)
        return Rows(space, first, cut, segments, stride), rest
    cut = segments // 2
    rest = Rows(space, first + cut * stride, rows, segments - cut, stride)
    return Rows(space, first, rows, cut, stride), rest
