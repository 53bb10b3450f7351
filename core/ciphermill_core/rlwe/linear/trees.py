"""The fewest key switches that reach many rotations, where each may start from an earlier one."""

from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.rlwe import rotations

Tree: TypeAlias = dict[int, int]
"""For each Galois element, the key that makes it from its parent. Parents come before children.

The root is 1, and is left out.
"""

# Of a key switch's time, about this share is its decomposition, which siblings have in common.
_SHARED = 0.45
_UNREACHABLE = 1 << 10


def parent(n: int, element: int, key: int) -> int:
    return element * pow(key, -1, 2 * n) % (2 * n)


def grow(n: int, wanted: Collection[int], keys: frozenset[int]) -> Tree | None:
    """A tree that holds the wanted elements, by Prim's algorithm, if the keys can make them all.

    Of parents that are equally near it takes the earliest, so that many siblings share one.
    """
    modulus, switches = 2 * n, _switches(n, keys)
    rest = np.array(sorted(set(wanted) - {1}), np.int64)
    nearest, starts = switches[rest], np.ones_like(rest)
    tree: Tree = {}
    while len(rest):
        best = int(nearest.argmin())
        if nearest[best] == _UNREACHABLE:
            return None
        element, target = int(starts[best]), int(rest[best])
        rest, nearest, starts = (np.delete(each, best) for each in (rest, nearest, starts))
        for key in rotations.compose(n, parent(n, target, element), keys) or ():
            element = element * key % modulus
            if element != 1 and element not in tree:
                tree[element] = key
                distances = switches[rest * pow(element, -1, modulus) % modulus]
                starts = np.where(distances < nearest, element, starts)
                nearest = np.minimum(distances, nearest)
        unmet = nearest > 0
        rest, nearest, starts = rest[unmet], nearest[unmet], starts[unmet]
    return tree


def children(n: int, tree: Tree) -> Counter[int]:
    return Counter(parent(n, element, key) for element, key in tree.items())


def shared_cost(n: int, tree: Tree) -> float:
    """Its time in key switches, when each parent is decomposed once."""
    return len(tree) * (1 - _SHARED) + len(children(n, tree)) * _SHARED


def star_cost(count: int) -> float:
    """`shared_cost` for so many children of the root."""
    return count * (1 - _SHARED) + bool(count) * _SHARED


@lru_cache(maxsize=8)
def _switches(n: int, keys: frozenset[int]) -> NDArray[np.int16]:
    """How many of the keys each element takes."""
    counts = np.full(2 * n, _UNREACHABLE, np.int16)
    found = rotations.factor_counts(n, keys)
    counts[list(found)] = list(found.values())
    return counts
