"""Values that are yet to be computed, so that their constants and scales can still be placed.

Each knows the highest `level` that it can reach, and the `scale` that it has there if nothing is
asked of it. It is `free` if it can reach that level at any scale, times any number. That is so when
it ends in a product with a plaintext, whose own scale is ours to choose, or when a factor has a
level to spare for one. One level further down, every value is free.
"""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass

from ciphermill_core.rlwe.circuit.nodes import Given, Node
from ciphermill_core.rlwe.circuit.steps import Step
from ciphermill_core.rlwe.linear.diagonals import Part
from ciphermill_core.rlwe.params import RlweParams

# A product is put in another order only among this many factors.
_MOST_FACTORS = 64
# So many plaintexts in a row are multiplied together before they meet the ciphertext.
_MOST_WEIGHTS = 4


@dataclass(frozen=True, eq=False)
class Expression:
    """`nominal` is the least scale among its inputs, which it takes where it may take any.

    `size` counts the steps to repeat for another scale, and `moves` the rotations in a row.
    """

    level: int
    scale: float
    nominal: float
    free: bool
    size: int
    moves: int

    def is_free_at(self, level: int) -> bool:
        return self.free or level < self.level


@dataclass(frozen=True, eq=False)
class Computed(Expression):
    node: Node


@dataclass(frozen=True, eq=False)
class Linear(Expression):
    """Σ number·expression + Σ number·plaintext."""

    terms: Sequence[tuple[complex, Expression]]
    plains: Sequence[tuple[complex, Given]]


@dataclass(frozen=True, eq=False)
class Weighted(Expression):
    """An expression times plaintexts."""

    inner: Expression
    weights: tuple[Given, ...]


@dataclass(frozen=True, eq=False)
class Product(Expression):
    """It is `even` if every factor, at any depth, has the level of the one that it meets."""

    left: Expression
    right: Expression
    even: bool


@dataclass(frozen=True, eq=False)
class Moved(Expression):
    """An expression after a step that moves its slots."""

    inner: Expression
    step: Step


@dataclass(frozen=True, eq=False)
class Mapped(Expression):
    """A linear map of some expressions. `array` names the input with its weights."""

    operand: Sequence[Expression]
    part: Part
    array: str | None


def is_whole(number: complex) -> bool:
    """A product with such a number is exact, and takes no level."""
    return not number.imag and float(number.real).is_integer()


def same_scale(a: float, b: float) -> bool:
    """Whether two scales differ only by the rounding of doubles."""
    return math.isclose(a, b, rel_tol=2**-48)


