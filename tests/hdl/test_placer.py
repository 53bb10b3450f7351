"""The placer, on a small netlist and a small chip made up here."""

from collections import defaultdict
from itertools import pairwise

import pytest

from ciphermill_core.errors import UnavailableError
from overlay.boards import placer
from overlay.boards.placer.blocks import Grid
from overlay.boards.placer.sites import Site

STAGES, CHAIN = 60, 5
PINS = {"IN": (0, 0), "OUT": (95, 57)}


def chip(columns=20, rows=20):
    """Every fourth column of slices can be memory."""
    return [
        Site(Grid.SLICES, x, y, x % 4 == 0, 5 * x, 3 * y, f"{x},{y}")
        for x in range(columns)
        for y in range(rows)
    ]


def netlist():
    """A pipeline from one of the processor's pins to another, and an adder beside it."""
    cells, nets = {}, defaultdict(lambda: len(nets) + 2)

    def add(name, kind, primitive, outputs, **inputs):
        cells[name] = {
            "type": kind,
            "attributes": {"X_ORIG_TYPE": primitive},
            "connections": {port: [nets[net]] for port, net in {**inputs, **outputs}.items()},
            "port_directions": dict.fromkeys(inputs, "input") | dict.fromkeys(outputs, "output"),
        }

    add("ps", "PS7_PS7", "PS7", {"IN": "r0"}, OUT=f"r{STAGES}")
    for i in range(STAGES):
        add(f"lut{i}", "SLICE_LUTX", "LUT1" if i % 10 else "SRL16E", {"O6": f"l{i}"}, A1=f"r{i}")
        add(f"ff{i}", "SLICE_FFX", "FDRE", {"Q": f"q{i}"}, D=f"l{i}", CE=f"enable{i // 7}")
        add(f"lone{i}", "SLICE_FFX", "FDRE", {"Q": f"r{i + 1}"}, D=f"q{i}", CE=f"enable{i % 2}")
    for i in range(CHAIN):
        add(f"sum{i}", "SLICE_LUTX", "LUT1", {"O6": f"s{i}"}, A1=f"r{30 + i}")
        add(f"carry{i}", "CARRY4", "CARRY4", {"CO3": f"c{i + 1}"}, S2=f"s{i}", CIN=f"c{i}")
    return cells


def place(cells, sites, seed=1):
    return placer.place(cells, sites, PINS, seed=seed, effort=20, aim_mhz=100)


@pytest.mark.parametrize("seed", range(3))
def test_a_placement_is_legal_and_short(seed):
    cells = netlist()
    places = place(cells, chip(), seed)
    assert set(places) == set(cells) - {"ps"}
    assert len(set(places.values())) == len(places)
    at = {cell: tuple(map(int, where.split(".")[0].split(","))) for cell, where in places.items()}

    x, y = at["carry0"]
    for i in range(CHAIN):
        assert places[f"carry{i}"] == f"{x},{y + i}.CARRY4"
        assert places[f"sum{i}"] == f"{x},{y + i}.C6LUT"
    enables = defaultdict(set)
    for i in range(STAGES):
        assert places[f"ff{i}"] == places[f"lut{i}"].replace("6LUT", "FF")
        assert i % 10 or at[f"lut{i}"][0] % 4 == 0
        for cell in (f"ff{i}", f"lone{i}"):
            enables[at[cell]].add(cells[cell]["connections"]["CE"][0])
    assert {len(found) for found in enables.values()} == {1}

    # At random these wires would be about 6,400 long, and no placement makes them under 152.
    path = [at[f"{kind}{i}"] for i in range(STAGES) for kind in ("ff", "lone")]
    assert sum(5 * abs(a - c) + 3 * abs(b - d) for (a, b), (c, d) in pairwise(path)) < 800


def test_the_same_seed_gives_the_same_placement():
    assert place(netlist(), chip()) == place(netlist(), chip())


def test_a_design_that_does_not_fit_is_refused():
    with pytest.raises(UnavailableError, match="does not fit"):
        place(netlist(), chip(columns=20, rows=CHAIN - 1))


def test_an_unknown_cell_is_named():
    cells = netlist()
    cells["ps"]["type"] = "XADC_XADC"
    with pytest.raises(UnavailableError, match="no rule for ps, a XADC_XADC"):
        place(cells, chip())
