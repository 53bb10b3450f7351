"""Where values are, in rows: tiles of the scratchpad and vectors in main memory."""

from collections.abc import Sequence
from typing import NamedTuple

from ciphermill_overlay.isa import Space


class Tile(NamedTuple):
    """Consecutive rows of the scratchpad."""

    row: int
    rows: int

    def cut(self, start: int, rows: int) -> "Tile":
        return Tile(self.row + start, rows)

    def split(self, count: int) -> list["Tile"]:
        rows = self.rows // count
        return [self.cut(i * rows, rows) for i in range(count)]


class Vector(NamedTuple):
    """Consecutive rows of main memory, which read as zeros past their end."""

    space: Space
    row: int
    rows: int
    key_part: int = 0

    def cut(self, start: int, rows: int) -> "Vector":
        return self._replace(row=self.row + start, rows=rows)

    def split(self, count: int) -> list["Vector"]:
        rows = self.rows // count
        return [self.cut(i * rows, rows) for i in range(count)]


class Window(NamedTuple):
    """The segments of a vector that lie end to end in a tile."""

    start: int
    rows: int
    segments: int = 1
    stride: int = 0


def across(vectors: Sequence[Vector], window: Window) -> tuple[Vector, Window]:
    """One segment from each of several evenly spaced vectors, as a window on one vector."""
    first, last = vectors[0], vectors[-1]
    stride = vectors[1].row - first.row if len(vectors) > 1 else 0
    assert all(vector.row == first.row + i * stride for i, vector in enumerate(vectors))
    whole = first.cut(0, last.row + last.rows - first.row)
    return whole, Window(window.start, window.rows, len(vectors), stride)


def floor_power(value: int) -> int:
    return 1 << value.bit_length() >> 1


def ceil_power(value: int) -> int:
    return 1 << (value - 1).bit_length()


def log2(power: int) -> int:
    return power.bit_length() - 1


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)
