"""A `pynq.Device` whose programmable logic is the Verilated overlay."""

import ctypes
import math
import weakref
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
import pynq
from numpy.typing import DTypeLike, NDArray
from pynq.buffer import PynqBuffer
from pynq.metadata.runtime_metadata_parser import RuntimeMetadataParser
from pynqmetadata.frontends import Metadata

from ciphermill_core.errors import BackendFaultError
from ciphermill_overlay import registers
from ciphermill_overlay.profiles import Board, Profile, board_for
from ciphermill_overlay.sim import build

# pynq wants a file that exists. The simulator takes nothing from it but the description.
BITSTREAM = Path(__file__).with_name("board.hwh")

_PAGE = 4096
# Simulated time passes when the driver looks at the status.
_CYCLES_PER_POLL = 20_000

_POINTER, _U32, _U64 = ctypes.c_void_p, ctypes.c_uint32, ctypes.c_uint64
_FUNCTIONS: dict[str, tuple[Any, list[Any]]] = {
    "mill_open": (_POINTER, []),
    "mill_close": (None, []),
    "mill_reset": (None, []),
    "mill_map": (None, [_U64, _POINTER, _U64]),
    "mill_unmap": (None, [_U64]),
    "mill_inject": (None, [_U32, _U64]),
    "mill_violation": (ctypes.c_char_p, []),
    "mill_run": (None, [_U64]),
    "mill_write": (None, [_U32, _U32]),
    "mill_read": (_U32, [_U32]),
}


class Fault(IntEnum):
    """What the memory can be made to do, once."""

    READ_ERROR = 1
    WRITE_ERROR = 2
    HANG = 3
    FLIPPED_BIT = 4


class _Board:
    """The harness's object. It outlives the device while any buffer does."""

    def __init__(self, library: Path, timing: list[int]) -> None:
        self._library = ctypes.CDLL(str(library))
        for name, (result, arguments) in _FUNCTIONS.items():
            function = getattr(self._library, name)
            function.restype, function.argtypes = result, [_POINTER, *arguments]
        self._handle = self._library.mill_open((_U32 * len(timing))(*timing))
        weakref.finalize(self, self._library.mill_close, self._handle).atexit = False
        # What the device sees, by address. The host's buffers are copies, like a cache.
        self.memory: dict[int, NDArray[np.uint8]] = {}

    def call(self, name: str, *arguments: int) -> Any:
        return getattr(self._library, name)(self._handle, *arguments)

    def free(self, address: int) -> None:
        self.call("mill_unmap", address)
        del self.memory[address]


class SimulatedDevice(pynq.Device):  # type: ignore[misc]
    """A board with `profile` loaded. Each memory channel stalls in `stall_percent` of cycles."""

    def __init__(
        self,
        profile: Profile,
        board: Board | None = None,
        *,
        stall_percent: int = 0,
        seed: int = 0,
        library: Path | None = None,
    ) -> None:
        super().__init__(f"simulated-{profile.name}")
        board = board or board_for(profile)
        self.capabilities = {"REGISTER_RW": True}
        self.downloads = 0
        self.contiguous_bytes = board.contiguous_megabytes << 20
        bandwidth = round(1e6 * board.gigabytes_per_second / profile.clock_mhz)
        timing = [board.latency, bandwidth, profile.max_burst, stall_percent, seed]
        self._board = _Board(library or build.library(profile), timing)
        # Above 4 GB where the ports reach that far, so that both halves of each address count.
        self._first_address = 1 << profile.address_bits - 3

    def inject(self, fault: Fault, after_beats: int) -> None:
        self._board.call("mill_inject", fault, after_beats)

    def get_bitfile_metadata(self, bitfile_name: str) -> Any:
        parser = RuntimeMetadataParser(Metadata(input=str(Path(bitfile_name).with_suffix(".hwh"))))
        parser.clock_dict = {}
        return parser

    def download(self, bitstream: Any, parser: Any = None) -> None:
        self._board.call("mill_reset")
        self.downloads += 1
        self.post_download(bitstream, parser)

    def read_registers(self, address: int, length: int) -> bytes:
        offset = address % registers.WINDOW_BYTES
        if offset == registers.STATUS.offset:
            self._board.call("mill_run", _CYCLES_PER_POLL)
        if violation := self._board.call("mill_violation"):
            raise BackendFaultError(f"the overlay broke AXI's rules: {violation.decode()}")
        words = [self._board.call("mill_read", offset + i) for i in range(0, length, 4)]
        return np.array(words, np.uint32).tobytes()

    def write_registers(self, address: int, data: bytes) -> None:
        for i, word in enumerate(np.frombuffer(data, np.uint32).tolist()):
            self._board.call("mill_write", address % registers.WINDOW_BYTES + 4 * i, word)

    def allocate(self, shape: int | tuple[int, ...], dtype: DTypeLike, **options: Any) -> Any:
        size = math.prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
        memory = self._board.memory
        if size + sum(region.size for region in memory.values()) > self.contiguous_bytes:
            raise RuntimeError(f"BO allocation failed: no {size} bytes of contiguous memory")
        address = self._first_address
        for start in sorted(memory):
            if address + size + _PAGE <= start:
                break
            # An unmapped page follows each buffer, so an overrun is a bus error.
            address = (start + memory[start].size + 2 * _PAGE - 1) // _PAGE * _PAGE
        memory[address] = np.full(size, 0xA5, np.uint8)
        self._board.call("mill_map", address, memory[address].ctypes.data, size)
        buffer = PynqBuffer(shape, dtype, device=self, device_address=address, bo=address)
        buffer.view(np.uint8).fill(0x5A)
        weakref.finalize(buffer, self._board.free, address).atexit = False
        return buffer

    # Like pynq's own device, these act on the whole buffer whatever part of it is named.
    def flush(self, bo: int, offset: int, pointer: int, size: int) -> None:
        memory = self._board.memory[bo]
        ctypes.memmove(memory.ctypes.data, pointer - offset, memory.size)

    def invalidate(self, bo: int, offset: int, pointer: int, size: int) -> None:
        memory = self._board.memory[bo]
        ctypes.memmove(pointer - offset, memory.ctypes.data, memory.size)
