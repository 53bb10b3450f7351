"""FV's routines. INPUT and OUTPUT are arrays of shape (polynomials, level, n)."""

from collections.abc import Sequence
from functools import partial

from ciphermill_core.ring.params import RingParams
from ciphermill_overlay.isa import Space
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.programs import conversion, odd_ring, switching
from ciphermill_overlay.programs.fused import FusedProduct
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.programs.places import Tile, Vector, Window
from ciphermill_overlay.programs.products import Ring, Spectrum, Term
from ciphermill_overlay.programs.tensor import Polynomial, Tensor
from ciphermill_overlay.routine import Routine


class FvProgram:
    """Writes one routine, for ciphertexts at one level."""

    def __init__(self, profile: Profile, params: RingParams, level: int) -> None:
        self._m, self._params, self._primes = Machine(profile), params, params.primes[:level]
        self._rows = params.n // profile.lanes
        # Outside x^n + 1, a transform holds a whole product.
        self._wide = self._rows * (1 if params.negacyclic else 2)

    def multiply(self, adds: bool, relinearizes: bool, t: int) -> Routine:
        """INPUT is a, b and, if it `adds`, three parts. OUTPUT is a·b·t/q, plus those."""
        m, params = self._m, self._params
        a, b = self._polynomials(Space.INPUT, 2), self._polynomials(Space.INPUT, 2)
        addends = self._polynomials(Space.INPUT, 3 * adds)
        outputs = self._polynomials(Space.OUTPUT, 2 if relinearizes else 3)
        tensor = Tensor(m, self._primes, t, self._rows, self._wide)
        if relinearizes and not adds and (fused := FusedProduct(m, params, tensor)).fits:
            fused.run(a, b, outputs)
            return m.finish()
        slots = tensor.workspace(len(self._primes))
        parts = outputs if params.negacyclic and not relinearizes else tensor.parts(slots)
        tensor.run(a, b, slots, parts)
        for part, addend in zip(parts, addends, strict=False):
            self._add(part, addend)
        if relinearizes:
            last = [vector.cut(0, self._rows) for vector in parts[2]]
            self._reduce(parts[2:], [last])
            switching.switch(m, params, last, parts[:2], outputs)
        else:
            self._reduce(parts, outputs)
        return m.finish()

    def relinearize(self) -> Routine:
        *addends, last = self._polynomials(Space.INPUT, 3)
        switching.switch(self._m, self._params, last, addends, self._polynomials(Space.OUTPUT, 2))
        return self._m.finish()

    def apply_galois(self, element: int) -> Routine:
        sources, moved = self._polynomials(Space.INPUT, 2), self._polynomials(Space.WORK, 2)
        for part in (1, 0):
            for i, prime in enumerate(self._primes):
                switching.automorphism(self._m, prime, element, sources[part][i], moved[part][i])
        outputs = self._polynomials(Space.OUTPUT, 2)
        switching.switch(self._m, self._params, moved[1], moved[:1], outputs)
        return self._m.finish()

    def transform(self, count: int, indices: Sequence[int]) -> Routine:
        """INPUT is (len(indices), count, n), modulo those data primes. OUTPUT is its spectra."""
        m = self._m
        for index in indices:
            sources = m.vectors(Space.INPUT, count, self._rows)
            spectra = m.vectors(Space.OUTPUT, count, self._wide)
            Ring(m, self._primes[index], self._wide).transform(sources, spectra)
        return m.finish()

    def dot_plain(self, parts: int, terms: int, adds: bool) -> Routine:
        """INPUT is `terms` ciphertexts, a spectrum for each and, if it `adds`, a sum so far."""
        m, level = self._m, len(self._primes)
        ciphertexts = [self._polynomials(Space.INPUT, parts) for _ in range(terms)]
        plains = [m.vectors(Space.INPUT, level, self._wide) for _ in range(terms)]
        addends = self._polynomials(Space.INPUT, parts * adds)
        outputs = self._polynomials(Space.OUTPUT, parts)
        sums = outputs
        if not self._params.negacyclic:
            sums = [m.vectors(Space.WORK, level, self._wide) for _ in range(parts)]

        def add(ring: Ring, i: int, first: int, k: int, tile: Tile, window: Window) -> None:
            addend = m.load(m.data.take(tile.rows), addends[first + k][i], window) if adds else None
            m.combine(tile, [tile], [ring.scale], self._primes[i], addend)
            m.store(tile, sums[first + k][i], window)
            m.data.free(*filter(None, [addend]))

        for i, prime in enumerate(self._primes):
            ring = Ring(m, prime, self._wide)
            for first in range(0, parts, 2):
                products: list[Term] = [
                    ([part[i] for part in ciphertext[first : first + 2]], [Spectrum(plain[i])])
                    for ciphertext, plain in zip(ciphertexts, plains, strict=True)
                ]
                ring.sum_products(products, partial(add, ring, i, first))
        self._reduce(sums, outputs)
        return m.finish()

    def _polynomials(self, space: Space, count: int) -> list[Polynomial]:
        return [self._m.vectors(space, len(self._primes), self._rows) for _ in range(count)]

    def _reduce(self, sources: Sequence[Polynomial], results: Sequence[Polynomial]) -> None:
        """In x^n + 1 the transforms have done it, and the results are the sources."""
        if self._params.negacyclic:
            return
        for i, prime in enumerate(self._primes):
            for k in range(0, len(sources), 2):
                some: list[list[Vector]] = [
                    [x[i] for x in xs[k : k + 2]] for xs in (sources, results)
                ]
                odd_ring.reduce(self._m, self._params.m, prime, *some)

    def _add(self, total: Polynomial, addend: Polynomial) -> None:
        m = self._m
        for x, y, prime in zip(total, addend, self._primes, strict=True):
            for window in conversion.windows(m, self._rows, 2):
                a, b = (m.load(m.data.take(window.rows), v, window) for v in (x, y))
                m.store(m.combine(a, [a], [1], prime, b), x, window)
                m.data.free(a, b)
