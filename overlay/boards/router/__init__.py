"""Route a placed netlist on nextpnr's own graph of the chip.

nextpnr's routers take far longer, and do not know the delays of DSP blocks or of LUT memories.
nextpnr still routes the clock, checks every switch, and times the result.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from overlay.boards import compiled, delays
from overlay.boards.netlist import CONSTANTS, Netlist

_PROGRAM = Path(__file__).with_name("route.cpp")
FAILURE = "the design does not route"


def sources() -> list[str]:
    return compiled.sources(_PROGRAM.parent)


def route(placed: dict[str, Any], database: Path, log: TextIO | None) -> dict[int, list[str]]:
    """For each net, nextpnr's names for its sources and switches, each after what drives it.

    The cells are as in a packed netlist, and have a `place` and their ports' `wires` too.
    """
    netlist = Netlist(placed)
    places = [
        f"{cell['place']} {netlist.remembers(name):d}"
        for name, cell in placed.items()
        if cell["type"] not in CONSTANTS
    ]
    nets = sources_of_nets(netlist)
    problem = "\n".join([str(len(places)), *places, *describe(netlist, nets)])
    lines = compiled.run(_PROGRAM, problem, log, FAILURE, database).splitlines()
    return {net: line.split() for net, line in zip(nets, lines, strict=True)}


def sources_of_nets(netlist: Netlist) -> dict[int, str]:
    """Each net's first wire, or GND or VCC. The clock is left out."""
    wires = {
        net: netlist.cells[cell]["wires"][port] for net, (cell, port) in netlist.drivers.items()
    }
    for kind, name in CONSTANTS.items():
        wires.update((netlist.net(cell, "Y"), name) for cell in netlist.of_type(kind))
    return wires


def describe(netlist: Netlist, nets: dict[int, str]) -> Iterator[str]:
    """The lines that `read_nets` reads, in negotiate.h."""
    signals = [(pin, user) for net, pin in netlist.drivers.items() for user in netlist.users[net]]
    connections = [timed[1:] for timed in delays.in_order_of_paths(netlist, signals)]
    # A constant is on no path: it starts and ends at a cell that is not there.
    nowhere = len(netlist.cells)
    for net in (net for net in nets if net not in netlist.drivers):
        connections += [(user, (nowhere, nowhere, 0, 0, 1, 0)) for user in netlist.users[net]]
    numbers = {net: number for number, net in enumerate(nets)}
    yield f"{nowhere + 1} {len(nets)} {len(connections)}"
    yield from nets.values()
    for (cell, port), timing in connections:
        fields = " ".join(str(int(field)) for field in timing)
        yield f"{numbers[netlist.net(cell, port)]} {netlist.cells[cell]['wires'][port]} {fields}"
