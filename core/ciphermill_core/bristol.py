"""Boolean circuits in Bristol Fashion."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ciphermill_core.buffers import Buffer
from ciphermill_core.errors import BadInputError, TooLargeError
from ciphermill_core.limits import MIB

MAX_CIRCUIT_BYTES = 64 * MIB
MAX_WIRES = 1 << 21

Operation = Literal["XOR", "AND", "INV", "EQW", "EQ"]
_ARITY: dict[Operation, int] = {"XOR": 2, "AND": 2, "INV": 1, "EQW": 1, "EQ": 1}
_OPERATIONS: dict[str, Operation] = {name: name for name in _ARITY} | {"NOT": "INV", "MAND": "AND"}


class Gate(NamedTuple):
    """EQW copies a wire. EQ sets one to a constant, which is its only "input"."""

    op: Operation
    inputs: tuple[int, ...]
    output: int
    line: int


@dataclass(frozen=True)
class Circuit:
    """Gates in an order that sets each wire once, before it is read. MAND is split into ANDs."""

    wires: int
    input_widths: tuple[int, ...]
    output_widths: tuple[int, ...]
    gates: tuple[Gate, ...]

    @property
    def inputs(self) -> range:
        return range(sum(self.input_widths))

    @property
    def outputs(self) -> range:
        return range(self.wires - sum(self.output_widths), self.wires)


def parse(data: Buffer) -> Circuit:
    """Read a circuit, or raise `BadInputError` with the line that is wrong."""
    if len(data) > MAX_CIRCUIT_BYTES:
        raise TooLargeError("circuit-too-large", f"a circuit may take {MAX_CIRCUIT_BYTES} bytes")
    lines = _lines(data)
    first, words = _next(lines, "the gate and wire counts")
    if len(words) != 2:
        raise _malformed(first, "expected two numbers: the gates and the wires")
    gate_count, wires = _numbers(first, words)
    if wires > MAX_WIRES:
        raise TooLargeError("circuit-too-large", f"line {first}: at most {MAX_WIRES} wires")
    input_widths, output_widths = _widths(lines, "input", wires), _widths(lines, "output", wires)

    is_set = bytearray(b"\1" * sum(input_widths)).ljust(wires, b"\0")
    gates: list[Gate] = []
    found = 0
    for number, words in lines:
        found += 1
        for gate in _gates(number, words):
            _connect(gate, is_set)
            gates.append(gate)
    if found != gate_count:
        raise _malformed(first, f"{gate_count} gates are declared, but {found} follow")
    circuit = Circuit(wires, input_widths, output_widths, tuple(gates))
    if (unset := is_set.find(0, circuit.outputs.start)) >= 0:
        raise _malformed(first, f"no gate sets output wire {unset}")
    return circuit


def _lines(data: Buffer) -> Iterator[tuple[int, list[str]]]:
    try:
        text = str(data, "utf-8-sig")
    except UnicodeDecodeError as error:
        line = bytes(data[: error.start]).count(b"\n") + 1
        raise _malformed(line, "not UTF-8 text; save the file as UTF-8 or ASCII") from error
    for number, line_text in enumerate(io.StringIO(text, newline=None), 1):
        if words := line_text.partition("#")[0].split():
            yield number, words


def _next(lines: Iterator[tuple[int, list[str]]], what: str) -> tuple[int, list[str]]:
    for line in lines:
        return line
    raise BadInputError("malformed-circuit", f"the circuit ends before the line with {what}")


def _widths(lines: Iterator[tuple[int, list[str]]], side: str, wires: int) -> tuple[int, ...]:
    number, words = _next(lines, f"the {side} widths")
    if not words[0].isdigit() or words[0].lstrip("0") != str(len(words) - 1).lstrip("0"):
        raise _malformed(
            number,
            f"expected the number of {side}s and then the width of each (the older Bristol "
            "Format, with one line for both, is not Bristol Fashion)",
        )
    widths = tuple(_numbers(number, words[1:]))
    if sum(widths) > wires:
        raise _malformed(number, f"{sum(widths)} {side} wires do not fit in {wires}")
    return widths


def _gates(number: int, words: list[str]) -> list[Gate]:
    name = words[-1].upper()
    if name not in _OPERATIONS:
        raise _malformed(number, f"{words[-1][:20]!r} is not one of {', '.join(_OPERATIONS)}")
    op, values = _OPERATIONS[name], _numbers(number, words[:-1])
    count = max(1, (len(values) - 2) // 3) if name == "MAND" else 1
    inputs = _ARITY[op] * count
    if values[:2] != [inputs, count] or len(values) != 2 + inputs + count:
        raise _malformed(number, f"expected `{inputs} {count}`, {inputs + count} wires and {name}")
    sources, targets = values[2 : 2 + inputs], values[2 + inputs :]
    return [Gate(op, tuple(sources[i::count]), targets[i], number) for i in range(count)]


def _connect(gate: Gate, is_set: bytearray) -> None:
    if gate.op == "EQ" and gate.inputs[0] > 1:
        raise _malformed(gate.line, f"EQ sets a wire to 0 or 1, not {gate.inputs[0]}")
    sources = () if gate.op == "EQ" else gate.inputs
    for wire in (*sources, gate.output):
        if wire >= len(is_set):
            raise _malformed(gate.line, f"wire {wire} is past the {len(is_set)} declared")
    for wire in sources:
        if not is_set[wire]:
            raise _malformed(gate.line, f"wire {wire} is read before it is set")
    if is_set[gate.output]:
        raise _malformed(gate.line, f"wire {gate.output} is set twice")
    is_set[gate.output] = 1


def _numbers(number: int, words: list[str]) -> list[int]:
    for word in words:
        if not (word.isascii() and word.isdigit() and len(word) <= 18):
            raise _malformed(number, f"{word[:20]!r} is not a count or a wire number")
    return [int(word) for word in words]


def _malformed(line: int, fault: str) -> BadInputError:
    return BadInputError("malformed-circuit", f"line {line}: {fault}")
