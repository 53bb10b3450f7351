"""What the ring engines hand their steps to. A step is one run of a routine."""

from collections.abc import Sequence
from typing import Protocol

from ciphermill_core.control import Control
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.routine import Block, DeviceWords, Image, Routine
from ciphermill_overlay.runner import Runner


class StepQueue(Protocol):
    @property
    def profile(self) -> Profile: ...

    def push(
        self,
        routine: Routine,
        operands: Sequence[Block],
        control: Control | None = None,
        key: Sequence[Image] = (),
    ) -> Block:
        """OUTPUT, given the blocks that lie end to end in INPUT. It may not be computed yet.

        A routine's operands have the same sizes every time. Without a `control`, the step is
        cancelled with those before it.
        """

    def read(self, block: Block) -> DeviceWords:
        """The block's words, once they are computed and checked."""


class ImmediateQueue:
    """Runs each step at once, and keeps its result on the host. The models need no more."""

    def __init__(self, runner: Runner) -> None:
        self.profile, self._runner = runner.profile, runner

    def push(
        self,
        routine: Routine,
        operands: Sequence[Block],
        control: Control | None = None,
        key: Sequence[Image] = (),
    ) -> Block:
        inputs = list(map(self.read, operands))
        return Block.of(self._runner.run(routine, inputs, control or Control(), key))

    def read(self, block: Block) -> DeviceWords:
        assert block.data is not None
        return block.data.view(self.profile.word)
