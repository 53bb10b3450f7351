"""A polynomial at the least depth and with few products, after Paterson and Stockmeyer (1973).

It is split as high·x^k + low, for powers of two k, until each piece is a weighted sum of the *baby*
powers of x. The highest piece is split further where such a sum would be a level too deep.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np


def evaluate(x: Any, coefficients: Sequence[Any], weights_take_a_level: bool) -> Any:
    """From the lowest degree up. A coefficient is anything that can be added to `x`."""
    terms = {degree: c for degree, c in enumerate(coefficients) if not _is_zero(c)}
    if not (highest := max(terms, default=0)):
        return x * 0 + terms.get(0, 0)
    depth = (highest - 1 + weights_take_a_level).bit_length()

    def built(x: Any, terms: dict[int, Any], babies: int) -> Any:
        @cache
        def power(k: int) -> Any:
            half = 1 << (k - 1).bit_length() >> 1
            return x if k == 1 else power(half) * power(k - half)

        return _piece(terms, depth, babies, power, weights_take_a_level)

    def products(babies: int) -> int:
        counter = _Counter()
        built(counter, dict.fromkeys(terms, 1), babies)
        return counter.products

    return built(x, terms, min((2 << bit for bit in range(depth + 1)), key=products))


def _piece(
    terms: dict[int, Any], depth: int, babies: int, power: Callable[[int], Any], weighted: bool
) -> Any:
    """The sum of these terms, of which one at least is not constant, within this depth."""
    highest = max(terms)
    if highest < babies and (highest - 1).bit_length() + weighted <= depth:
        total = reduce(operator.add, [power(k) * c for k, c in terms.items() if k])
        return total + terms[0] if 0 in terms else total
    split = 1 << (highest - 1 + weighted).bit_length() - 1
    high = {k - split: c for k, c in terms.items() if k >= split}
    low = {k: c for k, c in terms.items() if k < split}

    def piece(terms: dict[int, Any], depth: int) -> Any:
        return _piece(terms, depth, babies, power, weighted) if max(terms) else terms[0]

    product = power(split) * piece(high, depth - 1)
    return product + piece(low, depth) if low else product


class _Counter:
    """Stands in for every encrypted value, to count their products."""

    products = 0

    def __add__(self, other: object) -> "_Counter":
        return self

    def __mul__(self, other: object) -> "_Counter":
        self.products += other is self
        return self


def _is_zero(value: object) -> bool:
    return isinstance(value, int | float | np.number) and bool(value == 0)
