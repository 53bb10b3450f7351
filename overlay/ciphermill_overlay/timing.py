"""The cycle model: how long a routine takes, from its instructions and the board's memory.

Each unit works through its instructions at a steady rate, which changes only when some unit starts
or ends one. Transfers share the memory's bandwidth, and a row that needs a bank which a transform
is using costs the lanes a step. docs/overlay.md compares the model with the HDL.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ciphermill_core.control import Control
from ciphermill_overlay import isa
from ciphermill_overlay.isa import Opcode, Unit
from ciphermill_overlay.profiles import Board, Profile, board_for
from ciphermill_overlay.routine import DeviceWords, Image, Launch, Routine, Stream

_TRANSFERS = (Unit.LOAD0, Unit.LOAD1, Unit.STORE)
# The instructions that a unit's queue holds.
_QUEUE = 33
# From the end of an instruction, through its unit's counter, to the start of one that waits.
_HANDOVER = 6
_CIPHER_ROUNDS = 11


class Estimator:
    """Stands where the driver does, adds up modelled cycles, and returns zeros."""

    def __init__(self, profile: Profile, board: Board | None = None) -> None:
        self.profile, self._board = profile, board or board_for(profile)
        self.cycles = 0
        self._known: dict[Image, int] = {}

    def run(
        self,
        routine: Routine,
        inputs: Sequence[DeviceWords],
        control: Control,
        key: Sequence[Image] = (),
        stream: Stream | None = None,
    ) -> DeviceWords:
        for launch in routine.launches:
            if launch.image not in self._known:
                self._known[launch.image] = _Timeline(self.profile, self._board, launch).run()
            self.cycles += self._known[launch.image]
        return np.zeros(routine.output_bytes // self.profile.word.itemsize, self.profile.word)


@dataclass
class _Task:
    unit: Unit
    waits: list[int]
    # Steps of the lanes, or rows moved.
    work: float
    # The half of the scratchpad that it moves rows to or from, or whose two banks it occupies.
    half: int | None
    start: float = math.inf


class _Timeline:
    def __init__(self, profile: Profile, board: Board, launch: Launch) -> None:
        self._profile = profile
        self._coming = deque(filter(None, map(self._task, launch.instructions())))
        self._fetched = float(board.latency)
        self._port_rate = profile.port_bits / 8 / profile.row_bytes
        self._memory_rate = 1e3 * board.gigabytes_per_second / profile.clock_mhz / profile.row_bytes
        # Cycles from an instruction's issue until its work starts, and from its end to its effect.
        self._before = [board.latency + 4] * 2 + [_CIPHER_ROUNDS + 2, 4, 0]
        self._after = [0, 0, 0, board.latency, profile.latency]
        self._queues: list[deque[tuple[_Task, float]]] = [deque() for _ in Unit]
        self._ends: list[list[float]] = [[0.0] for _ in Unit]
        self._current: dict[Unit, _Task] = {}

    def run(self) -> int:
        now = 0.0
        while True:
            while self._issue(now):
                pass
            if not self._current:
                return round(max(ends[-1] for ends in self._ends))
            rates = self._rates([task for task in self._current.values() if task.start <= now])
            events = {
                unit: now + task.work / rates[unit] if unit in rates else task.start
                for unit, task in self._current.items()
            }
            then = min(events.values())
            for unit, rate in rates.items():
                self._current[unit].work -= rate * (then - now)
                if events[unit] == then:
                    del self._current[unit]
                    self._ends[unit].append(then + self._after[unit])
            now = then

    def _issue(self, now: float) -> bool:
        """Fetch what the queues have room for, and start what can start. True if any did."""
        while self._coming and len(self._queues[self._coming[0].unit]) < _QUEUE:
            task = self._coming.popleft()
            beats = 8 * isa.INSTRUCTION_BYTES / self._profile.port_bits
            self._fetched = max(self._fetched + beats, now)
            self._queues[task.unit].append((task, self._fetched))
        for unit, queue in zip(Unit, self._queues, strict=True):
            if unit in self._current or not queue:
                continue
            task, fetched = queue[0]
            waits = list(zip(self._ends, task.waits, strict=True))
            if all(count < len(ends) for ends, count in waits):
                cleared = max(ends[count] for ends, count in waits) + _HANDOVER
                free = now if unit == Unit.VECTOR else self._ends[unit][-1]
                task.start = max(now, free, fetched, cleared) + self._before[unit]
                self._current[unit] = queue.popleft()[0]
                return True
        return False

    def _rates(self, tasks: Sequence[_Task]) -> dict[Unit, float]:
        transfers = sum(task.unit in _TRANSFERS for task in tasks)
        share = min(self._port_rate, self._memory_rate / max(1, transfers))
        stream = 128 / self._profile.cipher_cycles / self._profile.row_bits
        rates = {task.unit: share if task.unit in _TRANSFERS else stream for task in tasks}
        if Unit.VECTOR in rates:
            half = self._current[Unit.VECTOR].half
            rivals = (task for task in tasks if task.unit != Unit.VECTOR and task.half == half)
            rates[Unit.VECTOR] = 1 - sum(rates[task.unit] for task in rivals)
        return rates

    def _task(self, instruction: bytes) -> _Task | None:
        opcode, f = isa.decode(instruction)
        if opcode == Opcode.NOP:
            return None
        rows, half = f["rows"], self._profile.rows // 2
        unit, waits = isa.UNITS[opcode], isa.decode_waits(instruction)
        if opcode == Opcode.NTT:
            stages = abs(f["last_stage"] - f["first_stage"]) + 1
            gap = max(0, self._profile.latency - rows // 4)
            return _Task(unit, waits, stages * (rows // 2 + gap) - gap, f["dst"] // half)
        if opcode == Opcode.WIDEN:
            return _Task(unit, waits, rows // 2, f["dst"] // half)
        if opcode == Opcode.JOIN:
            return _Task(unit, waits, rows, None)
        if unit == Unit.VECTOR:
            steps = f["terms"] + f["add"] if opcode == Opcode.DOT else self._profile.lanes
            return _Task(unit, waits, rows * steps, None)
        return _Task(unit, waits, rows * f["segments"], f["row"] // half)
