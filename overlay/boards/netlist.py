"""nextpnr's packed netlist, in the form of Yosys's JSON."""

from collections import defaultdict
from typing import Any, NamedTuple

LUT, FLIP_FLOP, CARRY, MUX = "SLICE_LUTX", "SLICE_FFX", "CARRY4", "SELMUX2_1"
DSP, RAM, PROCESSOR, CLOCK_BUFFER = "DSP48E1_DSP48E1", "RAMB18E1_RAMB18E1", "PS7_PS7", "BUFGCTRL"
CONSTANTS = {"PSEUDO_GND": "GND", "PSEUDO_VCC": "VCC"}
# These drive the clock and the constants, which have wires of their own.
GLOBAL = (CLOCK_BUFFER, *CONSTANTS)


class Pin(NamedTuple):
    cell: str
    port: str


class Netlist:
    def __init__(self, cells: dict[str, Any]) -> None:
        self.cells = cells
        self.drivers: dict[int, Pin] = {}
        self.users: dict[int, list[Pin]] = defaultdict(list)
        for name, cell in cells.items():
            for port, nets in cell["connections"].items():
                if nets and cell["port_directions"][port] != "output":
                    self.users[nets[0]].append(Pin(name, port))
                elif nets and cell["type"] not in GLOBAL:
                    self.drivers[nets[0]] = Pin(name, port)

    def of_type(self, kind: str) -> list[str]:
        return [name for name, cell in self.cells.items() if cell["type"] == kind]

    def primitive(self, cell: str) -> str:
        """What it was before packing."""
        return str(self.cells[cell]["attributes"].get("X_ORIG_TYPE"))

    def remembers(self, cell: str) -> bool:
        """Whether it is a LUT that is a shift register or a memory."""
        return self.primitive(cell).startswith(("SRL", "RAMD", "RAMS"))

    def net(self, cell: str, port: str) -> int:
        return int((self.cells[cell]["connections"].get(port) or [0])[0])

    def source(self, cell: str, port: str) -> str | None:
        driver = self.drivers.get(self.net(cell, port))
        return driver.cell if driver else None
