"""The driver's share of the board's contiguous memory.

pynq flushes and invalidates whole buffers, whatever slice is named, so each value has a buffer of
its own. Allocating one is slow, so buffers are used again.

Launches are numbered, and a buffer records the last that uses it. The device runs its steps in
order, so it may be given a buffer as soon as the buffer's value is garbage. The host may write to
that buffer, or free it, only once the launch has finished.
"""

from bisect import insort
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, TypeAlias
from weakref import ref

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.errors import UnsupportedError
from ciphermill_overlay.routine import Block, Image

# A PYNQ-Z2 has 128 MB, of which other drivers may hold a little.
MEMORY_BYTES = 120 << 20
# XRT allocates no less.
_SMALLEST = 8192
_ADDRESS = attrgetter("address")

Owner: TypeAlias = Block | Image


class Buffer:
    __slots__ = ("address", "bytes", "launch", "pynq")

    def __init__(self, pynq: Any) -> None:
        self.pynq, self.address, self.launch = pynq, int(pynq.device_address), 0
        # pynq's own slices are slow to make.
        self.bytes: NDArray[np.uint8] = np.asarray(pynq)

    def fill(self, data: NDArray[np.uint8]) -> None:
        self.bytes[: data.size] = data
        self.pynq.flush()

    def read(self, nbytes: int) -> NDArray[np.uint8]:
        self.pynq.invalidate()
        return self.bytes[:nbytes].copy()


class Memory:
    """Keeps what was used lately, up to `limit` bytes, and spills the rest to the host's memory.

    `allocate` gives a pynq buffer of so many bytes, or raises `RuntimeError`. `wait` lets the
    device finish one more launch, and returns False if there is none. A single launch that needs
    more than `limit` gets it, if the board has it.
    """

    def __init__(
        self, allocate: Callable[[int], Any], wait: Callable[[], bool], limit: int = MEMORY_BYTES
    ) -> None:
        # The launch that is being put together, and the last one that has ended.
        self.filling, self.finished = 1, 0
        self._allocate, self._wait, self._room = allocate, wait, limit
        # The one that was used longest ago comes first.
        self._held: OrderedDict[ref[Owner], Buffer] = OrderedDict()
        # By size, and in order of address, so that the same work gets the same buffers again.
        self._spare: defaultdict[int, list[Buffer]] = defaultdict(list)
        # Garbage is collected at any time and in any thread, so it is only noted then.
        self._garbage: list[ref[Owner]] = []

    def place(self, owners: Sequence[Owner]) -> list[int]:
        """The addresses at which the launch that is being put together finds these."""
        held, buffers = self._held, []
        for owner in owners:
            if buffer := held.get(key := ref(owner)):
                held.move_to_end(key)
            else:
                buffer = self._hold(owner, owner.data is not None, keep=owners)
                if owner.data is not None:
                    buffer.fill(owner.data)
            buffers.append(buffer)
        # Only now, since making room may have started a launch.
        for buffer in buffers:
            buffer.launch = self.filling
        return list(map(_ADDRESS, buffers))

    def reserve(self, block: Block) -> Buffer:
        """A buffer for the host to fill, which the launch that is being put together will read."""
        buffer = self._hold(block, for_host=True, keep=())
        buffer.launch = self.filling
        return buffer

    def holds(self, block: Block) -> bool:
        return ref(block) in self._held

    def fetch(self, block: Block) -> NDArray[np.uint8]:
        """The host's copy of a block whose launch has ended."""
        if block.data is None:
            block.data = self._held[ref(block)].read(block.nbytes)
        return block.data

    def abandon(self, everything: bool) -> None:
        """With the device at rest, give up the results of unfinished launches, or all it holds."""
        for key in list(self._held):
            owner = key()
            if isinstance(owner, Block) and owner.launch > (0 if everything else self.finished):
                self.lose(owner)
            elif everything:
                self._release(key)
        self.finished = self.filling
        self.filling += 1

    def lose(self, result: Block) -> None:
        self._release(ref(result))
        result.data, result.lost = None, True

    def _hold(self, owner: Owner, for_host: bool, keep: Sequence[Owner]) -> Buffer:
        size = max(owner.nbytes, _SMALLEST)
        while not (buffer := self._reuse(size, for_host)):
            if size > self._room and self._make_room(keep):
                continue
            try:
                buffer = Buffer(self._allocate(size))
            except RuntimeError as error:
                if self._make_room(keep):
                    continue
                raise UnsupportedError(
                    f"the board has no {size / 2**20:.3g} MB of contiguous memory left for this "
                    "work: raise `cma=` in the kernel's command line"
                ) from error
            self._room -= size
            if not for_host:
                # Lines that the kernel dirtied in clearing it must not land on the results.
                buffer.pynq.flush()
            break
        self._held[ref(owner, self._garbage.append)] = buffer
        return buffer

    def _reuse(self, size: int, for_host: bool) -> Buffer | None:
        while self._garbage:
            self._release(self._garbage.pop())
        spare = self._spare[size]
        if not for_host:
            return spare.pop() if spare else None
        for index, buffer in enumerate(spare):
            if buffer.launch <= self.finished:
                return spare.pop(index)
        return None

    def _release(self, key: ref[Owner]) -> None:
        if buffer := self._held.pop(key, None):
            insort(self._spare[buffer.bytes.size], buffer, key=_ADDRESS)

    def _make_room(self, keep: Sequence[Owner]) -> bool:
        """Free a spare buffer, or make one spare, or wait. False if none of them can be done."""
        spares = (buffer for buffers in self._spare.values() for buffer in buffers)
        spare = min(spares, key=attrgetter("launch"), default=None)
        if spare and spare.launch > self.finished:
            spare = None
        key = next((key for key in self._held if key() not in keep), None)
        if key and (launch := self._held[key].launch) <= self.finished:
            owner = key()
            # Only a result has to be copied out. A linked program can be linked again.
            spills = isinstance(owner, Block) and owner.launch and owner.data is None
            if not spare or (launch < spare.launch and not spills):
                if spills and isinstance(owner, Block):
                    self.fetch(owner)
                self._release(key)
                return True
        if spare:
            self._spare[spare.bytes.size].remove(spare)
            self._room += spare.bytes.size
            return True
        return self._wait()
