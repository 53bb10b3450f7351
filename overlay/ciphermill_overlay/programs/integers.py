"""Products of long integers, whose words are the coefficients of polynomials."""

import math
from collections.abc import Sequence

from ciphermill_overlay.isa import Space
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.programs import tables
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.programs.places import Tile, Vector, ceil_div, ceil_power
from ciphermill_overlay.programs.products import Ring, storing
from ciphermill_overlay.routine import Routine


def piece_rows(profile: Profile) -> int:
    """A product comes out in pieces of this many rows, each followed by a row that it carries."""
    return profile.rows // 32


def product(profile: Profile, a_rows: int, b_rows: int) -> Routine:
    """INPUT is a and then b, each a whole number of rows."""
    m = Machine(profile)
    rows = ceil_power(a_rows + b_rows)
    size = rows * profile.lanes
    # A coefficient is a sum of at most this many products of words.
    bound = min(a_rows, b_rows) * profile.lanes << 2 * profile.digit_bits
    primes = tables.basis(profile, size, bound)
    [a], [b] = m.vectors(Space.INPUT, 1, a_rows), m.vectors(Space.INPUT, 1, b_rows)
    residues = m.vectors(Space.WORK, len(primes), rows)

    for prime, residue in zip(primes, residues, strict=True):
        Ring(m, prime, rows).sum_products([([a], [b])], storing(m, [residue]))
    piece = piece_rows(profile)
    for index in range(ceil_div(a_rows + b_rows, piece)):
        length = min(piece, a_rows + b_rows - index * piece)
        [output] = m.vectors(Space.OUTPUT, 1, piece + 1)
        pieces = [residue.cut(index * piece, length) for residue in residues]
        recombine(m, primes, size, pieces, output)
    return m.finish()


def recombine(
    m: Machine, primes: Sequence[int], size: int, residues: Sequence[Vector], result: Vector
) -> None:
    """Σ c_j·2^(j·word), from the residues of the c_j as transforms of `size` words leave them."""
    tile = m.data.take((len(primes) + 1) * result.rows, 1)
    planes = tile.split(len(primes) + 1)
    for plane, residue in zip(planes, residues, strict=False):
        m.load(plane, residue)
    to_mixed_radix(m, primes, size, planes)
    m.store(from_mixed_radix(m, primes, planes), result)
    m.data.free(tile)


def to_mixed_radix(
    m: Machine, primes: Sequence[int], size: int, planes: Sequence[Tile], factor: int = 1
) -> None:
    """Garner's method: replace residues of x by the h_i in factor·x = h_0 + p_0·(h_1 + p_1·(…))."""
    for j, prime in enumerate(primes):
        inverse = pow(math.prod(primes[:j]), -1, prime)
        weights = [-math.prod(primes[:i]) * inverse for i in range(j)]
        weights.append(factor * m.profile.radix * pow(size, -1, prime) * inverse)
        m.combine(planes[j], planes[: j + 1], weights, prime)


def from_mixed_radix(m: Machine, primes: Sequence[int], planes: Sequence[Tile]) -> Tile:
    """Horner's rule, which is linear and so may run on long integers whose words are the h_i.

    It needs one more plane after those.
    """
    start_horner(m, planes[len(primes) - 1], primes[-1])
    for j in reversed(range(len(primes) - 1)):
        horner_step(m, planes[j], planes[j : j + 3], primes[j])
    return planes[0]


def start_horner(m: Machine, tile: Tile, prime: int) -> None:
    """Carry between words that are below the prime, so that they are digits."""
    if prime >> m.profile.digit_bits:
        m.carry(tile, [tile], [1])


def horner_step(m: Machine, dst: Tile, tiles: Sequence[Tile], prime: int) -> None:
    """dst = the first tile + prime times the second. The third is spare. They are evenly spaced."""
    excess = prime.bit_length() - m.profile.digit_bits
    if excess <= 0:
        m.carry(dst, tiles[:2], [1, prime])
        return
    # `tables.basis` makes such a prime one digit times 2^excess, plus one.
    m.carry(tiles[2], [tiles[1]], [prime >> excess])
    m.carry(dst, tiles, [1, 1, 1 << excess])
