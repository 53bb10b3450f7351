"""What the driver, the model and the cycle model run: assembled programs and their data."""

from collections.abc import Iterator, Sequence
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
        return cls(_as_bytes(words))

    @property
    def nbytes(self) -> int:
        return self.data.size


class Block:
    """An operand or a result of routines: in the device's memory, or the host's, or both.

    `data` is the host's copy, and `launch` the number of the launch that makes a result. A result
    is `lost` if its launch is cancelled or the device is reset. One with a `recipe`, which is its
    routine and operands, is then made again when it is next needed.
    """

    __slots__ = ("__weakref__", "data", "launch", "lost", "nbytes", "recipe")

    def __init__(self, nbytes: int, data: NDArray[np.uint8] | None = None) -> None:
        self.nbytes, self.data, self.launch, self.lost = nbytes, data, 0, False
        self.recipe: tuple[Routine, Sequence[Block]] | None = None

    @classmethod
    def of(cls, words: DeviceWords) -> "Block":
        return cls(words.nbytes, _as_bytes(words))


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


def _as_bytes(words: DeviceWords) -> NDArray[np.uint8]:
    return np.ascontiguousarray(words).reshape(-1).view(np.uint8)
