"""Hands out the scratchpad's rows."""

from ciphermill_core.errors import UnsupportedError
from ciphermill_overlay.programs.places import Tile, ceil_div


class Half:
    """One half of the scratchpad, given out in a circle.

    A tile therefore lands on the rows that were freed longest ago, and the load that fills it
    can run far ahead of the lanes.
    """

    def __init__(self, first: int, rows: int) -> None:
        self.first, self.rows = first, rows
        self._taken: set[Tile] = set()
        self._next = first

    def take(self, rows: int, align: int | None = None) -> Tile:
        """By default, aligned to the largest power of two that divides `rows`."""
        align = align or rows & -rows
        for row in (self._next, self.first):
            row = ceil_div(row, align) * align
            for other in sorted(self._taken):
                if row < other.row + other.rows and other.row < row + rows:
                    row = ceil_div(other.row + other.rows, align) * align
            if row + rows <= self.first + self.rows:
                self._taken.add(Tile(row, rows))
                self._next = row + rows
                return Tile(row, rows)
        raise UnsupportedError("the overlay's scratchpad is too small for this work")

    def free(self, *tiles: Tile) -> None:
        for tile in tiles:
            self._taken.remove(tile)
