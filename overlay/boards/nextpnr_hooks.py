"""What nextpnr's own Python runs between its steps. `ctx` is nextpnr's view of the design."""

import json
from pathlib import Path
from typing import Any


def apply_places(ctx: Any) -> None:
    """nextpnr's placer then finds every cell fixed, and only checks them."""
    for cell, place in json.loads(Path("places.json").read_text("utf-8")).items():
        ctx.cells[cell].setAttr("BEL", place)


def apply_routes(ctx: Any, strength: Any) -> None:
    """Hand the placed design to our router, wait for it, and give nextpnr what it found."""
    names = [name for name, _ in ctx.nets]
    Path("placed.json").write_text(json.dumps(_placed_cells(ctx, names)), "utf-8")
    print("Waiting for routes.", flush=True)
    input()
    for number, route in json.loads(Path("routes.json").read_text("utf-8")).items():
        net = ctx.nets[names[int(number)]]
        # nextpnr adds up a wire's resistance from the last that was bound to the first.
        for name in reversed(route):
            if name.count("/") == 1:
                ctx.bindWire(name, net, strength)
            elif ctx.checkPipAvail(name):
                ctx.bindPip(name, net, strength)
            else:
                raise RuntimeError(f"{net.name} may not use the switch {name}")


def _placed_cells(ctx: Any, net_names: list[str]) -> dict[str, Any]:
    numbers = {name: number for number, name in enumerate(net_names)}
    cells = {}
    for name, cell in ctx.cells:
        place = cell.bel
        ports = {port: pin for port, pin in cell.ports if pin.net}
        cells[name] = {
            "type": cell.type,
            "attributes": {key: str(value) for key, value in cell.attrs if key == "X_ORIG_TYPE"},
            "connections": {port: [numbers[pin.net.name]] for port, pin in ports.items()},
            "port_directions": {
                port: "output" if pin.type.name == "PORT_OUT" else "input"
                for port, pin in ports.items()
            },
            "place": place,
            "wires": {port: ctx.getBelPinWire(place, port) for port in ports},
        }
    return cells
