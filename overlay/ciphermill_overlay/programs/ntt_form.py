"""The routines of CKKS and BGV. Operands and results are spectra of shape (parts, level, n)."""

from collections.abc import Sequence

from ciphermill_core.ring.params import RingParams
from ciphermill_overlay.isa import Space
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.programs import division, linear, switching
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.programs.places import Tile, Vector, Window
from ciphermill_overlay.programs.products import (
    Coefficients,
    Finish,
    Mixture,
    Ring,
    Spectrum,
    Term,
    storing,
)
from ciphermill_overlay.programs.tensor import Polynomial
from ciphermill_overlay.routine import Routine


class NttProgram:
    """Writes one routine, for values at one level. `t` is as in `NttEngine`."""

    def __init__(self, profile: Profile, params: RingParams, level: int) -> None:
        self._m, self._params, self._primes = Machine(profile), params, params.primes[:level]
        self._rows = params.n // profile.lanes

    def forward(self, parts: int) -> Routine:
        """INPUT is coefficients."""
        sources, results = (self._value(space, parts) for space in (Space.INPUT, Space.OUTPUT))
        for i, prime in enumerate(self._primes):
            self._ring(prime).transform(_residues(sources, i), _residues(results, i))
        return self._m.finish()

    def inverse(self, parts: int) -> Routine:
        """OUTPUT is coefficients."""
        self._to_coefficients(self._value(Space.INPUT, parts), self._value(Space.OUTPUT, parts))
        return self._m.finish()

    def sum_products(self, shapes: Sequence[tuple[int, int, int]], adds: bool) -> Routine:
        """Σ a·b. For each term, `shapes` has a's parts, b's parts, and b's level.

        INPUT is a and b for each term and then, if it `adds`, a sum so far. b has one part, or
        both have two. b's level may be higher than the routine's.
        """
        m, n = self._m, self._params.n
        pairs = [
            (self._value(Space.INPUT, left), linear.polynomials(m, Space.INPUT, right, level, n))
            for left, right, level in shapes
        ]
        left, right, _ = shapes[0]
        addends = self._value(Space.INPUT, (left + right - 1) * adds)
        results = self._value(Space.OUTPUT, left + right - 1)
        for i, prime in enumerate(self._primes):
            # Two parts at a time, which is what the scratchpad is divided for.
            for first in range(0, left, 2):
                terms: list[Term] = [
                    (_spectra(a[first : first + 2], i), _spectra(b, i)) for a, b in pairs
                ]
                finish = self._adding(
                    prime,
                    m.profile.radix,
                    _residues(addends[first:], i),
                    _residues(results[first:], i),
                )
                self._ring(prime).sum_spectra(terms, finish)
        return m.finish()

    def relinearize(self, t: int | None) -> Routine:
        *addends, last = self._value(Space.INPUT, 3)
        [digits] = self._value(Space.WORK, 1)
        self._to_coefficients([last], [digits])
        self._switch(t, digits, spectra=last, addends=addends)
        return self._m.finish()

    def apply_galois(self, t: int | None, element: int) -> Routine:
        """In NTT form the words move in no order that PERMUTE has, so it moves coefficients."""
        m, moved = self._m, self._value(Space.WORK, 2)
        with m.scope():
            coefficients = self._value(Space.WORK, 2)
            self._to_coefficients(self._value(Space.INPUT, 2), coefficients)
            for source, target in zip(coefficients, moved, strict=True):
                for i, prime in enumerate(self._primes):
                    switching.automorphism(m, prime, element, source[i], target[i])
        self._switch(t, moved[1], first_addend=moved[0])
        return m.finish()

    def switch_down(self, t: int | None, parts: int) -> Routine:
        m, (*kept, last), n = self._m, self._primes, self._params.n
        sources = self._value(Space.INPUT, parts)
        results = linear.polynomials(m, Space.OUTPUT, parts, len(kept), n)
        rests = m.vectors(Space.WORK, parts, self._rows)
        self._ring(last).inverse(_residues(sources, -1), storing(m, rests))
        excesses = [division.excess(m, last, t, rest, pow(n, -1, last)) for rest in rests]
        for i, prime in enumerate(kept):
            self._divide(prime, last, _residues(sources, i), 1, excesses, _residues(results, i))
        return m.finish()

    def _switch(
        self,
        t: int | None,
        digits: Polynomial,
        spectra: Polynomial = (),
        addends: Sequence[Polynomial] = (),
        first_addend: Polynomial = (),
    ) -> None:
        """OUTPUT = addends + the digits times the key, over the special prime.

        `spectra` are the digits' own, if they are at hand. `first_addend` is coefficients.
        """
        m, params, results = self._m, self._params, self._value(Space.OUTPUT, 2)
        layout, special = switching.KeyLayout(m.profile, params), params.key_primes[-1]
        rests, sums = (m.vectors(Space.WORK, 2, self._rows) for _ in range(2))
        ring = self._ring(special)
        ring.sum_products(layout.terms(params.top_level, digits), storing(m, rests))
        deltas = [division.excess(m, special, t, rest, ring.scale) for rest in rests]
        for i, prime in enumerate(self._primes):
            terms = layout.terms(i, digits)
            if spectra:
                terms[i] = [Spectrum(spectra[i])], terms[i][1]
            over_special = m.profile.radix * pow(special, -1, prime)
            finish = self._adding(prime, over_special, _residues(addends, i), sums)
            self._ring(prime).sum_spectra(terms, finish)
            excesses = list(deltas)
            if first_addend:
                # Taken from δ as a multiple of the special prime, it needs no transform of its own.
                vectors, weights = deltas[0]
                excesses[0] = Mixture([*vectors, first_addend[i]], [*weights, -special])
            self._divide(prime, special, sums, special, excesses, _residues(results, i))

    def _divide(
        self,
        prime: int,
        divisor: int,
        sources: Sequence[Vector],
        scale: int,
        excesses: Sequence[Coefficients],
        results: Sequence[Vector],
    ) -> None:
        """results = (scale·sources − the spectra of the excesses) / divisor."""
        m, inverse = self._m, pow(divisor, -1, prime)

        def finish(index: int, tile: Tile, window: Window) -> None:
            source = m.load(m.data.take(tile.rows), sources[index], window)
            m.combine(tile, [tile, source], [-inverse, scale * inverse], prime)
            m.store(tile, results[index], window)
            m.data.free(source)

        self._ring(prime).forward(excesses, finish)

    def _to_coefficients(
        self, sources: Sequence[Polynomial], results: Sequence[Polynomial]
    ) -> None:
        for i, prime in enumerate(self._primes):
            finish = self._adding(prime, pow(self._params.n, -1, prime), [], _residues(results, i))
            self._ring(prime).inverse(_residues(sources, i), finish)

    def _adding(
        self, prime: int, weight: int, addends: Sequence[Vector], results: Sequence[Vector]
    ) -> Finish:
        """Stores each result times `weight`, plus its addend if there are any."""
        m = self._m

        def finish(index: int, tile: Tile, window: Window) -> None:
            addend = m.load(m.factors.take(tile.rows), addends[index], window) if addends else None
            m.store(m.combine(tile, [tile], [weight], prime, addend), results[index], window)
            m.factors.free(*filter(None, [addend]))

        return finish

    def _ring(self, prime: int) -> Ring:
        return Ring(self._m, prime, self._rows)

    def _value(self, space: Space, parts: int) -> list[list[Vector]]:
        return linear.polynomials(self._m, space, parts, len(self._primes), self._params.n)


def _residues(value: Sequence[Polynomial], index: int) -> list[Vector]:
    return [part[index] for part in value]


def _spectra(value: Sequence[Polynomial], index: int) -> list[Spectrum]:
    return list(map(Spectrum, _residues(value, index)))
