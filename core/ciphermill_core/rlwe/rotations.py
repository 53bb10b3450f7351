"""Rotations of the slots as Galois elements, in rings x^n + 1."""

from collections import deque
from collections.abc import Collection
from functools import lru_cache

from ciphermill_core.errors import BadInputError


def row_element(n: int, steps: int) -> int:
    """The element that rotates both rows left."""
    return pow(3, steps % (n // 2), 2 * n)


def column_element(n: int) -> int:
    """The element that swaps the rows."""
    return 2 * n - 1


def key_element(n: int, rotation: int) -> int:
    """The element for an entry in SEAL's list of rotations, where 0 swaps the rows."""
    return row_element(n, rotation) if rotation else column_element(n)


def check_element(n: int, element: int) -> None:
    if element % 2 == 0 or not 0 < element < 2 * n:
        raise BadInputError("invalid-step", f"element {element} is not an odd number below {2 * n}")


def shortest(n: int, steps: int) -> int:
    """The same rotation by the fewest steps, to the left or to the right."""
    return (steps + n // 4 - 1) % (n // 2) - n // 4 + 1


def default_rotations(n: int) -> list[int]:
    """What SEAL makes keys for by default: the swap, and each power of two both ways."""
    powers = [1 << i for i in range(n.bit_length() - 2)]
    return [0, *powers, *(-power for power in powers[:-1])]


def as_seal_splits(n: int, steps: int) -> list[int]:
    """The elements that SEAL applies in turn for a rotation that has no key of its own.

    They are the powers of two in its non-adjacent form, from the lowest up to half a row.
    """
    elements, rest = [], steps
    for bit in range(n.bit_length() - 2):
        if rest & 1:
            digit = 2 - (rest & 3)
            elements.append(row_element(n, digit << bit))
            rest -= digit
        rest >>= 1
    return elements


def compose(n: int, element: int, available: Collection[int]) -> list[int] | None:
    """The fewest available elements whose product is this one, if few enough will do.

    SEAL's non-adjacent form is one such product, so this never takes more key switches than it.
    """
    if element in available:
        return [element] if element != 1 else []
    last_factor, factors = _shortest_products(n, frozenset(available)), []
    if element not in last_factor:
        return None
    while element != 1:
        factors.append(last_factor[element])
        element = element * pow(factors[-1], -1, 2 * n) % (2 * n)
    return factors


def factor_counts(n: int, available: frozenset[int]) -> dict[int, int]:
    """How many factors `compose` gives, for each element that it can make."""
    inverses, counts = {key: pow(key, -1, 2 * n) for key in available}, {1: 0}
    for element, factor in _shortest_products(n, available).items():
        if element != 1:
            counts[element] = counts[element * inverses[factor] % (2 * n)] + 1
    return counts | dict.fromkeys(available - {1}, 1)


# Any rotation is this many of SEAL's default keys, or of its positive ones and the swap.
MAX_FACTORS = 16
# A search among more keys than this takes the first, and those of SEAL's default set.
_MAX_SEARCHED = 64


@lru_cache(maxsize=8)
def _shortest_products(n: int, available: frozenset[int]) -> dict[int, int]:
    """For each element within `MAX_FACTORS` factors, the last factor on a shortest way to it."""
    defaults = {key_element(n, rotation) for rotation in default_rotations(n)}
    factors = sorted(available & defaults) + sorted(available - defaults)[:_MAX_SEARCHED]
    last_factor, frontier = {1: 1}, deque([(1, 0)])
    while frontier and len(last_factor) < n:
        element, count = frontier.popleft()
        for factor in factors if count < MAX_FACTORS else ():
            if (product := element * factor % (2 * n)) not in last_factor:
                last_factor[product] = factor
                frontier.append((product, count + 1))
    return last_factor


def sum_rotations(n: int, length: int | None) -> list[int]:
    """The rotations, in SEAL's notation, that a sum of the first `length` slots makes."""
    row = n // 2
    span = min(length or n, row)
    doublings = [1 << i for i in range((span - 1).bit_length())]
    return doublings if length is not None and length <= row else [*doublings, 0]
