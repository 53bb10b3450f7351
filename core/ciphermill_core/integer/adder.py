"""The top bit of a sum of binary numbers, with few multiplications and a low degree.

Full adders press each column down to one bit. A carry is (a + b)·(a + c) + a modulo 2, which is
one multiplication, and sums are free, so a whole column's carries are independent. For fifteen
numbers of five bits that is 45 multiplications, where rippling takes 98. Always adding the
smallest bits first keeps the result at degree 15, the least possible.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, TypeVar

from gmpy2 import mpz

from ciphermill_core.integer.params import BOXES

# One bit before the point and four after it.
PRECISION = 5

NumberT = TypeVar("NumberT", int, mpz)
#: The places in a column of the two or three bits that are added. Their sum takes the next place.
Adder = tuple[int, ...]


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
def wiring() -> tuple[tuple[Adder, ...], ...]:
    """The adders of each column but the top one.

    A column's bits are one from each of the `BOXES` numbers, then the carries from below.
    """
    columns = []
    carried: list[_Size] = []
    for _ in range(PRECISION - 1):
        carried, adders = _press([_Size(1, 1)] * BOXES + carried)
        columns.append(tuple(adders))
    return tuple(columns)


def carries(
    column: Sequence[NumberT], adders: Sequence[Adder], zero: NumberT
) -> list[tuple[NumberT, NumberT, NumberT]]:
    """For each adder, (left, right, plus) such that its carry is left·right + plus."""
    bits = dict(enumerate(column))
    found: list[tuple[NumberT, NumberT, NumberT]] = []
    for place, adder in enumerate(adders, len(column)):
        a, b = bits.pop(adder[0]), bits.pop(adder[1])
        bits[place] = both = a + b
        if len(adder) == 2:
            found.append((a, b, zero))
        else:
            c = bits.pop(adder[2])
            found.append((both, a + c, a))
            bits[place] = both + c
    return found


def multiplications() -> int:
    return sum(map(len, wiring()))


def reductions() -> int:
    """The last column's products are only summed, so they share one reduction."""
    return multiplications() - len(wiring()[-1]) + 1


def top_bit_bound(bound: int) -> int:
    """A bound on the top column's sum, over the integers, given one on each input."""
    bits = [bound] * BOXES
    for adders in wiring():
        bits = [bound] * BOXES + [a * b + plus for a, b, plus in carries(bits, adders, 0)]
    return sum(bits)


def _press(sizes: list[_Size]) -> tuple[list[_Size], list[Adder]]:
    """The sizes of the carries out of a column whose bits have these sizes, and its adders."""
    pending = [(size, place) for place, size in enumerate(sizes)]
    carried: list[_Size] = []
    adders: list[Adder] = []
    while len(pending) > 1:
        (a_size, a), (b_size, b), *rest = sorted(pending)
        place = len(sizes) + len(adders)
        # An even column needs one half adder, which does most good on a lone bit of low degree.
        if len(pending) % 2 == 0 and (a_size.degree < b_size.degree or not rest):
            carried.append(a_size.times(b_size))
            adders.append((a, b))
            pending = [(a_size.plus(b_size), place), *rest]
        else:
            (c_size, c), *rest = rest
            carried.append(a_size.plus(b_size).times(a_size.plus(c_size)))
            adders.append((a, b, c))
            pending = [(a_size.plus(b_size).plus(c_size), place), *rest]
    return carried, adders
