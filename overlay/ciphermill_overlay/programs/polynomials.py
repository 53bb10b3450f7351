"""Products modulo x^n + 1 and any q of a few words."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ciphermill_overlay.isa import Space
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.programs import conversion, integers, tables
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.programs.places import Tile, Vector, Window, across, ceil_div
from ciphermill_overlay.programs.products import Mixture, Ring
from ciphermill_overlay.routine import Routine


class Bases(NamedTuple):
    """The primes that hold a coefficient x of the product, its fraction F, and its remainder.

    With M the product of `fraction`, μ = ⌈M/q⌉ and e = q·μ − M, let F = x·μ mod M. So long as
    x·e < M, x mod q is exactly (q·F − e·x) / M, which takes no comparison.
    """

    product: tuple[int, ...]
    fraction: tuple[int, ...]
    remainder: tuple[int, ...]


def bases(profile: Profile, size: int, q: int) -> Bases:
    largest = 2 * _offset(size, q)
    fraction = tables.basis(profile, 1, largest * q)
    # No wider than a digit, so that a remainder has a digit for each of these primes.
    bits = min(profile.prime_bits, profile.digit_bits)
    remainder = tables.basis(profile, 1, q, fraction, bits)
    return Bases(tables.basis(profile, size, largest), fraction, remainder)


def product(profile: Profile, rows: int, words: int, q: int) -> Routine:
    """INPUT is (2, words, n). OUTPUT is the product, in mixed radix in the remainder's basis."""
    m, size = Machine(profile), rows * profile.lanes
    primes, fraction, remainder = bases(profile, size, q)
    a, b = (m.vectors(Space.INPUT, words, rows) for _ in range(2))
    residues = m.vectors(Space.WORK, len(primes), rows)
    for prime, residue in zip(primes, residues, strict=True):
        weights = [pow(2, i * profile.digit_bits, prime) for i in range(1, words)]
        operands = Mixture(a, weights), Mixture(b, weights)
        _product_modulo(m, prime, *operands, _offset(size, q), residue)

    modulus = math.prod(fraction)
    mu = ceil_div(modulus, q)
    to_fraction = [mu * radix for radix in _radices(primes)]
    to_remainder = [(modulus - q * mu) * radix for radix in _radices(primes)]
    to_remainder += [q * radix for radix in _radices(fraction)]
    digits = m.vectors(Space.OUTPUT, len(remainder), rows)
    count = len(to_remainder) + len(remainder)
    for window in conversion.windows(m, rows, count):
        tile = m.data.take(count * window.rows, 1)
        planes = tile.split(count)
        m.load(tile.cut(0, len(primes) * window.rows), *across(residues, window))
        integers.to_mixed_radix(m, primes, size, planes)
        _append_digits(m, planes, to_fraction, 1, fraction)
        _append_digits(m, planes, to_remainder, modulus, remainder)
        conversion.store_planes(m, planes[len(to_remainder)], digits, window)
        m.data.free(tile)
    return m.finish()


def join(profile: Profile, primes: Sequence[int], rows: int) -> Routine:
    """From mixed radix to whole integers, each of as many words as there are primes.

    INPUT is (primes, n, primes), with each digit in the lowest word of its integer. OUTPUT is
    (n, primes).
    """
    m, count = Machine(profile), len(primes)
    digits = m.vectors(Space.INPUT, count, rows * count)
    [result] = m.vectors(Space.OUTPUT, 1, rows * count)
    for start, length, *_ in conversion.windows(m, rows, count * (count + 1)):
        # Whole integers only, since no carry passes from one window to the next.
        window = Window(start * count, length * count)
        tile = conversion.load_planes(m, digits, window)
        m.store(integers.from_mixed_radix(m, primes, tile.split(count + 1)), result, window)
        m.data.free(tile)
    return m.finish()


def _product_modulo(
    m: Machine, prime: int, a: Mixture, b: Mixture, offset: int, result: Vector
) -> None:
    ring = Ring(m, prime, result.rows)
    row = np.full(m.profile.lanes, offset * pow(ring.scale, -1, prime) % prime, np.uint64)

    def add_offset(_: int, tile: Tile, window: Window) -> None:
        # A short addend serves a long tile piece by piece.
        offsets = m.table(m.factors.take(min(tile.rows, 32)), row, repeat=True)
        for piece in tile.split(tile.rows // offsets.rows):
            m.combine(piece, [piece], [1], prime, offsets)
        if window.segments == 1:
            # In halves, so that the first can be loaded again while the second is on its way.
            for piece, place in zip(tile.split(2), result.split(2), strict=True):
                m.store(piece, place)
        else:
            m.store(tile, result, window)
        m.factors.free(offsets)

    ring.sum_products([([a], [b])], add_offset)


def _append_digits(
    m: Machine, planes: Sequence[Tile], weights: Sequence[int], divisor: int, primes: Sequence[int]
) -> None:
    """After the planes that have weights, put the digits of Σ plane·weight / divisor."""
    for prime, radix in zip(primes, _radices(primes), strict=True):
        inverse = pow(divisor * radix, -1, prime)
        count = len(weights)
        m.combine(planes[count], planes[:count], [weight * inverse for weight in weights], prime)
        weights = [*weights, -divisor * radix]


def _radices(primes: Sequence[int]) -> list[int]:
    return [math.prod(primes[:i]) for i in range(len(primes))]


def _offset(size: int, q: int) -> int:
    """A multiple of q that makes every coefficient of a product positive."""
    return size * q * q
