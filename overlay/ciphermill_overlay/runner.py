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
        self._seen: weakref.WeakSet[Routine] = weakref.WeakSet()

    def run(
        self,
        routine: Routine,
        inputs: Sequence[DeviceWords],
        control: Control,
        key: Sequence[Image] = (),
        stream: Stream | None = None,
    ) -> DeviceWords:
        output = self._device.run(routine, inputs, control, key, stream)
        if self.picks(routine):
            try:
                self.compare(output, routine, inputs, control, key, stream)
            except BaseException as error:
                self.forget(routine)
                if isinstance(error, BackendFaultError):
                    self._device.reset()
                raise
        return output

    def picks(self, routine: Routine) -> bool:
        """Whether this run is to be checked. If it then is not, the caller calls `forget`."""
        if not self._every:
            return False
        if routine not in self._seen:
            self._seen.add(routine)
            if routine.serial_cycles <= _FIRST_RUN_CYCLES:
                return True
        return random.random() * self._every < 1

    def forget(self, routine: Routine) -> None:
        """Have the routine's next run count as its first."""
        self._seen.discard(routine)

    def compare(
        self,
        output: DeviceWords,
        routine: Routine,
        inputs: Sequence[DeviceWords],
        control: Control,
        key: Sequence[Image] = (),
        stream: Stream | None = None,
    ) -> None:
        """Raise `BackendFaultError` unless the model agrees. The caller then resets the device."""
        expected = Model(self.profile).run(routine, inputs, control, key, stream)
        if wrong := np.count_nonzero(output != expected):
            self._seen.clear()
            raise BackendFaultError(
                f"{wrong} of the overlay's {output.size} words differ from those of its "
                "instruction-level model, and it was reset"
            )
