"""Place a packed netlist: roughly by gradient descent, and then by simulated annealing.

nextpnr's own placers know neither the delays of DSP blocks nor where the processor's pins are, and
leave this design's wires too long to route well. nextpnr still checks that the result is legal.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from overlay.boards import compiled, delays
from overlay.boards.netlist import Netlist, Pin
from overlay.boards.placer import blocks as cells
from overlay.boards.placer import rough
from overlay.boards.placer.blocks import Block, Shape
from overlay.boards.placer.sites import Site

_ANNEALER = Path(__file__).with_name("anneal.cpp")


def sources() -> list[str]:
    return compiled.sources(_ANNEALER.parent)


def place(
    packed: dict[str, Any],
    sites: Sequence[Site],
    processor_pins: Mapping[str, tuple[int, int]],
    *,
    seed: int,
    effort: int,
    aim_mhz: float,
    log: TextIO | None = None,
) -> dict[str, str]:
    """nextpnr's name for each cell's place. `effort` is the moves a block at each temperature."""
    netlist = Netlist(packed)
    blocks = cells.group(netlist)
    lines = _problem(netlist, blocks, sites, processor_pins, seed)
    text = "\n".join(" ".join(str(int(number)) for number in line) for line in lines)
    problem = f"{seed} {effort} {1e6 / aim_mhz}\n{text}\n"
    found = compiled.run(_ANNEALER, problem, log, "the design does not fit the chip's sites")
    held: dict[Site, list[Block]] = defaultdict(list)
    for block, site in zip(blocks, found.split(), strict=False):
        held[sites[int(site)]].append(block)
    return {cell: f"{site.name}.{at}" for site, some in held.items() for cell, at in _seat(some)}


def _problem(
    netlist: Netlist,
    blocks: Sequence[Block],
    sites: Sequence[Site],
    processor_pins: Mapping[str, tuple[int, int]],
    seed: int,
) -> Iterator[Sequence[int]]:
    """The annealer's input. Each pin of the processor is a fixed block, after the others."""
    numbers = {block: number for number, block in enumerate(blocks)}
    homes = {cell: number for block, number in numbers.items() for cell in block.cells}
    pins = {port: number for number, port in enumerate(processor_pins, len(blocks))}
    controls = {found: i for i, found in enumerate(dict.fromkeys(b.controls for b in blocks))}

    def is_placed(pin: Pin) -> bool:
        return pin.cell in homes or pin.port in pins

    def home(pin: Pin) -> int:
        return homes[pin.cell] if pin.cell in homes else pins[pin.port]

    signals, connections = [], []
    for net, driver in netlist.drivers.items():
        users = [user for user in netlist.users[net] if is_placed(user)]
        if is_placed(driver):
            connections += [(driver, user) for user in users]
            if len(ends := dict.fromkeys(map(home, [driver, *users]))) > 1:
                signals.append(list(ends))
    points = rough.place(blocks, list(processor_pins.values()), signals, sites, seed)

    yield len(netlist.cells), len(sites), len(blocks) + len(pins), len(signals), len(connections)
    yield from (site[:6] for site in sites)
    for b, point in zip(blocks, points.T, strict=True):
        control = controls[b.controls] if b.controls else -1
        above = numbers[b.above] if b.above else -1
        yield b.shape, b.grid, b.needs_memory, control, above, *point
    yield from ((Shape.FIXED, 0, 0, -1, -1, *at) for at in processor_pins.values())
    yield from ([len(ends), *ends] for ends in signals)
    for driver, user, timing in delays.in_order_of_paths(netlist, connections):
        yield home(driver), home(user), *timing


def _seat(blocks: Sequence[Block]) -> Iterator[tuple[str, str]]:
    """Give one site's blocks their positions, A to D."""
    if blocks[0].shape is Shape.WHOLE:
        yield from blocks[0].cells.items()
        return
    # Shift registers fill the positions from one end, and lone flip-flops from the other.
    luts = sorted((b for b in blocks if b.shape is Shape.LUT), key=lambda b: not b.needs_memory)
    used = set()
    for letter, block in zip(cells.LETTERS[::-1], luts, strict=False):
        for cell, at in block.cells.items():
            used.add(letter + at[1:])
            yield cell, letter + at[1:]
    lone = (cell for block in blocks if block.shape is Shape.FLIP_FLOP for cell in block.cells)
    for letter, cell in zip(cells.LETTERS, lone, strict=False):
        yield cell, f"{letter}5FF" if f"{letter}FF" in used else f"{letter}FF"
