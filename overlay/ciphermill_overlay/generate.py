"""Write the HDL's and the manual's copies of the encoding and the register map.

Run `python -m ciphermill_overlay.generate` from the repository's root.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import takewhile
from pathlib import Path

from ciphermill_overlay import aes, isa, registers

PACKAGE = Path("hdl/rtl/mill_pkg.sv")
MANUAL = Path("docs/coprocessor.md")
_FORMATS = tuple(dict.fromkeys(isa.FORMATS.values()))


def package() -> str:
    """The text of mill_pkg.sv."""
    constants = {
        "Version": isa.VERSION,
        "Magic": registers.MAGIC,
        "InstructionBits": 8 * isa.INSTRUCTION_BYTES,
        "PayloadBits": isa.PAYLOAD_BITS,
        "CountBits": isa.COUNT_BITS,
        "FetchGroup": isa.FETCH_GROUP,
        "StepBits": isa.STEP_BITS,
        "Taps": isa.TAPS,
        "PositionBits": isa.POSITION_BITS,
        "Units": len(isa.Unit),
        "Spaces": len(isa.Space),
        **{_camel(f"unit_{unit.name}"): unit.value for unit in isa.Unit},
        **{_camel(f"mul_{kind.name}"): kind.value for kind in isa.Multiplier},
    }
    lines = [
        "// Written by `python -m ciphermill_overlay.generate` from isa.py and registers.py.",
        "package mill_pkg;",
        *(f"  localparam int {name} = {value};" for name, value in constants.items()),
        *_enumeration("opcode_e", "op", isa.Opcode, isa.OPCODE_BITS),
        "",
        "  typedef struct packed {",
        "    logic [PayloadBits-1:0] payload;",
        "    logic [Units-1:0][CountBits-1:0] waits;",
        "    opcode_e opcode;",
        "  } instruction_t;",
        *(line for layout in _FORMATS for line in _structure(layout, isa.PAYLOAD_BITS)),
        "",
        "  // Registers, by word address.",
        *(
            f"  localparam int {_camel(f'reg_{register.name}')} = {register.offset // 4};"
            for register in registers.REGISTERS
        ),
        *(line for r in registers.REGISTERS if r.layout for line in _structure(r.layout, 32)),
        "",
        "  // Last entry first. With a rising range, Yosys would invert each index.",
        "  localparam logic [7:0] Sbox[255:0] = '{",
        ",\n".join(
            "    " + ", ".join(f"8'h{byte:02x}" for byte in aes.SBOX[::-1][start : start + 8])
            for start in range(0, 256, 8)
        ),
        "  };",
        "endpackage",
    ]
    return "\n".join(lines) + "\n"


def manual(text: str) -> str:
    """The manual, with the tables between its marks written afresh."""
    for name, lines in (("instructions", _instruction_tables()), ("registers", _register_table())):
        body = "\n".join([f"<!-- {name} -->", *lines, f"<!-- /{name} -->"])
        text = re.sub(f"<!-- {name} -->.*<!-- /{name} -->", body, text, flags=re.DOTALL)
    return text


def _camel(name: str) -> str:
    return name.title().replace("_", "")


def _enumeration(name: str, prefix: str, members: type[IntEnum], bits: int) -> Iterator[str]:
    yield f"\n  typedef enum logic [{bits - 1}:0] {{"
    yield ",\n".join(f"    {_camel(f'{prefix}_{m.name}')} = {bits}'d{m.value}" for m in members)
    yield f"  }} {name};"


def _structure(layout: isa.Format, bits: int) -> Iterator[str]:
    yield "\n  typedef struct packed {"
    if layout.bits < bits:
        yield f"    logic [{bits - layout.bits - 1}:0] unused;"
    for field in reversed(layout.fields):
        yield f"    logic {f'[{field.bits - 1}:0] ' if field.bits > 1 else ''}{field.name};"
    yield f"  }} {layout.name}_t;"


def _instruction_tables() -> Iterator[str]:
    """Each format's fields. Those that it shares with an earlier format are only named."""
    described: dict[isa.Field, str] = {}
    for layout in _FORMATS:
        ops = [op for op in isa.FORMATS if isa.FORMATS[op] is layout]
        shared = list(takewhile(described.__contains__, layout.fields))
        own = layout.fields[len(shared) :]
        text = f"**{', '.join(f'`{op.name}` ({op.value})' for op in ops)}.** {layout.meaning}"
        if shared:
            text += f" It has `{described[shared[0]]}`'s fields up to `{shared[-1].name}`"
            text += ", and then:" if own else "."
        yield f"\n{text}"
        if own:
            yield "\n| Field | Bits | Meaning |\n|---|---|---|"
            yield from (f"| `{f.name}` | {f.bits} | {f.meaning} |" for f in own)
        described.update(dict.fromkeys(own, ops[0].name))
    yield ""


def _register_table() -> Iterator[str]:
    yield "\n| Offset | Name | Words | Access | Meaning |\n|---|---|---|---|---|"
    for r in registers.REGISTERS:
        fields = r.layout.fields if r.layout else ()
        details = "; ".join(f"`{f.name}` ({f.bits}) {f.meaning}" for f in fields)
        meaning = f"{r.meaning}: {details}" if details else r.meaning
        yield f"| {r.offset:#05x} | `{r.name}` | {r.words} | {r.access} | {meaning} |"
    yield ""


if __name__ == "__main__":
    PACKAGE.write_text(package(), "utf-8")
    MANUAL.write_text(manual(MANUAL.read_text("utf-8")), "utf-8")
