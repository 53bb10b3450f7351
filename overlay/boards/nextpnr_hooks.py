"""What nextpnr's own Python runs between its steps. `ctx` is nextpnr's view of the design."""

import json
from pathlib import Path
from typing import Any


def apply_places(ctx: Any) -> None:
    """nextpnr's placer then finds every cell fixed, and only checks them."""
    for cell, place in json.loads(Path("places.json").read_text("utf-8")).items():
        ctx.cells[cell].setAttr("BEL", place)


def reserve_clock_buffers(ctx: Any, locked: Any) -> None:
    """Keep other signals off the clock trees, where the router would time them as far too fast.

    The wires go to a net with no driver, which is never routed. nextpnr wants that net to have a
    user, so it gets a general-purpose input of the processor, which nothing reads.
    """
    wires = set()
    for bel in ctx.getBels():
        tile, _, name = bel.partition("/")
        if name.endswith(".BUFGCTRL") and ctx.checkBelAvail(bel):
            number = name.removeprefix("BUFGCTRL_X0Y").partition(".")[0]
            wires.add(f"{tile}/CLK_BUFG_BUFGCTRL{number}_O")
        elif name.startswith("BUFHCE"):
            wires.update(f"{tile}/CLK_HROW_CK_INT_{i}_{j}" for i in (0, 1) for j in (0, 1))
    net = ctx.createNet("reserved")
    ctx.disconnectPort("u_processor", "EMIOGPIOI63")
    ctx.connectPort("reserved", "u_processor", "EMIOGPIOI63")
    for wire in sorted(wires):
        ctx.bindWire(wire, net, locked)