class Algebra:
    """Makes expressions. A level may come out below 1, which the caller must refuse."""

    def __init__(self, params: RlweParams) -> None:
        self._primes = params.primes

    def computed(self, node: Node, nominal: float) -> Computed:
        return Computed(node.level, node.scale, nominal, False, 0, 0, node)

    def linear(
        self,
        terms: Sequence[tuple[complex, Expression]],
        plains: Sequence[tuple[complex, Given]] = (),
    ) -> Linear:
        terms = [_unwrapped(number, each) for number, each in terms]
        level = min(e.level - (not (e.free or is_whole(number))) for number, e in terms)
        # Of the terms at that level, those that are not free must keep their scale.
        lowest = [e for number, e in terms if e.level == level and is_whole(number)]
        fixed = [e.scale for e in lowest if not e.free]
        nominal = min(e.nominal for _, e in terms)
        if not fixed:
            scale = lowest[0].scale if lowest else nominal
        elif all(same_scale(each, fixed[0]) for each in fixed):
            scale = fixed[0]
        else:
            level, scale, fixed = level - 1, nominal, []
        size, moves = 1 + sum(e.size for _, e in terms), max(e.moves for _, e in terms)
        return Linear(level, scale, nominal, not fixed, size, moves, terms, plains)

    def weighted(self, value: Expression, weight: Given) -> Expression:
        number, value = _unwrapped(1, value)
        if number != 1:
            return self.linear([(number, self.weighted(value, weight))])
        if isinstance(value, Weighted) and len(value.weights) < _MOST_WEIGHTS:
            return self._weighted(value.inner, (*value.weights, weight))
        as_written, (*others, highest) = self._weighted(value, (weight,)), _factors([value])
        if others:
            reordered = self._balanced([*others, self._weighted(highest, (weight,))])
            return reordered if reordered.level > as_written.level else as_written
        return as_written

    def product(self, left: Expression, right: Expression) -> Expression:
        """In the order written, unless another order of its factors saves a level."""
        as_written, factors = self._product(left, right), _factors([left, right])
        reordered = self._balanced(factors) if len(factors) > 2 else as_written
        return reordered if reordered.level > as_written.level else as_written

    def moved(self, value: Expression, step: Step, rotations: int) -> Moved:
        size, moves = value.size + rotations, value.moves + 1
        return Moved(value.level, value.scale, value.nominal, value.free, size, moves, value, step)

    def mapped(
        self, operand: Sequence[Expression], part: Part, array: str | None, size: int
    ) -> Mapped:
        level, scale = min(e.level for e in operand) - 1, min(e.nominal for e in operand)
        moves = max(e.moves for e in operand)
        return Mapped(level, scale, scale, True, size, moves, operand, part, array)

    def plain_product(self, left: Expression, right: Expression, level: int) -> tuple[float, int]:
        """The scale of a product at this level once it is rescaled, and an integer in that scale.

        The integer is 1, unless the prime is so large that precision would be lost by it.
        """
        scale = left.scale * right.scale / self._primes[level - 1]
        nominal = min(left.nominal, right.nominal)
        boost = int(min(nominal / scale, 2.0**60)) if 0 < scale <= nominal / 2 else 1
        return scale * boost, boost

    def _weighted(self, value: Expression, weights: tuple[Given, ...]) -> Weighted:
        scale = value.nominal
        return Weighted(value.level - 1, scale, scale, True, 2, value.moves, value, weights)

    def _product(self, left: Expression, right: Expression) -> Product:
        level, sides = min(left.level, right.level), {left, right}
        free = any(side.is_free_at(level) for side in sides)
        scale, _ = self.plain_product(left, right, max(level, 1))
        nominal = min(left.nominal, right.nominal)
        if free and scale > 2 * nominal:
            scale = nominal
        even = left.level == right.level and not any(map(_is_uneven, sides))
        size, moves = 1 + sum(side.size for side in sides), max(side.moves for side in sides)
        return Product(level - 1, scale, nominal, free, size, moves, left, right, even)

    def _balanced(self, factors: Sequence[Expression]) -> Expression:
        """Multiplying the two highest, again and again, loses the fewest levels."""
        heap = [(-factor.level, place, factor) for place, factor in enumerate(factors)]
        heapq.heapify(heap)
        while len(heap) > 1:
            (_, place, left), (_, _, right) = heapq.heappop(heap), heapq.heappop(heap)
            product = self._product(left, right)
            heapq.heappush(heap, (-product.level, place, product))
        return heap[0][2]


def _unwrapped(number: complex, value: Expression) -> tuple[complex, Expression]:
    """The same term, with the number taken out of a value that is only a multiple of another."""
    if isinstance(value, Linear) and len(value.terms) == 1 and not value.plains:
        [(inner_number, inner)] = value.terms
        return number * inner_number, inner
    return number, value


def _is_uneven(value: Expression) -> bool:
    return isinstance(value, Product) and not value.even


def _factors(values: Sequence[Expression]) -> list[Expression]:
    """Their factors, from the lowest level up. No order improves on an even product."""
    factors: list[Expression] = []
    rest = list(values)
    while rest:
        value = rest.pop()
        if isinstance(value, Product) and not value.even and len(factors + rest) < _MOST_FACTORS:
            rest += [value.left, value.right]
        else:
            factors.append(value)
    return sorted(factors, key=lambda factor: factor.level)
