"""Which instructions of a launch must wait for which, from the rows that they read and write."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.int64]


class Accesses(NamedTuple):
    """Segments of rows, in the order of their instructions. An instruction's reads come first."""

    instruction: Integers
    writes: NDArray[np.bool_]
    first: Integers
    rows: Integers
    segments: Integers
    stride: Integers


class Hazards(NamedTuple):
    """Pairs of instructions. `reads` says that the later one reads what the earlier one wrote."""

    earlier: Integers
    later: Integers
    reads: NDArray[np.bool_]


def find(accesses: Accesses) -> Hazards:
    """For every row: a use follows the last write before it, and a read precedes the next write.

    All other orders that matter follow from these. A pair may be given many times, and an
    instruction that reads what it writes is paired with itself.
    """
    order, cells = _by_cell(accesses)
    instruction, writes = accesses.instruction[order], accesses.writes[order]
    # The uses of a cell are now together, and in order. The writes get a blank at either end.
    written = np.flatnonzero(writes)
    writer, written_cell = (np.pad(x[written], 1, constant_values=-1) for x in (instruction, cells))
    last = np.cumsum(writes) - writes
    after = np.flatnonzero(written_cell[last] == cells)
    following = last + 1
    before = np.flatnonzero((written_cell[following] == cells) & ~writes)
    return Hazards(
        np.concatenate([writer[last[after]], instruction[before]]),
        np.concatenate([instruction[after], writer[following[before]]]),
        np.pad(~writes[after], (0, len(before))),
    )


def _by_cell(accesses: Accesses) -> tuple[Integers, Integers]:
    """Each use of a cell, as its access and its cell. A cell is rows that no access divides."""
    _, _, first, rows, segments, stride = accesses
    joined = stride == rows
    rows, segments = np.where(joined, rows * segments, rows), np.where(joined, 1, segments)
    access, segment = _expand(segments)
    starts = first[access] + segment * stride[access]
    edges, cell = np.unique(np.stack([starts, starts + rows[access]]), return_inverse=True)
    low, high = cell.reshape(2, -1)
    interval, step = _expand(high - low)
    # numpy sorts 16-bit numbers several times as quickly.
    cells = (low[interval] + step).astype(np.min_scalar_type(len(edges)))
    order = np.argsort(cells, kind="stable")
    return access[interval[order]], cells[order].astype(np.int64)


def _expand(counts: Integers) -> tuple[Integers, Integers]:
    """Every (i, j) with j below counts[i]."""
    # On a 32-bit board, numpy refuses 64-bit numbers of repeats.
    repeats = counts.astype(np.intp, copy=False)
    outer = np.arange(len(counts)).repeat(repeats)
    return outer, np.arange(len(outer)) - (np.cumsum(counts) - counts).repeat(repeats)
