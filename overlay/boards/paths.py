"""Time every path of a routed design, those that the router leaves out too.

nextpnr's report leaves out the delay that each load adds to a wire, though its SDF file has it. It
has no timing for DSP blocks, for the processor's pins, or from the clock to the output of a shift
register or a LUT memory. This takes the delays of wires and of the other cells from the SDF file,
and adds the worst figures for those four from the database's `timings/*.sdf`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from typing import NamedTuple

from overlay.boards import dsp


class _Register(NamedTuple):
    """In picoseconds, at the slow corner of speed grade −1."""

    earliest_output: int
    latest_output: int
    setup: int
    hold: int


_UNTIMED = {
    # The pins of GP0 and HP0 to HP3.
    "PS7_PS7": _Register(789, 1507, 1038, 4),
    # A LUT with a clock: the worse of a shift register and a memory.
    "SLICE_LUTX": _Register(930, 1472, 600, 192),
}
_CLOCKS = re.compile(r"CK|CLK|CLK(ARD|BWR)CLK[LU]?|[MS]AXI[GH]P\dACLK")
_LUT_WRITE_PINS = re.compile(r"DI\d|WE|WA\d")
_ENTRY = re.compile(r"\s*\((CELLTYPE|INSTANCE|INTERCONNECT|IOPATH|SETUPHOLD) (.*)\)\s*")


@dataclass(frozen=True)
class Timing:
    period_ns: float
    # The pins along the path that sets the period.
    longest: list[str]
    # The least time by which an input outlasts its hold time, and at which pin.
    hold_slack_ns: float
    tightest_hold: str


@dataclass
class _Graph:
    """Its nodes are pins, named cell/port. Pairs of times are (earliest, latest)."""

    types: dict[str, str] = field(default_factory=dict)
    arcs: dict[str, list[tuple[str, int, int]]] = field(default_factory=lambda: defaultdict(list))
    # When the clock reaches each clock pin, from its buffer.
    clocks: dict[str, int] = field(default_factory=dict)
    # For a register's output, its clock pin and two times; for an input, its clock, setup and hold.
    launches: dict[str, tuple[str, int, int]] = field(default_factory=dict)
    captures: dict[str, tuple[str, int, int]] = field(default_factory=dict)


def analyse(sdf: Iterable[str], dsps: Mapping[str, Set[str]]) -> Timing:
    """`dsps` has each DSP block's name, and its registers that are on."""
    graph = _read(sdf)
    _add_untimed(graph, {name.replace("\\", ""): found for name, found in dsps.items()})
    earliest: dict[str, int] = {}
    latest: dict[str, tuple[int, str | None]] = {}
    sources = {pin: [source for source, *_ in arcs] for pin, arcs in graph.arcs.items()}
    for pin in TopologicalSorter(sources).static_order():
        # Nothing arrives from a constant.
        times = [
            (earliest[source] + least, latest[source][0] + most, source)
            for source, least, most in graph.arcs.get(pin, ())
            if source in latest
        ]
        if pin in graph.launches:
            clock, least, most = graph.launches[pin]
            times.append((graph.clocks[clock] + least, graph.clocks[clock] + most, ""))
        if times:
            earliest[pin] = min(time[0] for time in times)
            latest[pin] = max(time[1:] for time in times)

    ends = [
        (pin, graph.clocks[clock], setup, hold)
        for pin, (clock, setup, hold) in graph.captures.items()
        if pin in latest
    ]
    period, last = max((latest[pin][0] + setup - clock, pin) for pin, clock, setup, _ in ends)
    slack, tightest = min((earliest[pin] - hold - clock, pin) for pin, clock, _, hold in ends)
    longest = [last]
    while before := latest[longest[-1]][1]:
        longest.append(before)
    return Timing(period / 1000, longest[::-1], slack / 1000, tightest)


def _read(sdf: Iterable[str]) -> _Graph:
    graph, kind, cell = _Graph(), "", ""
    for entry in filter(None, map(_ENTRY.fullmatch, sdf)):
        keyword, words = entry[1], entry[2].replace("\\", "").split()
        if keyword == "CELLTYPE":
            kind = words[0].strip('"')
        elif keyword == "INSTANCE":
            cell = "".join(words)
            graph.types[cell] = kind
        elif keyword == "SETUPHOLD":
            _, port, _, clock, setup, hold = (word.strip("()") for word in words)
            times = (_times(setup)[1], _times(hold)[1])
            graph.captures[f"{cell}/{port}"] = (f"{cell}/{clock}", *times)
        else:
            prefix = f"{cell}/" if keyword == "IOPATH" else ""
            source, sink, times = prefix + words[0], prefix + words[1], _times(words[2])
            if _is_clock(sink):
                graph.clocks[sink] = times[1]
            elif _is_clock(source):
                graph.launches[sink] = (source, *times)
            else:
                graph.arcs[sink].append((source, *times))
    return graph


def _add_untimed(graph: _Graph, dsps: Mapping[str, Set[str]]) -> None:
    inputs = set(graph.arcs)
    outputs = {source for arcs in graph.arcs.values() for source, *_ in arcs}
    for pin in inputs | outputs:
        cell, _, port = pin.rpartition("/")
        kind = graph.types[cell]
        # Each of the processor's AXI ports has its clock. Its reset and interrupts have none.
        clock = f"{cell}/{port[:7]}ACLK" if kind == "PS7_PS7" else f"{cell}/CLK"
        if kind == "DSP48E1_DSP48E1":
            latest, setup = dsp.latest_output(dsps[cell], port), dsp.setup(dsps[cell], port)
            times = _Register(dsp.EARLIEST_OUTPUT, latest, setup, dsp.HOLD)
        elif kind in _UNTIMED and clock in graph.clocks:
            times = _UNTIMED[kind]
        else:
            continue
        if port in ("O5", "O6") or pin not in inputs:
            graph.launches[pin] = (clock, times.earliest_output, times.latest_output)
        elif kind != "SLICE_LUTX" or _LUT_WRITE_PINS.fullmatch(port):
            graph.captures[pin] = (clock, times.setup, times.hold)


def _is_clock(pin: str) -> bool:
    return bool(_CLOCKS.fullmatch(pin.rpartition("/")[2]))


def _times(triple: str) -> tuple[int, int]:
    least, _, most = triple.strip("()").split(":")
    return round(float(least)), round(float(most))
