"""The cells' rough delays, by which the placer and the router tell long paths from short.

They only steer. The clock comes from nextpnr's timing of the result, and from `paths.py`.
"""

from collections.abc import Sequence
from graphlib import TopologicalSorter

from overlay.boards import netlist as kinds
from overlay.boards.netlist import Netlist, Pin

# In picoseconds: from the clock to a cell's output, and from an input to the output or the clock.
_DELAYS = {
    kinds.LUT: (0, 125),
    kinds.CARRY: (0, 500),
    kinds.MUX: (0, 250),
    kinds.FLIP_FLOP: (350, 100),
    kinds.DSP: (2300, 1930),
    kinds.RAM: (2450, 600),
    kinds.PROCESSOR: (1500, 1040),
    kinds.CLOCK_BUFFER: (0, 0),
}
_LUT_MEMORY, _ALONG_CARRY_CHAIN, _OUT_OF_CARRY_CHAIN = (1450, 600), 115, 170
# A block RAM's data has a long hold time, which only a slow wire meets.
_LEAST_WIRE_TO_RAM = 550


def in_order_of_paths(
    netlist: Netlist, connections: Sequence[tuple[Pin, Pin]]
) -> list[tuple[Pin, Pin, tuple[int, ...]]]:
    """Each with the fields that `TimedConnection` reads, in connection.h."""
    numbers = {cell: number for number, cell in enumerate(netlist.cells)}
    inputs: dict[str, list[str]] = {cell: [] for cell in netlist.cells}
    timed: list[tuple[Pin, Pin, tuple[int, ...]]] = []
    for driver, user in connections:
        source, sink = (netlist.cells[pin.cell]["type"] for pin in (driver, user))
        launch, _ = _LUT_MEMORY if netlist.remembers(driver.cell) else _DELAYS[source]
        writes = sink == kinds.LUT and user.port[0] != "A"
        has_register, delay = _LUT_MEMORY if writes else _DELAYS[sink]
        if user.port == "CIN":
            delay = _ALONG_CARRY_CHAIN
        elif source == kinds.CARRY:
            delay += _OUT_OF_CARRY_CHAIN
        least = _LEAST_WIRE_TO_RAM * (sink == kinds.RAM and user.port.startswith("DI"))
        ends = (numbers[driver.cell], numbers[user.cell])
        timed.append((driver, user, (*ends, launch, delay, bool(has_register), least)))
        if not has_register:
            inputs[user.cell].append(driver.cell)
    order = {cell: rank for rank, cell in enumerate(TopologicalSorter(inputs).static_order())}
    return sorted(timed, key=lambda connection: order[connection[0].cell])
