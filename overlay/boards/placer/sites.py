"""Where a Zynq-7020's slices, DSP blocks, block RAMs and processor's pins lie."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from overlay.boards.placer.blocks import Grid

# A wire costs about this much to cross a column and a row of the chip's switch boxes.
COLUMN, ROW = 5, 3
_GRIDS = {"SLICE": Grid.SLICES, "DSP48": Grid.DSPS, "RAMB18": Grid.RAMS}
# The processor's pins meet one column of switch boxes, in three runs that start at these rows.
_PROCESSOR_COLUMN, _PROCESSOR_ROWS = 18, {"PSS1": 50, "PSS": 90, "PSS2": 110}


class Site(NamedTuple):
    grid: Grid
    column: int
    row: int
    has_memory: bool
    x: int
    y: int
    # nextpnr's name for it.
    name: str


def sites(database: Path, die: str) -> list[Site]:
    found = []
    for label, tile in json.loads((database / die / "tilegrid.json").read_text("utf-8")).items():
        x, y = _coordinates(label)
        for site, kind in tile["sites"].items():
            if (prefix := site.partition("_")[0]) in _GRIDS:
                grid, (column, row) = _GRIDS[prefix], _coordinates(site)
                # A tile has two slices side by side, or two hard blocks in a height of five rows.
                right, up = (column % 2, 0) if grid is Grid.SLICES else (0, row % 2)
                height = y if grid is Grid.SLICES else y + 1 + 2 * up
                name = f"X{tile['grid_x']}Y{tile['grid_y']}/{prefix}_X{right}Y{up}"
                found.append(
                    Site(grid, column, row, kind == "SLICEM", COLUMN * x, ROW * height, name)
                )
    return found


def processor_pins(database: Path) -> dict[str, tuple[int, int]]:
    """nextpnr puts them all in one place, though they spread over a hundred rows."""
    found = {}
    for line in (database / "ppips_pss2.db").read_text("utf-8").splitlines():
        pin = re.search(r"\.PS7_(\w+)", line)
        wire = re.search(r"\.(PSS\d?)_(?:IMUX_B|LOGIC_OUTS)\d+_(\d+)", line[4:])
        if pin and wire:
            row = _PROCESSOR_ROWS[wire[1]] + int(wire[2])
            found[pin[1]] = (COLUMN * _PROCESSOR_COLUMN, ROW * row)
    return found


def _coordinates(name: str) -> tuple[int, int]:
    ((x, y),) = re.findall(r"_X(\d+)Y(\d+)$", name)
    return int(x), int(y)
