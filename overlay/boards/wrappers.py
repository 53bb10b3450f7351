"""The two modules that present `mill_top` to a block design, with AXI's usual signal names.

A block design takes only a plain Verilog module, and plain Verilog cannot reach `mill_top`'s array
ports, so `ciphermill_block` (Verilog) holds `ciphermill_ports` (SystemVerilog), which holds it.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ciphermill_overlay import hdl
from ciphermill_overlay.profiles import Profile

TOP = "ciphermill_block"
READ_PORTS = ("M_AXI_FETCH", "M_AXI_LOAD0", "M_AXI_LOAD1")
WRITE_PORT = "M_AXI_STORE"
_INCREMENTING, _BUFFERABLE = 1, 0b0011


class _Port(NamedTuple):
    bus: str
    name: str
    bits: int
    # The signal of mill_top that it is, a constant that it puts out, or None for an ignored input.
    source: str | int | None

    @property
    def pin(self) -> str:
        return f"{self.bus}_{self.name}".lower()

    @property
    def is_input(self) -> bool:
        return self.source is None or str(self.source).partition("[")[0].endswith("_i")

    @property
    def declaration(self) -> str:
        width = f"[{self.bits - 1}:0] " if self.bits > 1 else ""
        return f"{'input' if self.is_input else 'output'} wire {width}{self.pin}"


def write(profile: Profile, folder: Path) -> list[Path]:
    """Write both modules. Returns every source of the block, in order."""
    files = {"ciphermill_ports.sv": _inner(profile), f"{TOP}.v": _outer(profile)}
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
    return [*(path.resolve() for path in hdl.sources()), *(folder / name for name in files)]


def _ports(profile: Profile) -> Iterator[_Port]:
    def channel(bus: str, name: str, pattern: str, into: bool, **bits: int) -> Iterator[_Port]:
        for field, width in {**bits, "valid": 1, "ready": 1}.items():
            direction = "i" if into != (field == "ready") else "o"
            yield _Port(bus, name + field, width, pattern.format(f"{name}_{field}_{direction}"))

    def addresses(bus: str, name: str, pattern: str) -> Iterator[_Port]:
        yield from channel(bus, name, pattern, False, addr=profile.address_bits, len=8)
        yield _Port(bus, f"{name}id", 1, 0)
        yield _Port(bus, f"{name}size", 3, (profile.port_bits // 8).bit_length() - 1)
        yield _Port(bus, f"{name}burst", 2, _INCREMENTING)
        yield _Port(bus, f"{name}cache", 4, _BUFFERABLE)
        yield _Port(bus, f"{name}prot", 3, 0)

    yield from channel("S_AXI", "aw", "s_{}", True, addr=12)
    yield from channel("S_AXI", "w", "s_{}", True, data=32)
    yield from channel("S_AXI", "b", "s_{}", False)
    yield from channel("S_AXI", "ar", "s_{}", True, addr=12)
    yield from channel("S_AXI", "r", "s_{}", False, data=32)
    yield _Port("S_AXI", "wstrb", 4, None)
    yield _Port("S_AXI", "bresp", 2, 0)
    yield _Port("S_AXI", "rresp", 2, 0)
    for index, bus in enumerate(READ_PORTS):
        pattern = f"m_{{}}[{index}]"
        yield from addresses(bus, "ar", pattern)
        yield from channel(bus, "r", pattern, True, data=profile.port_bits, resp=2, last=1)
        yield _Port(bus, "rid", 1, None)
    yield from addresses(WRITE_PORT, "aw", "m_{}")
    yield from channel(WRITE_PORT, "w", "m_{}", False, data=profile.port_bits, last=1)
    yield from channel(WRITE_PORT, "b", "m_{}", True, resp=2)
    yield _Port(WRITE_PORT, "wstrb", profile.port_bits // 8, (1 << profile.port_bits // 8) - 1)
    yield _Port(WRITE_PORT, "bid", 1, None)


def _inner(profile: Profile) -> str:
    ports = list(_ports(profile))
    body: dict[str, None] = {}
    for port in ports:
        if isinstance(port.source, int):
            body[f"assign {port.pin} = {port.bits}'d{port.source};"] = None
        elif port.source:
            name, index, _ = port.source.partition("[")
            shape = f"[{port.bits - 1}:0] {name}[3]" if port.bits > 1 else f"[2:0] {name}"
            body[f"logic {shape if index else f'[{port.bits - 1}:0] {name}'};"] = None
            ends = (port.source, port.pin) if port.is_input else (port.pin, port.source)
            body["assign {} = {};".format(*ends)] = None
    values = ", ".join(f".{name}({value})" for name, value in profile.parameters.items())
    ignored = ", ".join(port.pin for port in ports if port.source is None)
    return _module(
        "ciphermill_ports",
        ["input wire clk", "input wire rst", "output wire irq", *(p.declaration for p in ports)],
        [
            *body,
            f"wire unused = ^{{{ignored}}};",
            f"{hdl.TOP} #({values}) u_top (.*, .clk_i(clk), .rst_i(rst), .irq_o(irq));",
        ],
    )


def _outer(profile: Profile) -> str:
    def marked(declaration: str, info: str, parameters: str = "") -> str:
        marks = [f'X_INTERFACE_INFO = "xilinx.com:{info}"']
        marks += [f'X_INTERFACE_PARAMETER = "{parameters}"'] if parameters else []
        return "".join(f"(* {mark} *) " for mark in marks) + declaration

    bursts = f"PROTOCOL AXI4, MAX_BURST_LENGTH {profile.max_burst}, SUPPORTS_NARROW_BURST 0"
    buses = {
        "S_AXI": "PROTOCOL AXI4LITE",
        **dict.fromkeys(READ_PORTS, f"{bursts}, READ_WRITE_MODE READ_ONLY, NUM_READ_OUTSTANDING 8"),
        WRITE_PORT: f"{bursts}, READ_WRITE_MODE WRITE_ONLY, NUM_WRITE_OUTSTANDING 8",
    }
    clocked = f"ASSOCIATED_BUSIF {':'.join(buses)}, ASSOCIATED_RESET rst"
    declarations = [
        marked("input wire clk", "signal:clock:1.0 clk CLK", clocked),
        marked("input wire rst", "signal:reset:1.0 rst RST", "POLARITY ACTIVE_HIGH"),
        marked("output wire irq", "signal:interrupt:1.0 irq INTERRUPT", "SENSITIVITY LEVEL_HIGH"),
    ]
    pins = ["clk", "rst", "irq"]
    for port in _ports(profile):
        info = f"interface:aximm:1.0 {port.bus} {port.name.upper()}"
        declarations.append(marked(port.declaration, info, buses.pop(port.bus, "")))
        pins.append(port.pin)
    connections = ",\n    ".join(f".{pin}({pin})" for pin in pins)
    return _module(TOP, declarations, [f"ciphermill_ports u_ports (\n    {connections}\n  );"])


def _module(name: str, ports: list[str], body: list[str]) -> str:
    header = f"// Written by overlay/boards/wrappers.py.\nmodule {name} (\n  "
    return header + ",\n  ".join(ports) + "\n);\n  " + "\n  ".join(body) + "\nendmodule\n"
