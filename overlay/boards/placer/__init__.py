"""Place a packed netlist: roughly by gradient descent, and then by simulated annealing.

nextpnr's own placers know neither the delays of DSP blocks nor where the processor's pins are, and
leave this design's wires too long to route well. nextpnr still checks that the result is legal.
"""

import subprocess
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, TextIO

from ciphermill_core.errors import UnavailableError
from ciphermill_overlay import tools
from overlay.boards.placer import blocks as cells
from overlay.boards.placer import rough
from overlay.boards.placer.blocks import Block, Netlist, Pin, Shape
from overlay.boards.placer.sites import Site

_ANNEALER = Path(__file__).with_name("anneal.cpp")
# Rough delays in picoseconds, only to tell long paths from short: from the clock to a cell's
# output, and from an input to the output or to the clock.
_DELAYS = {
    cells.LUT: (0, 125),
    cells.CARRY: (0, 550),
    cells.MUX: (0, 250),
    cells.FLIP_FLOP: (350, 100),
    cells.DSP: (2300, 1930),
    cells.RAM: (2450, 600),
    cells.PROCESSOR: (1500, 1040),
}
_LUT_MEMORY, _ALONG_CARRY_CHAIN = (1400, 600), 115
# A block RAM's data has a long hold time, and the router lengthens no wire to meet it.
_LEAST_DISTANCE_TO_RAM = 20


def sources() -> list[str]:
    """All that decides a placement, beside the arguments of `place`."""
    files = sorted([_ANNEALER, *_ANNEALER.parent.glob("*.py")])
    return [path.read_text("utf-8") for path in files]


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
    done = subprocess.run(
        _annealer(),
        input=f"{seed} {effort} {1e6 / aim_mhz}\n{text}\n",
        stdout=subprocess.PIPE,
        stderr=log,
        text=True,
        check=False,
    )
    if done.returncode:
        raise UnavailableError("the design does not fit the chip's sites")
    held: dict[Site, list[Block]] = defaultdict(list)
    for block, site in zip(blocks, done.stdout.split(), strict=False):
        held[sites[int(site)]].append(block)
    return {cell: f"{site.name}.{at}" for site, some in held.items() for cell, at in _seat(some)}


def _annealer() -> Path:
    def make(_: Path, target: Path) -> None:
        need = "the placer needs a C++17 compiler"
        tools.run("c++", "-std=c++17", "-O2", _ANNEALER, "-o", target, need=need)

    return tools.cached("anneal", [_ANNEALER.read_text("utf-8")], make)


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
    cell_numbers = {cell: number for number, cell in enumerate(netlist.cells)}
    controls = {found: i for i, found in enumerate(dict.fromkeys(b.controls for b in blocks))}

    def home(pin: Pin) -> int | None:
        return homes.get(pin.cell, pins.get(pin.port))

    signals, connections = [], []
    for net, driver in netlist.drivers.items():
        users = [user for user in netlist.users[net] if home(user) is not None]
        if home(driver) is not None:
            connections += [(driver, user) for user in users]
            if len(ends := dict.fromkeys(map(home, [driver, *users]))) > 1:
                signals.append(list(ends))
    points = rough.place(blocks, list(processor_pins.values()), signals, sites, seed)

    yield len(cell_numbers), len(sites), len(blocks) + len(pins), len(signals), len(connections)
    yield from (site[:6] for site in sites)
    for b, point in zip(blocks, points.T, strict=True):
        control, above = controls[b.controls] if b.controls else -1, numbers.get(b.above, -1)
        yield b.shape, b.grid, b.needs_memory, control, above, *point
    yield from ((Shape.FIXED, 0, 0, -1, -1, *at) for at in processor_pins.values())
    yield from ([len(ends), *ends] for ends in signals)
    for driver, user, *timing in _in_order_of_paths(netlist, connections):
        yield cell_numbers[driver.cell], cell_numbers[user.cell], home(driver), home(user), *timing


def _in_order_of_paths(
    netlist: Netlist, connections: Sequence[tuple[Pin, Pin]]
) -> list[tuple[Pin, Pin, int, int, bool, int]]:
    """Each with the fields that the annealer's `Connection` has for its timing."""
    timed, inputs = [], {cell: [] for cell in netlist.cells}
    for driver, user in connections:
        source, sink = (netlist.cells[pin.cell]["type"] for pin in (driver, user))
        remembers = netlist.primitive(driver.cell).startswith(("SRL", "RAMD"))
        launch, _ = _LUT_MEMORY if remembers else _DELAYS[source]
        writes = sink == cells.LUT and user.port[0] != "A"
        is_register, delay = _LUT_MEMORY if writes else _DELAYS[sink]
        delay = _ALONG_CARRY_CHAIN if user.port == "CIN" else delay
        least = _LEAST_DISTANCE_TO_RAM * (sink == cells.RAM and user.port.startswith("DI"))
        timed.append((driver, user, launch, delay, bool(is_register), least))
        if not is_register:
            inputs[user.cell].append(driver.cell)
    order = {cell: rank for rank, cell in enumerate(TopologicalSorter(inputs).static_order())}
    return sorted(timed, key=lambda connection: order[connection[0].cell])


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
