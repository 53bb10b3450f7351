"""One ciphertext of a linear map's result, by diagonals (Halevi and Shoup, 2014 and 2018).

A term moves its source some distance to the right, and the terms with one distance make a
*diagonal*: one rotation and one plaintext. A distance is a baby step, which rotates the operand,
plus a giant step, which rotates a sum of products, so d diagonals take about 2√d rotations.

A short result need not be reached at once. A term may land any multiple of a *period* beyond its
target, which leaves only that many distances. *Folding* then adds up the slots a period apart.

A slot that holds no source is multiplied by zero, so it may hold anything.
"""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from ciphermill_core.errors import TooLargeError
from ciphermill_core.rlwe import rotations
from ciphermill_core.rlwe.arrays import Array
from ciphermill_core.rlwe.linear import trees
from ciphermill_core.rlwe.linear.maps import Indices, LinearMap, Scatter

MAX_DIAGONALS = 1 << 15
_BABY_STEPS = (1, 2, 4, 8, 16, 32, 64, 128)
# A plaintext product takes about this share of a key switch's time.
_PRODUCT_COST = 0.08
# So many of the layouts that would be best with any keys are tried with the keys at hand.
_TRIED = 6
# Routes are remembered up to so many diagonals and indices in all, which is about 20 MB.
_REMEMBERED_TERMS, _ENTRY_TERMS = 1 << 17, 256


class Part(NamedTuple):
    """One ciphertext of a map's result. With `copies`, its values repeat along the slots."""

    map: LinearMap
    chunk: int
    copies: bool
    n: int
    slots: int

    @property
    def start(self) -> int:
        return self.chunk * self.slots

    @property
    def length(self) -> int:
        return min(math.prod(self.map.result_shape) - self.start, self.slots)


class Baby(NamedTuple):
    """A ciphertext of the operand, rotated to the right, and with its rows swapped if `swap`."""

    chunk: int
    swap: int
    steps: int

    def element(self, n: int) -> int:
        element = rotations.row_element(n, -self.steps)
        return 2 * n - element if self.swap else element


