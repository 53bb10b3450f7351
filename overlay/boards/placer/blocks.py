"""Group the cells of nextpnr's packed netlist into the blocks that the annealer moves."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from enum import IntEnum

from ciphermill_core.errors import UnavailableError
from overlay.boards.netlist import CARRY, DSP, FLIP_FLOP, GLOBAL, LUT, MUX, PROCESSOR, RAM, Netlist

LETTERS = "ABCD"


class Grid(IntEnum):
    SLICES = 0
    DSPS = 1
    RAMS = 2


class Shape(IntEnum):
    WHOLE = 0  # takes a site to itself
    LUT = 1  # a LUT, and perhaps the flip-flop that it drives
    FLIP_FLOP = 2
    FIXED = 3


@dataclass(eq=False)
class Block:
    shape: Shape
    # Each cell's place in the site. The small shapes are written as if they took position A.
    cells: dict[str, str] = field(default_factory=dict)
    grid: Grid = Grid.SLICES
    needs_memory: bool = False
    # The enable and the reset of its flip-flops.
    controls: tuple[int, int] | None = None
    above: "Block | None" = None


def group(netlist: Netlist) -> list[Block]:
    blocks = [*_carry_chains(netlist), *_wide_tables(netlist), *_memories(netlist)]
    blocks += [Block(Shape.WHOLE, {c: "DSP48E1"}, Grid.DSPS) for c in netlist.of_type(DSP)]
    blocks += [Block(Shape.WHOLE, {c: "RAMB18E1"}, Grid.RAMS) for c in netlist.of_type(RAM)]
    taken = {cell for block in blocks for cell in block.cells}
    for cell in netlist.of_type(LUT):
        if cell not in taken:
            shifts = netlist.primitive(cell).startswith("SRL")
            # A slice's shift registers share one enable.
            shape = Shape.WHOLE if shifts and netlist.source(cell, "WE") else Shape.LUT
            blocks.append(Block(shape, {cell: "A6LUT"}, needs_memory=shifts))
    owners = {cell: block for block in blocks for cell in block.cells}
    blocks += filter(None, (_add_flip_flop(netlist, c, owners) for c in netlist.of_type(FLIP_FLOP)))

    placed = {cell for block in blocks for cell in block.cells}
    for name, cell in netlist.cells.items():
        if name not in placed and cell["type"] not in (*GLOBAL, PROCESSOR):
            raise UnavailableError(f"the placer has no rule for {name}, a {cell['type']}")
    return blocks


def _carry_chains(netlist: Netlist) -> list[Block]:
    """nextpnr's packer has given each bit of a CARRY4 its own two halves of a LUT."""
    blocks = {cell: Block(Shape.WHOLE, {cell: "CARRY4"}) for cell in netlist.of_type(CARRY)}
    for cell, block in blocks.items():
        for bit, letter in enumerate(LETTERS):
            for port, half in (("S", "6LUT"), ("DI", "5LUT")):
                if lut := netlist.source(cell, f"{port}{bit}"):
                    block.cells[lut] = letter + half
        if below := netlist.source(cell, "CIN"):
            blocks[below].above = block
    return list(blocks.values())


def _wide_tables(netlist: Netlist) -> list[Block]:
    blocks = []
    for cell in netlist.of_type(MUX):
        if netlist.primitive(cell) == "MUXF8":
            blocks.append(block := Block(Shape.WHOLE, {cell: "F8MUX"}))
            for port, place, letters in (("1", "F7AMUX", "BA"), ("0", "F7BMUX", "DC")):
                block.cells[half := str(netlist.source(cell, port))] = place
                for choice, letter in enumerate(letters):
                    block.cells[str(netlist.source(half, str(choice)))] = f"{letter}6LUT"
    return blocks


def _memories(netlist: Netlist) -> list[Block]:
    """The packer cuts a RAM32M into eight halves of LUTs, and names each after its place."""
    blocks: dict[str, Block] = defaultdict(lambda: Block(Shape.WHOLE, needs_memory=True))
    for cell in netlist.of_type(LUT):
        if netlist.primitive(cell).startswith("RAM"):
            if not (found := re.fullmatch(r"(.*)/DPR([0-3])_([01])", cell)):
                raise UnavailableError(f"the placer has no rule for the LUT memory {cell}")
            blocks[found[1]].cells[cell] = f"{LETTERS[int(found[2])]}{5 + int(found[3])}LUT"
    return list(blocks.values())


def _add_flip_flop(netlist: Netlist, cell: str, owners: dict[str, Block]) -> Block | None:
    """Put it behind the cell that drives it, or else return a block of its own."""
    controls = (netlist.net(cell, "CE"), netlist.net(cell, "SR"))
    driver = netlist.drivers.get(data := netlist.net(cell, "D"))
    if driver and (block := owners.get(driver.cell)) and block.controls in (None, controls):
        source, is_only_user = block.cells[driver.cell], len(netlist.users[data]) == 1
        place = None
        if source.endswith("6LUT"):
            place = f"{source[0]}FF"
        elif source.endswith("5LUT") and is_only_user:
            place = f"{source[0]}5FF"
        elif source == "CARRY4" and driver.port[0] == "O":
            place = f"{LETTERS[int(driver.port[1])]}FF"
        if place and place not in block.cells.values():
            block.cells[cell], block.controls = place, controls
            return None
    return Block(Shape.FLIP_FLOP, {cell: "AFF"}, controls=controls)
