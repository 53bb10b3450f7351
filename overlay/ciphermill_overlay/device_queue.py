"""Gathers steps into launches. One launch runs while the host puts the next together."""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from ciphermill_core.control import Control
from ciphermill_core.errors import BackendFaultError, CancelledError, UnsupportedError
from ciphermill_overlay import isa, linker
from ciphermill_overlay.isa import Space
from ciphermill_overlay.linker import Piece
from ciphermill_overlay.memory import Buffer, Memory
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.programs.places import ceil_power
from ciphermill_overlay.routine import Block, DeviceWords, Image, Launch, Routine, Stream
from ciphermill_overlay.runner import Sampled

# A launch takes steps up to this many instructions, and starts once it has this many serial cycles,
# which is some 15 ms on a board. An idle device is started on an eighth of that, and launches then
# double, since a board's processor queues steps little faster than the device runs them.
_LAUNCH_INSTRUCTIONS = 4000
_LAUNCH_CYCLES = 4_000_000
_KEPT_PROGRAMS = 8
_NEVER_CANCELLED = Control()


class Hardware(Protocol):
    """The driver's side. Its `reset` calls the queue's `forget`."""

    profile: Profile

    def set_stream(self, stream: Stream) -> None: ...

    def start(self, launch: Launch, program: int, bases: Sequence[int]) -> None: ...

    def wait(self, launch: Launch, control: Control) -> None: ...

    def stop(self, launch: Launch) -> None: ...

    def reset(self) -> None: ...


class _Check(NamedTuple):
    """A step that the model is to repeat. No block is changed once made, so that can wait."""

    routine: Routine
    operands: Sequence[Block]
    key: Sequence[Image]
    result: Block


class _Linked(NamedTuple):
    block: Block
    launch: Launch
    base: int


