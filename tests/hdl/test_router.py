"""The router, on small chips made up here. A real build has nextpnr check each of its switches."""

import random
from itertools import pairwise, product
from pathlib import Path

import pytest

from ciphermill_core.errors import UnavailableError
from overlay.boards import compiled, router
from overlay.boards.netlist import DSP, FLIP_FLOP, RAM, Netlist

PROGRAM = Path(__file__).with_name("route_grid.cpp")


class Design:
    def __init__(self):
        self.wires, self.edges, self.cells, self.sinks = [], {}, {}, set()

    def wire(self, x=0, y=0, constant=0):
        self.wires.append((x, y, constant))
        return len(self.wires) - 1

    def cell(self, kind, port, direction, net, wire):
        self.cells[f"cell{len(self.cells)}"] = {
            "type": kind,
            "attributes": {},
            "connections": {port: [net]},
            "port_directions": {port: direction},
            "wires": {port: str(wire)},
        }

    def connect(self, net, source, sinks, driver=FLIP_FLOP, user=FLIP_FLOP, port="D"):
        self.cell(driver, "Y", "output", net, source)
        for sink in sinks:
            self.cell(user, port, "input", net, sink)
            self.sinks.add((net, sink))

    def route(self, log=None):
        """Each sink's route, once all are shown to be legal."""
        netlist = Netlist(self.cells)
        nets = router.sources_of_nets(netlist)
        rows = [(len(self.wires), len(self.edges)), *self.wires]
        rows += [(*ends, delay) for ends, delay in self.edges.items()]
        lines = [*(" ".join(map(str, row)) for row in rows), *router.describe(netlist, nets)]
        printed = compiled.run(PROGRAM, "\n".join(lines), log, router.FAILURE)
        routes, owners, drivers = {}, {}, {}
        for number, *route in (map(int, line.split()) for line in printed.splitlines()):
            net, source = list(nets.items())[number]
            if source in ("GND", "VCC"):
                assert self.wires[route[0]][2] == 1 + (source == "VCC")
            else:
                assert route[0] == int(source)
            assert all(owners.setdefault(wire, net) == net for wire in route)
            assert all(drivers.setdefault(after, wire) == wire for wire, after in pairwise(route))
            assert set(pairwise(route)) <= self.edges.keys()
            routes[net, route[-1]] = route
        assert routes.keys() == self.sinks
        return {sink: route for (_, sink), route in routes.items()}

    def delay(self, route):
        return sum(self.edges[step] for step in pairwise(route))


@pytest.mark.parametrize("seed", range(3))
def test_crowded_nets_and_constants_get_wires_of_their_own(seed, tmp_path):
    design, rng, size = Design(), random.Random(seed), 10
    boxes = {at: [design.wire(*at) for _ in range(3)] for at in product(range(size), repeat=2)}
    for a, b in product(boxes, repeat=2):
        if abs(a[0] - b[0]) + abs(a[1] - b[1]) == 1:
            design.edges.update(dict.fromkeys(product(boxes[a], boxes[b]), 100))

    def pin(at, is_output=False, constant=0):
        new = design.wire(*at, constant)
        design.edges.update({(new, w) if is_output else (w, new): 50 for w in boxes[at]})
        return new

    for at, constant in product(boxes, (1, 2)):
        pin(at, True, constant)
    free = rng.sample(sorted(boxes), len(boxes))
    for net in range(2, 16):
        design.connect(net, pin(free.pop(), True), [pin(free.pop()) for _ in range(2)])
    for net, kind in ((20, "PSEUDO_GND"), (21, "PSEUDO_VCC")):
        design.connect(net, None, [pin(free.pop()) for _ in range(4)], driver=kind)
    with (tmp_path / "log").open("w") as log:
        design.route(log)
    assert " 0 overused" not in (tmp_path / "log").read_text().splitlines()[0]


def two_ways(slow_delay):
    """Two sources reach two sinks through a fast wire or a slow one."""
    design = Design()
    sources, sinks, (fast, slow) = ([design.wire(), design.wire()] for _ in range(3))
    for middle, delay in ((fast, 50), (slow, slow_delay)):
        design.edges.update({(source, middle): delay for source in sources})
        design.edges.update({(middle, sink): 50 for sink in sinks})
    # As on a chip, the wires between sites lie on loops.
    design.edges.update({(fast, slow): 5000, (slow, fast): 5000})
    return design, sources, sinks, fast


@pytest.mark.parametrize("urgent", [0, 1])
def test_the_longer_path_gets_the_faster_wire(urgent):
    design, sources, sinks, fast = two_ways(600)
    for i in (0, 1):
        design.connect(i + 2, sources[i], [sinks[i]], driver=DSP if i == urgent else FLIP_FLOP)
    assert fast in design.route()[sinks[urgent]]


def test_a_block_rams_data_takes_a_wire_slow_enough_for_its_hold_time():
    design, sources, sinks, _ = two_ways(600)
    design.connect(2, sources[0], [sinks[0]], user=RAM, port="DIADI0")
    assert design.delay(design.route()[sinks[0]]) == 650


@pytest.mark.parametrize(("cut", "reason"), [(0, "nets still share 4"), (4, "no route reaches")])
def test_a_design_that_cannot_route_is_refused_with_the_reason(cut, reason, tmp_path):
    design, sources, sinks, fast = two_ways(600)
    design.edges = {
        (a, b): delay
        for (a, b), delay in design.edges.items()
        if b not in sinks or (a == fast and a != cut)
    }
    for i in (0, 1):
        design.connect(i + 2, sources[i], [sinks[i]])
    with (tmp_path / "log").open("w") as log, pytest.raises(UnavailableError, match="not route"):
        design.route(log)
    assert reason in (tmp_path / "log").read_text()
