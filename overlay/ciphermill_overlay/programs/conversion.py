"""Moving between residue bases, a few rows of every residue at a time.

For a basis of primes q_i with product Q, the *cofactor form* of x is y_i = x·(Q/q_i)^−1 mod q_i.
Then Σ y_i·Q/q_i − v·Q, with v = round(Σ y_i/q_i), is the representative of x nearest zero. The
lanes find v in fixed point. Where they round the other way the representative is still one of x,
at most 0.75·Q from zero, which is all that FV needs.
"""

import math
from collections.abc import Sequence

from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.programs.places import Tile, Vector, Window, across, floor_power

_MANY_PLANES = 32


class Basis:
    def __init__(self, primes: Sequence[int]) -> None:
        self.primes = tuple(primes)
        self.product = math.prod(primes)
        self._cofactors = [self.product // prime for prime in primes]

    def __len__(self) -> int:
        return len(self.primes)

    def to_cofactor_form(self, factor: int = 1) -> list[int]:
        """What takes each residue of x to the cofactor form of factor·x."""
        return [
            factor * pow(cofactor, -1, prime) % prime
            for cofactor, prime in zip(self._cofactors, self.primes, strict=True)
        ]

    def matrix(self, target: "Basis", factors: Sequence[int]) -> list[list[int]]:
        """Row j weights the y_i and v so as to give factors[j]·x modulo the target's prime j."""
        return [
            [weight * factor % prime for weight in (*self._cofactors, -self.product)]
            for prime, factor in zip(target.primes, factors, strict=True)
        ]


def windows(m: Machine, rows: int, planes: int) -> list[Window]:
    """Pieces so short that three sets of `planes` fit: one loading, one in use and one storing.

    With many planes the lanes take far longer than memory does, so two sets keep them busy.
    """
    sets = 2 if planes > _MANY_PLANES else 3
    step = max(1, min(floor_power(m.factors.rows // (sets * planes)), rows // 4))
    return [Window(start, step) for start in range(0, rows, step)]


def load_planes(m: Machine, vectors: Sequence[Vector], window: Window) -> Tile:
    """A window of each vector, and room for one more plane after them."""
    tile = m.data.take((len(vectors) + 1) * window.rows, 1)
    m.load(tile.cut(0, len(vectors) * window.rows), *across(vectors, window))
    return tile


def scale_planes(m: Machine, tile: Tile, basis: Basis, factors: Sequence[int]) -> None:
    for plane, factor, prime in zip(
        tile.split(len(basis) + 1), factors, basis.primes, strict=False
    ):
        m.combine(plane, [plane], [factor], prime)


def convert(
    m: Machine,
    targets: Sequence[Tile],
    source: Tile,
    bases: tuple[Basis, Basis],
    matrix: Sequence[Sequence[int]],
    accumulate: bool = False,
    centred: bool = True,
) -> None:
    """From planes in cofactor form in the first basis, fill or add to planes in the second.

    If not `centred` it leaves v out, and the representative is below Q times the number of primes.
    """
    origin, target = bases
    planes = source.split(len(origin) + 1)
    if centred:
        m.round_fractions(planes[-1], planes[:-1], origin.primes)
    terms = len(origin) + centred
    for plane, weights, prime in zip(targets, matrix, target.primes, strict=True):
        m.combine(plane, planes[:terms], weights[:terms], prime, plane if accumulate else None)


def store_planes(m: Machine, tile: Tile, vectors: Sequence[Vector], window: Window) -> None:
    m.store(tile.cut(0, len(vectors) * window.rows), *across(vectors, window))
