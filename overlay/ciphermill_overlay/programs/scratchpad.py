"""Hands out the scratchpad's rows."""

from ciphermill_core.errors import UnsupportedError
from ciphermill_overlay.programs.places import Tile, ceil_div, ceil_power

# A half remembers when each of this many equal cells was last used.
_CELLS = 16


class Half:
    """One half of the scratchpad.

    A tile lands on the rows that were freed longest ago, so that the load that fills it can run
    far ahead of the lanes. Tiles of whole cells are placed so exactly, and the rest in a circle.
    """

    def __init__(self, first: int, rows: int) -> None:
        self.first, self.rows = first, rows
        self._taken: set[Tile] = set()
        self._next = first
        self._cell_rows = ceil_power(rows) // _CELLS
        # Time is the rows freed so far.
        self._now, self._idle_since = 0, [0] * _CELLS

    def take(self, rows: int, align: int | None = None) -> Tile:
        """By default, aligned to the largest power of two that divides `rows`."""
        align = align or rows & -rows
        if align % self._cell_rows == 0:
            _, row = min(self._free_places(rows, align))
            return self._claim(Tile(row, rows))
        for row in (self._next, self.first):
            row = ceil_div(row, align) * align
            for other in sorted(self._taken):
                if row < other.row + other.rows and other.row < row + rows:
                    row = ceil_div(other.row + other.rows, align) * align
            if row + rows <= self.first + self.rows:
                return self._claim(Tile(row, rows))
        raise _too_small()

    def take_for_result(self, rows: int) -> Tile:
        """For the lanes to write. They can use rows that they have only just left; loads cannot."""
        if rows % self._cell_rows:
            return self.take(rows)
        places, now = self._free_places(rows, rows & -rows), self._now
        *_, row = min((used > now, abs(now - used), row) for used, row in places)
        return self._claim(Tile(row, rows))

    def take_last(self, rows: int) -> Tile:
        """The last rows that are free. A tile that stays long is in no one's way there."""
        end = self.first + self.rows
        for other in sorted(self._taken, reverse=True):
            if other.row + other.rows > end - rows:
                end = other.row
        if end - rows < self.first:
            raise _too_small()
        tile = Tile(end - rows, rows)
        self._taken.add(tile)
        return tile

    def note_store(self, tile: Tile) -> None:
        """A store still reads the tile for some time after the lanes have left it."""
        self._use_until(tile, self._now + 2 * tile.rows + 1)

    def free(self, *tiles: Tile) -> None:
        for tile in tiles:
            self._taken.remove(tile)
            self._now += tile.rows
            self._use_until(tile, self._now)

    def _claim(self, tile: Tile) -> Tile:
        self._taken.add(tile)
        self._next = tile.row + tile.rows
        return tile

    def _free_places(self, rows: int, align: int) -> list[tuple[int, int]]:
        """When each was last used, and its first row. `align` is whole cells."""
        size, times = self._cell_rows, self._idle_since
        busy, mask, cells = 0, (1 << rows) - 1, ceil_div(rows, size)
        for row, count in self._taken:
            busy |= (1 << count) - 1 << row - self.first
        places = [
            (max(times[start // size : start // size + cells]), self.first + start)
            for start in range(0, self.rows - rows + 1, align)
            if not busy >> start & mask
        ]
        if not places:
            raise _too_small()
        return places

    def _use_until(self, tile: Tile, time: int) -> None:
        start, size, times = tile.row - self.first, self._cell_rows, self._idle_since
        for cell in range(start // size, (start + tile.rows - 1) // size + 1):
            if times[cell] < time:
                times[cell] = time


def _too_small() -> UnsupportedError:
    return UnsupportedError("the overlay's scratchpad is too small for this work")