class DeviceQueue:
    """A `StepQueue` whose blocks stay in the device's memory.

    When a method raises, the device is at rest and the results of unfinished steps are lost.
    After a fault it has also been reset.
    """

    def __init__(self, device: Hardware, allocate: Callable[[int], Any], memory_bytes: int) -> None:
        self.sampled: Sampled | None = None
        self._device = device
        self._memory = Memory(allocate, self._advance, memory_bytes)
        self._linkable: WeakKeyDictionary[Routine, list[Piece]] = WeakKeyDictionary()
        # A circuit that is run again gets the same buffers, and so needs no linking.
        self._linked = LRUCache[Hashable, _Linked](_KEPT_PROGRAMS)
        self._checks: deque[_Check] = deque()
        self._control = _NEVER_CANCELLED
        self._running: Launch | None = None
        self._work: Block
        self._program: tuple[Block, Buffer] | None = None
        self._begin_launch()

    @property
    def profile(self) -> Profile:
        return self._device.profile

    def push(
        self,
        routine: Routine,
        operands: Sequence[Block],
        control: Control | None = None,
        key: Sequence[Image] = (),
    ) -> Block:
        result = Block(routine.output_bytes)
        try:
            if control:
                self._control = control
            self._push(routine, operands, key, result)
            if self._checks:
                self._check_finished()
        except BaseException as error:
            self._recover(error)
            raise
        return result

    def read(self, block: Block) -> DeviceWords:
        try:
            if block.lost:
                self._make_again(block)
            self._wait_for(block.launch)
            return self._fetch(block)
        except BaseException as error:
            self._recover(error)
            raise

    def finish(self) -> None:
        """Wait for every step, and for its check."""
        try:
            self._wait_for(self._memory.filling - (not self._pieces))
        except BaseException as error:
            self._recover(error)
            raise

    def run_alone(
        self,
        routine: Routine,
        source: Block,
        control: Control,
        key: Sequence[Image],
        stream: Stream | None,
    ) -> Block:
        """A step whose launches run as they were written, so that each can have its own stream."""
        self.finish()
        work, result = Block(routine.work_bytes), Block(routine.output_bytes)
        try:
            self._control = control
            if stream:
                self._device.set_stream(stream)
            for launch in routine.launches:
                control.check()
                part = [] if launch.key_part is None else [key[launch.key_part]]
                program, *bases = self._memory.place([launch.image, source, work, result, *part])
                spaces = {
                    Space.CONSTANTS: program + launch.constants_offset,
                    Space.KEY: sum(bases[3:]),
                    Space.INPUT: bases[0],
                    Space.WORK: bases[1],
                    Space.OUTPUT: bases[2] + launch.output_offset,
                }
                result.launch = self._memory.filling
                self._start(launch, program, [spaces[space] for space in Space])
        except BaseException as error:
            self._recover(error)
            raise
        return result

    def start_alone(self, launch: Launch) -> None:
        """Start a launch that touches no memory."""
        self.finish()
        [program] = self._memory.place([launch.image])
        self._start(launch, program, [0] * len(Space))

    def cancel(self) -> None:
        """Stop the device, and drop the steps that it has not finished."""
        try:
            if self._running:
                self._device.stop(self._running)
        except BaseException:
            self._device.reset()
            raise
        self._drop(everything=False)

    def forget(self) -> None:
        """The device has been reset: trust nothing that it holds."""
        self._drop(everything=True)

    def _push(
        self, routine: Routine, operands: Sequence[Block], key: Sequence[Image], result: Block
    ) -> None:
        for operand in operands:
            if operand.lost:
                self._make_again(operand)
        if (pieces := self._linkable.get(routine)) is None:
            sizes, row = [operand.nbytes for operand in operands], self.profile.row_bytes
            pieces = self._linkable[routine] = [Piece(x, sizes, row) for x in routine.launches]
        if routine.work_bytes > self._work.nbytes:
            self._work = Block(routine.work_bytes)
        work = self._work if routine.work_bytes else result
        # The scratchpad carries a routine from one launch to the next, so none may come between.
        for piece in pieces:
            self._control.check()
            launch = piece.launch
            if self._pieces and self._length + launch.length > _LAUNCH_INSTRUCTIONS:
                self._submit()
            part = () if launch.key_part is None else (key[launch.key_part],)
            addresses = self._memory.place((launch.image, work, result, *operands, *part))
            result.launch = self._memory.filling
            if not self._pieces:
                # Now, because `_submit` is what makes room when there is none.
                is_long = launch.length > _LAUNCH_INSTRUCTIONS
                length = ceil_power(launch.length) if is_long else _LAUNCH_INSTRUCTIONS
                program = Block(length * isa.INSTRUCTION_BYTES)
                self._program = program, self._memory.reserve(program)
            self._pieces.append(piece)
            self._addresses += addresses
            self._length += launch.length
            self._cycles += launch.serial_cycles
            enough = 2 * self._running.serial_cycles if self._running else _LAUNCH_CYCLES // 8
            if self._cycles >= min(enough, _LAUNCH_CYCLES):
                self._submit()
        if self.sampled and self.sampled.picks(routine):
            self._checks.append(_Check(routine, operands, key, result))

    def _make_again(self, block: Block) -> None:
        if not block.recipe:
            raise BackendFaultError("a value was lost when the overlay was stopped or reset")
        block.data = None
        self._push(*block.recipe, (), block)
        block.lost = False

    def _begin_launch(self) -> None:
        self._pieces: list[Piece] = []
        self._addresses: list[int] = []
        self._length = self._cycles = 0
        self._program = None
        # The steps of a launch take turns in one WORK.
        self._work = Block(0)

    def _submit(self) -> None:
        assert self._program
        key = (*self._pieces, *self._addresses)
        linked = self._linked.get(key)
        if not (linked and self._memory.holds(linked.block)):
            block, buffer = self._program
            linked = _Linked(block, *linker.link(self._pieces, self._addresses, buffer.bytes))
            buffer.pynq.flush()
            self._linked[key] = linked
        [address] = self._memory.place([linked.block])
        self._start(linked.launch, address, [linked.base] * len(Space))
        self._begin_launch()

    def _start(self, launch: Launch, program: int, bases: Sequence[int]) -> None:
        self._wait_for_running()
        self._running = launch
        self._device.start(launch, program, bases)
        self._memory.filling += 1

    def _wait_for_running(self) -> None:
        if launch := self._running:
            # However the wait ends, there is nothing left to stop: it is cancelled, or to be reset.
            self._running = None
            self._device.wait(launch, self._control)
            self._memory.finished = self._memory.filling - 1

    def _advance(self) -> bool:
        if not self._running:
            if not self._pieces:
                return False
            self._submit()
        self._wait_for_running()
        return True

    def _wait_for(self, launch: int) -> None:
        """The checks of all the launches up to this one are part of the wait."""
        memory = self._memory
        if launch > memory.finished and self._pieces:
            self._submit()
        if launch > memory.finished:
            self._check_finished()
            self._wait_for_running()
        self._check_finished()
        if not self._running and not self._pieces:
            self._control = _NEVER_CANCELLED

    def _check_finished(self) -> None:
        while self._checks and self._checks[0].result.launch <= self._memory.finished:
            assert self.sampled
            routine, operands, key, result = self._checks[0]
            inputs = list(map(self._fetch, operands))
            self.sampled.compare(self._fetch(result), routine, inputs, self._control, key)
            self._checks.popleft()

    def _fetch(self, block: Block) -> DeviceWords:
        return self._memory.fetch(block).view(self.profile.word)

    def _recover(self, error: BaseException) -> None:
        if isinstance(error, CancelledError | UnsupportedError):
            self.cancel()
        else:
            # Whatever broke off the work, the device may still be running.
            self._device.reset()

    def _drop(self, everything: bool) -> None:
        self._memory.abandon(everything)
        self._running, self._control = None, _NEVER_CANCELLED
        self._begin_launch()
        for check in self._checks:
            assert self.sampled
            self.sampled.forget(check.routine)
            # It will not be checked now, so no later job may use it.
            self._memory.lose(check.result)
        self._checks.clear()
