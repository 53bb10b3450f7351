"""What the engines run routines on, and the check of its results against the model."""

import random
import weakref
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ciphermill_core.control import Control
from ciphermill_core.errors import BackendFaultError
from ciphermill_overlay.model import Model
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.routine import DeviceWords, Image, Routine, Stream

# The model takes about a second for this much on a server, and far longer on a board.
_FIRST_RUN_CYCLES = 2_000_000


class Runner(Protocol):
    profile: Profile

    def run(
        self,
        routine: Routine,
        inputs: Sequence[DeviceWords],
        control: Control,
        key: Sequence[Image] = (),
        stream: Stream | None = None,
    ) -> DeviceWords: ...


class Device(Runner, Protocol):
    def reset(self) -> None: ...


class Sampled:
    """Repeats on the model each short routine's first run, and one run in `every` at random."""

    def __init__(self, device: Device, every: int) -> None:
        self.profile = device.profile
        self._device, self._every = device, every
        self._passed: weakref.WeakSet[Routine] = weakref.WeakSet()

    def run(
        self,
        routine: Routine,
        inputs: Sequence[DeviceWords],
        control: Control,
        key: Sequence[Image] = (),
        stream: Stream | None = None,
    ) -> DeviceWords:
        output = self._device.run(routine, inputs, control, key, stream)
        first = routine not in self._passed and routine.serial_cycles <= _FIRST_RUN_CYCLES
        if self._every and (first or random.randrange(self._every) == 0):
            expected = Model(self.profile).run(routine, inputs, control, key, stream)
            if wrong := np.count_nonzero(output != expected):
                self._passed.clear()
                self._device.reset()
                raise BackendFaultError(
                    f"{wrong} of the overlay's {output.size} words differ from those of its "
                    "instruction-level model, and it was reset"
                )
            self._passed.add(routine)
        return output
