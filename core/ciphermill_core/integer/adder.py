"""The top bit of a sum of binary numbers, with few multiplications and a low degree.

Full adders press each column down to one bit. A carry is (a + b)·(a + c) + a modulo 2, which is
one multiplication, and sums are free, so a whole column's carries are independent. For fifteen
numbers of five bits that is 45 multiplications, where rippling takes 98. Always adding the
smallest bits first keeps the result at degree 15, the least possible.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from ciphermill_core.integer.params import BOXES

# One bit before the point and four after it.
PRECISION = 5

Bits = tuple[int, ...]


@dataclass(frozen=True)
class Carry:
    """Σ left · Σ right + Σ plus, over indices into a column's bits."""

    left: Bits
    right: Bits
    plus: Bits


class _Size(NamedTuple):
    """A bit's degree in the inputs, and the sum of its coefficients of that degree."""

    degree: int
    weight: int

    def plus(self, other: "_Size") -> "_Size":
        if self.degree != other.degree:
            return max(self, other)
        return _Size(self.degree, self.weight + other.weight)

    def times(self, other: "_Size") -> "_Size":
        return _Size(self.degree + other.degree, self.weight * other.weight)


@cache
def wiring() -> tuple[tuple[Carry, ...], ...]:
    """The carries out of each column but the top one.

    A column's bits are one from each of the `BOXES` numbers, then the carries from below.
    """
    columns = []
    carried: list[_Size] = []
    for _ in range(PRECISION - 1):
        carried, carries = _press([_Size(1, 1)] * BOXES + carried)
        columns.append(tuple(carries))
    return tuple(columns)


def multiplications() -> int:
    return sum(map(len, wiring()))


def reductions() -> int:
    """The last column's products are only summed, so they share one reduction."""
    return multiplications() - len(wiring()[-1]) + 1


def top_bit_bound(bound: int) -> int:
    """A bound on the top column's sum, over the integers, given one on each input."""
    bits = [bound] * BOXES
    for column in wiring():

        def total(indices: Iterable[int], bits: list[int] = bits) -> int:
            return sum(bits[i] for i in indices)

        bits = [bound] * BOXES + [total(c.left) * total(c.right) + total(c.plus) for c in column]
    return sum(bits)


def _press(sizes: list[_Size]) -> tuple[list[_Size], list[Carry]]:
    """The adders for a column whose bits have these sizes, and the sizes of their carries."""
    pending: list[tuple[_Size, Bits]] = [(size, (i,)) for i, size in enumerate(sizes)]
    carried, carries = [], []
    while len(pending) > 1:
        (a_size, a), (b_size, b), *rest = sorted(pending)
        # An even column needs one half adder, which does most good on a lone bit of low degree.
        if len(pending) % 2 == 0 and (a_size.degree < b_size.degree or not rest):
            carried.append(a_size.times(b_size))
            carries.append(Carry(a, b, ()))
            pending = [(a_size.plus(b_size), a + b), *rest]
        else:
            (c_size, c), *rest = rest
            carried.append(a_size.plus(b_size).times(a_size.plus(c_size)))
            carries.append(Carry(a + b, a + c, a))
            pending = [(a_size.plus(b_size).plus(c_size), a + b + c), *rest]
    return carried, carries
