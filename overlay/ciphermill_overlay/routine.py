"""What the driver, the model and the cycle model run: assembled programs and their data."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ciphermill_overlay import isa

# An array of the profile's words.
DeviceWords: TypeAlias = NDArray[np.unsignedinteger[Any]]


@dataclass(frozen=True, eq=False)
class Image:
    """Bytes that the device only reads. The driver keeps those used lately in contiguous memory."""

    data: NDArray[np.uint8]

    @classmethod
    def of(cls, words: DeviceWords) -> "Image":
        return cls(np.ascontiguousarray(words).reshape(-1).view(np.uint8))


@dataclass(frozen=True)
class Launch:
    """One run of the device. Its image holds `length` instructions, then its constants."""

    image: Image
    length: int
    constants_offset: int
    # The steps of the lanes and the beats of memory that it takes, were nothing to overlap.
    serial_cycles: int
    key_part: int | None = None
    output_offset: int = 0
    stream_block: int = 0
    stream_bits: int = 0

    def instructions(self) -> Iterator[bytes]:
        code = self.image.data[: self.length * isa.INSTRUCTION_BYTES]
        return map(bytes, code.reshape(-1, isa.INSTRUCTION_BYTES))


@dataclass(frozen=True, eq=False)
class Routine:
    """Launches that compute OUTPUT from INPUT, a key and a stream, and from nothing else."""

    launches: tuple[Launch, ...]
    work_bytes: int
    output_bytes: int

    @property
    def serial_cycles(self) -> int:
        return sum(launch.serial_cycles for launch in self.launches)


@dataclass(frozen=True)
class Stream:
    """The AES key of EXPAND, and the number of its first term."""

    seed: bytes
    first: int