class Diagonal(NamedTuple):
    """The plaintext that multiplies a baby step. `array` names the input with its weights.

    `terms` is how many products of a slot go into each slot of the result, zeros included.
    """

    array: str | None
    part: Part
    period: int
    baby: Baby
    giant: int
    terms: int

    def values(self, array: Array | None) -> Array:
        """One for each slot."""
        part, baby, row = self.part, self.baby, self.part.n // 2
        rows, start = np.arange(part.slots // row)[:, None], baby.chunk * part.slots
        columns = np.arange(min(row, part.map.size - start))
        sources = start + (rows ^ baby.swap) * row + columns
        landed = columns + (baby.steps + self.giant)
        landed -= landed // self.period * self.period
        targets = landed + rows * (row if part.length > row else 0)
        inside = (sources < part.map.size) & (targets < part.length) & (landed < row)
        weights = part.map.weights(array, sources[inside], targets[inside] + part.start)
        values = np.zeros(part.slots, weights.dtype)
        values[(rows * row + ((columns + baby.steps) & (row - 1)))[inside]] = weights
        return values


@dataclass(frozen=True)
class Layout:
    """For each giant step, the baby steps that it sums.

    Folding adds `folds` slots, a period apart, and then the two rows if it `folds_rows`.
    """

    giants: dict[int, list[Baby]]
    period: int
    folds: int
    folds_rows: bool
    has_copies: bool

    def baby_elements(self, n: int) -> dict[int, frozenset[int]]:
        """For each ciphertext of the operand that is used."""
        found: dict[int, set[int]] = {}
        for baby in {baby for babies in self.giants.values() for baby in babies}:
            found.setdefault(baby.chunk, set()).add(baby.element(n))
        return {chunk: frozenset(found[chunk]) for chunk in sorted(found)}

    def fold_steps(self) -> list[int]:
        doublings = [self.period << bit for bit in range(self.folds.bit_length() - 1)]
        others = range((self.folds & -self.folds).bit_length(), self.folds.bit_length())
        return doublings + [self.period << bit for bit in others if self.folds >> bit & 1]


class Route(NamedTuple):
    """A layout, and how its baby steps for each ciphertext and its giant steps are made."""

    layout: Layout
    babies: dict[int, trees.Tree]
    giants: trees.Tree


class _Candidate(NamedTuple):
    """A layout before its diagonals are listed. A lane is twice the chunk, plus one for a swap."""

    cost: float
    lanes: Indices
    distances: Indices
    baby_span: int
    shift: int
    period: int
    folds: int
    folds_rows: bool
    has_copies: bool

    def layout(self) -> Layout:
        giants: dict[int, list[Baby]] = {}
        for lane, distance in zip(self.lanes.tolist(), self.distances.tolist(), strict=True):
            steps = distance % self.baby_span
            baby = Baby(lane // 2, lane % 2, steps)
            giants.setdefault(distance - steps + self.shift, []).append(baby)
        return Layout(giants, self.period, self.folds, self.folds_rows, self.has_copies)


def route(part: Part, keys: frozenset[int]) -> Route | None:
    """The quickest way with these Galois keys, if they allow one."""
    return _sized_route(part, keys)[0]


@cached(LRUCache(_REMEMBERED_TERMS, getsizeof=itemgetter(1)), lock=threading.Lock())
def _sized_route(part: Part, keys: frozenset[int]) -> tuple[Route | None, int]:
    """A service plans each call anew. The size counts what the cache then holds on to."""
    n, best, least = part.n, None, math.inf
    for candidate in _candidates(part):
        if candidate.cost >= least:
            break
        layout = candidate.layout()
        wanted = layout.baby_elements(n)
        grown = {each: trees.grow(n, each, keys) for each in set(wanted.values())}
        babies = {chunk: tree for chunk in wanted if (tree := grown[wanted[chunk]]) is not None}
        giants = trees.grow(n, [rotations.row_element(n, -g) for g in layout.giants], keys)
        folds = [rotations.key_element(n, steps) for steps in _fold_rotations(layout)]
        factors = [rotations.compose(n, element, keys) for element in folds]
        if giants is None or len(babies) < len(wanted) or None in factors:
            continue
        cost = len(candidate.lanes) * _PRODUCT_COST + len(giants)
        cost += sum(trees.shared_cost(n, tree) for tree in babies.values())
        cost += sum(len(each or ()) for each in factors)
        if cost < least:
            best, least = Route(layout, babies, giants), cost
    diagonals = sum(map(len, best.layout.giants.values())) if best else 0
    listed = len(part.map.sources) if isinstance(part.map, Scatter) else 0
    return best, _ENTRY_TERMS + diagonals + listed + len(keys)


def best_rotations(part: Part) -> set[int]:
    """Keys for the quickest way, as SEAL's steps: one for each baby step, and few for the rest."""
    layout, row = _candidates(part)[0].layout(), part.n // 2
    babies = {baby for each in layout.giants.values() for baby in each}
    giants = {0, *layout.giants}
    # Each giant step starts from its neighbour on the way to zero.
    right, left = sorted(g for g in giants if g >= 0), sorted(-g for g in giants if g <= 0)
    steps = [a - b for a, b in pairwise(right)] + [b - a for a, b in pairwise(left)]
    steps += [-baby.steps for baby in babies] + layout.fold_steps()
    needed = {rotations.shortest(part.n, each) for each in steps if each % row}
    return needed | {0} if layout.folds_rows or any(baby.swap for baby in babies) else needed


def _fold_rotations(layout: Layout) -> list[int]:
    return [*layout.fold_steps(), *[0] * layout.folds_rows]


def _candidates(part: Part) -> list[_Candidate]:
    """The best few, if every rotation had a key of its own."""
    found = [c for c in _all_candidates(part) if len(c.lanes) <= MAX_DIAGONALS]
    if not found:
        raise TooLargeError(
            "circuit-too-large",
            f"one ciphertext of its result would take over {MAX_DIAGONALS:,} plaintext products",
        )
    found = [each for each in found if each.has_copies] or found
    return sorted(found, key=lambda each: each.cost)[:_TRIED]


def _survey(part: Part) -> tuple[Indices, Indices, int, int, bool]:
    """Its terms' lanes and distances, first and last column, and whether one is in a second row."""
    row, found, ends, in_second_row = part.n // 2, [], [], False
    for sources, targets in part.map.outline(part.start, part.start + part.length, row):
        targets = targets - part.start
        columns, rows = sources & (row - 1), (sources & (part.slots - 1)) // row
        # A result within one row takes the other row's terms by one swap at the end.
        lanes = sources // part.slots * 2 + (rows ^ targets // row if part.length > row else 0)
        found.append(_distinct(lanes, (targets & (row - 1)) - columns, row))
        ends += [int(columns.min()), int(columns.max())]
        in_second_row |= bool(rows.any())
    lanes, distances = map(np.concatenate, zip(*found, strict=True))
    return *_distinct(lanes, distances, row), min(ends), max(ends), in_second_row


def _all_candidates(part: Part) -> Iterator[_Candidate]:
    row, length = part.n // 2, part.length
    lanes, apart, first, last, in_second_row = _survey(part)
    is_short = length <= row
    folds_rows = is_short and part.slots > row and (part.copies or in_second_row)
    # With a period of twice the row, distances keep their signs, and nothing wraps round.
    powers = [1 << bit for bit in range((length - 1).bit_length(), row.bit_length())]
    for period in dict.fromkeys([2 * row, row, *powers, *[length] * is_short]):
        its_lanes, distances, shift, folds = lanes, apart, 0, 1
        has_copies = part.copies and period == length
        if period <= row:
            its_lanes, distances = _distinct(lanes, apart - apart // period * period, row)
        if period < row:
            low = (first + int(distances.min())) // period
            blocks = (last + int(distances.max())) // period - low + 1
            folds, shift = 1 << (blocks - 1).bit_length(), -low * period
            if row % period == 0:
                folds = row // period if has_copies else min(folds, row // period)
            elif has_copies and blocks < row // period // 2:
                # Each slot sums a window to its right, so the terms go to the end of the first.
                folds = row // period
                shift += (folds - blocks) * period
            elif folds * period > row:
                continue
            else:
                has_copies = False
        fold_cost = folds.bit_length() + folds.bit_count() - 2 + folds_rows
        unit = int(np.gcd.reduce(distances - distances[0])) or 1
        for count in _BABY_STEPS if len(distances) <= MAX_DIAGONALS else ():
            span = unit * count
            babies = np.unique(its_lanes * span + distances % span)
            moved = babies[babies % (2 * span) > 0] // (2 * span)
            giants = np.unique((distances - distances % span + shift) % row)
            cost = len(distances) * _PRODUCT_COST + np.count_nonzero(giants) + fold_cost
            cost += sum(map(trees.star_cost, np.unique(moved, return_counts=True)[1].tolist()))
            rest = shift, period, folds, folds_rows, has_copies
            yield _Candidate(float(cost), its_lanes, distances, span, *rest)
            if span > distances.max() - distances.min():
                break


def _distinct(lanes: Indices, distances: Indices, row: int) -> tuple[Indices, Indices]:
    """The different pairs, in order. Distances are within a row of zero."""
    pairs = lanes.astype(np.int64) * (2 * row) + (distances + row)
    if (size := int(pairs.max()) + 1) > 16 * len(pairs):
        pairs = np.unique(pairs)
    else:
        seen = np.zeros(size, bool)
        seen[pairs] = True
        pairs = np.flatnonzero(seen)
    return (pairs // (2 * row)).astype(np.intp), (pairs & (2 * row - 1)).astype(np.intp) - row
