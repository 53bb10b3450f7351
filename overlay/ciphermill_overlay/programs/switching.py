"""Key switching, and the automorphism that comes before it in a rotation."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ciphermill_core.ring.params import RingParams
from ciphermill_overlay.isa import Space
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.programs import conversion, odd_ring
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.programs.places import Tile, Vector, Window, ceil_div
from ciphermill_overlay.programs.products import (
    Coefficients,
    Mixture,
    Ring,
    Spectrum,
    Term,
    resident,
)
from ciphermill_overlay.programs.tensor import Polynomial

_KEY_PART_BYTES = 8 << 20


class KeyLayout:
    """A key is (key primes, digits, 2) spectra, cut between primes into parts that stream."""

    def __init__(self, profile: Profile, params: RingParams) -> None:
        self.rows = params.n // profile.lanes * (1 if params.negacyclic else 2)
        self.digits = len(params.digits(params.top_level))
        prime_bytes = 2 * self.digits * self.rows * profile.row_bytes
        self.primes_a_part = max(1, _KEY_PART_BYTES // prime_bytes)

    def pair(self, index: int, digit: int) -> list[Vector]:
        """The key's two spectra for key prime number `index`, and one digit."""
        part, place = divmod(index, self.primes_a_part)
        rows = 2 * self.rows
        return Vector(Space.KEY, (place * self.digits + digit) * rows, rows, part).split(2)

    def terms(self, index: int, digits: Sequence[Coefficients]) -> list[Term]:
        """Each digit, with its pair of spectra."""
        return [
            ([digit], [Spectrum(vector) for vector in self.pair(index, number)])
            for number, digit in enumerate(digits)
        ]


def switch(
    m: Machine,
    params: RingParams,
    source: Polynomial,
    addends: Sequence[Polynomial],
    results: Sequence[Polynomial],
) -> None:
    """results = addends + the digits of `source` times the key. The second addend is optional."""
    with m.scope():
        work = _switch_with_special_prime if params.negacyclic else _switch_in_odd_ring
        work(m, params, source, addends, results)


def automorphism(m: Machine, prime: int, element: int, source: Vector, result: Vector) -> None:
    lanes = m.profile.lanes
    n = source.rows * lanes
    step = pow(element, -1, 2 * n)
    identity = np.eye(lanes, dtype=np.uint64)
    one, minus_one = (np.uint64(sign * m.profile.radix % prime) for sign in (1, -1))
    signs = m.table(m.data.take(2 * lanes), np.vstack([identity * one, identity * minus_one]))
    whole = m.load(m.factors.take(source.rows), source)
    for window in conversion.windows(m, source.rows, 1):
        tile = m.data.take(window.rows)
        m.permute(tile, signs, whole, prime, window.start * lanes * step % (2 * n), step)
        m.store(tile, result, window)
        m.data.free(tile)
    m.data.free(signs)
    m.factors.free(whole)


def _switch_with_special_prime(
    m: Machine,
    params: RingParams,
    source: Polynomial,
    addends: Sequence[Polynomial],
    results: Sequence[Polynomial],
) -> None:
    """The sum x is divided as SEAL does it: (x + half − r) / P, where r = (x + half) mod P."""
    layout, special = KeyLayout(m.profile, params), params.key_primes[-1]
    half = special // 2
    remainders = m.vectors(Space.WORK, 2, layout.rows)
    row = np.full(m.profile.lanes, half, np.uint64)
    halves = m.table(m.factors.take_last(min(layout.rows, m.half // 16)), row, repeat=True)

    def add_half(tiles: Sequence[Tile], weights: Sequence[int], prime: int) -> None:
        """Replace the first tile by half + Σ tile·weight."""
        count = ceil_div(tiles[0].rows, halves.rows)
        for pieces in zip(*(tile.split(count) for tile in tiles), strict=True):
            m.combine(pieces[0], pieces, weights, prime, halves)

    def remainder(ring: Ring, part: int, tile: Tile, window: Window) -> None:
        add_half([tile], [ring.scale], special)
        m.store(tile, remainders[part], window)

    def divide(ring: Ring, i: int, part: int, tile: Tile, window: Window) -> None:
        prime = params.primes[i]
        rest = m.load(m.data.take(tile.rows), remainders[part], window)
        addend = None
        if part < len(addends):
            addend = m.load(m.factors.take(tile.rows), addends[part][i], window)
        add_half([tile, rest], [ring.scale, -1], prime)
        m.combine(tile, [tile], [pow(special, -1, prime)], prime, addend)
        m.store(tile, results[part][i], window)
        m.data.free(rest)
        m.factors.free(*filter(None, [addend]))

    with resident(m, source, layout.rows) as digits:
        ring = Ring(m, special, layout.rows)
        ring.sum_products(layout.terms(params.top_level, digits), partial(remainder, ring))
        for i, prime in enumerate(params.primes[: len(source)]):
            ring = Ring(m, prime, layout.rows)
            ring.sum_products(layout.terms(i, digits), partial(divide, ring, i))
    m.factors.free(halves)


def _switch_in_odd_ring(
    m: Machine,
    params: RingParams,
    source: Polynomial,
    addends: Sequence[Polynomial],
    results: Sequence[Polynomial],
) -> None:
    """The addends may be unreduced, with 2n coefficients."""
    layout = KeyLayout(m.profile, params)
    digits = [
        _mixed_radix(m, params.primes[digit], source[digit]) for digit in params.digits(len(source))
    ]
    sums = m.vectors(Space.WORK, 2, layout.rows)

    def add(ring: Ring, i: int, part: int, tile: Tile, window: Window) -> None:
        addend = m.load(m.data.take(tile.rows), addends[part][i], window)
        m.combine(tile, [tile], [ring.scale], params.primes[i], addend)
        m.store(tile, sums[part], window)
        m.data.free(addend)

    for i, prime in enumerate(params.primes[: len(source)]):
        ring = Ring(m, prime, layout.rows)
        ring.sum_products(layout.terms(i, digits), partial(add, ring, i))
        odd_ring.reduce(m, params.m, prime, sums, [result[i] for result in results])


def _mixed_radix(m: Machine, primes: Sequence[int], residues: Polynomial) -> Coefficients:
    """The integer with one or two residues, as x_0 + q_0·h."""
    if len(primes) == 1:
        return residues[0]
    inverse = pow(primes[0], -1, primes[1])
    [high] = m.vectors(Space.WORK, 1, residues[0].rows)
    for window in conversion.windows(m, high.rows, 3):
        tile = conversion.load_planes(m, residues, window)
        *planes, h = tile.split(3)
        m.store(m.combine(h, planes, [-inverse, inverse], primes[1]), high, window)
        m.data.free(tile)
    return Mixture([residues[0], high], primes[:1])
