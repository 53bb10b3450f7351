"""FV's product and its relinearisation as one program, where many polynomials fit the scratchpad.

It has tensor.py's arithmetic, but keeps the residues modulo P on the chip. The first two parts of
the product are never formed by themselves. Their spectra modulo Q start the key switch's sums, and
so share its inverse transforms. Their conversions from P run while the lanes would wait for the
key. Those two parts are rounded down, by at most one for each prime of P and one for the special
prime. That is far below the noise of any product.
"""

from collections.abc import Sequence

from ciphermill_core.ring.params import RingParams
from ciphermill_overlay.isa import Space
from ciphermill_overlay.programs import conversion, tables
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.programs.places import Tile, Vector, Window, floor_power, log2
from ciphermill_overlay.programs.switching import KeyLayout
from ciphermill_overlay.programs.tensor import Polynomial, Tensor

# Beside the polynomials that stay, each half needs room for this many more.
_SPARE_DATA, _SPARE_FACTORS = 4, 5


class FusedProduct:
    def __init__(self, m: Machine, params: RingParams, tensor: Tensor) -> None:
        self._m, self._params, self._tensor = m, params, tensor
        self._q, self._p = tensor.q, tensor.p
        self._rows = params.n // m.profile.lanes
        self._stages = range(log2(params.n))
        self._special = params.key_primes[-1]

    @property
    def fits(self) -> bool:
        m = self._m
        return (
            self._params.negacyclic
            and (2 * len(self._p) + _SPARE_DATA) * self._rows <= m.data.rows
            and (len(self._q) + _SPARE_FACTORS) * self._rows <= m.factors.rows
        )

    def run(
        self, a: Sequence[Polynomial], b: Sequence[Polynomial], results: Sequence[Polynomial]
    ) -> None:
        m, rows, count = self._m, self._rows, len(self._p)
        a_p = [m.vectors(Space.WORK, count, rows) for _ in range(2)]
        x_q = [m.vectors(Space.WORK, len(self._q), rows) for _ in range(2)]
        last_p = m.vectors(Space.WORK, count, rows)
        self._tensor.extend(a, a_p)

        # For each part of b′, its residues modulo P and then their rounded fraction. The first two
        # parts of the product take the place of those residues.
        tiles = [m.data.take_last(rows) for _ in range(2 * (count + 1))]
        planes = [tiles[0::2], tiles[1::2]]
        for source, target in zip(b, planes, strict=True):
            self._rescale(source, target)
        digits = [self._multiply_modulo_q(i, a, planes, x_q) for i in range(len(self._q))]
        m.data.free(*(part[-1] for part in planes))
        for j in range(count):
            self._multiply_modulo_p(j, a_p, [part[j] for part in planes], last_p[j])
        self._divide_last(last_p, digits)
        self._switch(digits, x_q, [part[:-1] for part in planes], results)

    def _rescale(self, source: Polynomial, planes: Sequence[Tile]) -> None:
        m = self._m
        for window in self._windows(2, len(self._q) + 1):
            y = conversion.load_planes(m, source, window)
            self._tensor.rescale_planes(y, [tile.cut(*window[:2]) for tile in planes[:-1]])
            m.data.free(y)
        m.round_fractions(planes[-1], planes[:-1], self._p.primes)

    def _multiply_modulo_q(
        self,
        i: int,
        a: Sequence[Polynomial],
        planes: Sequence[Sequence[Tile]],
        x_q: Sequence[Polynomial],
    ) -> Tile:
        """Store the spectra of the first two parts, and return the third's coefficients."""
        m, prime, rows = self._m, self._q.primes[i], self._rows
        table = self._table(prime)
        # The key switch's last step divides all that is in its sums by this.
        gain = self._special * pow(self._scale(prime), -1, prime)
        weights = [weight * gain for weight in self._tensor.to_q[i]]
        work, a0 = m.data.take_for_result(rows), m.data.take(rows)
        m.load(a0, a[0][i])
        ys = [self._to_factor(m.combine(work, x, weights, prime), prime, table) for x in planes]
        xs = [self._forward(tile, prime, table) for tile in (a0, m.load(work, a[1][i]))]
        for part, pairs in zip(x_q, ((xs[:1], ys[:1]), (xs, ys[::-1])), strict=True):
            spectrum = m.multiply(m.factors.take_for_result(rows), *pairs, prime)
            m.store(spectrum, part[i])
            m.factors.free(spectrum)
        m.data.free(a0)
        self._inverse(m.multiply(work, xs[1:], ys[1:], prime), prime, table)
        m.factors.free(*ys, table)
        last = m.combine(m.factors.take_for_result(rows), [work], [pow(gain, -1, prime)], prime)
        m.data.free(work)
        return last

    def _multiply_modulo_p(
        self, j: int, a_p: Sequence[Polynomial], tiles: Sequence[Tile], last: Vector
    ) -> None:
        """Replace the residues of b′ by those of the first two parts, and store the third's."""
        m, prime = self._m, self._p.primes[j]
        table = self._table(prime)
        xs = [m.load(m.data.take(self._rows), part[j]) for part in a_p]
        ys = [self._to_factor(tile, prime, table) for tile in tiles]
        for tile in xs:
            self._forward(tile, prime, table)
        m.multiply(tiles[0], xs[:1], ys[:1], prime)
        m.multiply(tiles[1], xs, ys[::-1], prime)
        m.data.free(xs[0])
        m.store(self._inverse(m.multiply(xs[1], xs[1:], ys[1:], prime), prime, table), last)
        m.data.free(xs[1])
        m.factors.free(*ys)
        for tile in tiles:
            self._inverse(tile, prime, table)
        m.factors.free(table)

    def _divide_last(self, last_p: Polynomial, digits: Sequence[Tile]) -> None:
        m, bases = self._m, (self._p, self._q)
        for window in self._windows(_SPARE_DATA, len(self._p) + 1):
            y = conversion.load_planes(m, last_p, window)
            targets = [tile.cut(*window[:2]) for tile in digits]
            conversion.convert(m, targets, y, bases, self._tensor.over_p, accumulate=True)
            m.data.free(y)

    def _switch(
        self,
        digits: Sequence[Tile],
        x_q: Sequence[Polynomial],
        x_p: Sequence[Sequence[Tile]],
        results: Sequence[Polynomial],
    ) -> None:
        m, special, rows = self._m, self._special, self._rows
        # A digit's first stage reads from the factors' half, and so needs its twiddle in the other.
        primes = (*self._q.primes, special)
        starts = m.data.take(len(primes), 1)
        twiddles = tables.end_to_end(m.profile, primes, self._params.n).reshape(len(primes), -1)
        m.table(starts, twiddles[:, : m.profile.lanes])
        *firsts, special_first = starts.split(len(primes))
        work, *sums = (m.data.take(rows) for _ in range(3))

        self._key_sums(self._params.top_level, special, special_first, digits, (), work, sums)
        remainders = [
            m.combine(m.factors.take_for_result(rows), [tile], [self._scale(special)], special)
            for tile in sums
        ]
        for i, (prime, first) in enumerate(zip(self._q.primes, firsts, strict=True)):
            self._key_sums(i, prime, first, digits, [part[i] for part in x_q], work, sums)
            weights = [-special * weight for weight in self._tensor.over_p[i][:-1]]
            inverse = pow(special, -1, prime)
            for tile, planes, remainder, result in zip(sums, x_p, remainders, results, strict=True):
                m.combine(work, planes, weights, prime, remainder)
                out = m.factors.take_for_result(rows)
                m.combine(out, [tile, work], [self._scale(prime) * inverse, -inverse], prime)
                m.store(out, result[i])
                m.factors.free(out)

    def _key_sums(
        self,
        index: int,
        prime: int,
        first: Tile,
        digits: Sequence[Tile],
        starts: Sequence[Vector],
        work: Tile,
        sums: Sequence[Tile],
    ) -> None:
        """sums = the inverse transforms of `starts` + Σ digit·key, for key prime number `index`."""
        m, rows = self._m, self._rows
        table, layout = self._table(prime), KeyLayout(m.profile, self._params)
        for number, digit in enumerate(digits):
            m.stages(work, digit, rows, prime, first, self._stages[:1])
            m.stages(work, work, rows, prime, table, self._stages[1:])
            for part, (total, key) in enumerate(zip(sums, layout.pair(index, number), strict=True)):
                loaded = [m.load(m.factors.take(rows), key)]
                addend = total if number else None
                if starts and not number:
                    loaded.append(addend := m.load(m.factors.take(rows), starts[part]))
                m.multiply(total, [work], loaded[:1], prime, addend)
                m.factors.free(*loaded)
        for total in sums:
            self._inverse(total, prime, table)
        m.factors.free(table)

    def _windows(self, polynomials: int, planes: int) -> list[Window]:
        """Pieces so short that two sets of `planes` fit the room of so many polynomials."""
        step = max(1, floor_power(polynomials * self._rows // (2 * planes)))
        return [Window(start, step) for start in range(0, self._rows, step)]

    def _scale(self, prime: int) -> int:
        """What makes up for a product by transforms."""
        return self._m.profile.radix * pow(self._params.n, -1, prime)

    def _table(self, prime: int) -> Tile:
        m = self._m
        return m.table(
            m.factors.take(self._rows), tables.twiddles(m.profile, prime, self._params.n)
        )

    def _forward(self, tile: Tile, prime: int, table: Tile) -> Tile:
        return self._m.stages(tile, tile, self._rows, prime, table, self._stages)

    def _inverse(self, tile: Tile, prime: int, table: Tile) -> Tile:
        return self._m.stages(tile, tile, self._rows, prime, table, self._stages[::-1])

    def _to_factor(self, tile: Tile, prime: int, table: Tile) -> Tile:
        """Transform it, and let the last stage carry it over to the other half."""
        m, rows = self._m, self._rows
        m.stages(tile, tile, rows, prime, table, self._stages[:-1])
        return m.stages(
            m.factors.take_for_result(rows), tile, rows, prime, table, self._stages[-1:]
        )
