"""The driver's share of the board's contiguous memory.

pynq flushes and invalidates whole buffers, whatever slice is named. So no buffer here is written
by both the host and the device.
"""

from collections import OrderedDict
from collections.abc import Callable, Collection
from typing import Any

from ciphermill_core.errors import UnsupportedError
from ciphermill_overlay.isa import Space
from ciphermill_overlay.routine import Image

# What programs and parts of keys may keep. Two launches' worth fit, so one loads as another runs.
IMAGE_BYTES = 40 << 20
# XRT allocates no less.
_SMALLEST = 8192


class Memory:
    """`allocate` gives a pynq buffer of so many bytes, or raises `RuntimeError`."""

    def __init__(self, allocate: Callable[[int], Any], image_bytes: int = IMAGE_BYTES) -> None:
        self._allocate, self._image_bytes = allocate, image_bytes
        self._spaces: dict[Space, Any] = {}
        self._images: OrderedDict[Image, Any] = OrderedDict()

    def spaces(self, sizes: dict[Space, int]) -> dict[Space, Any]:
        """A buffer for each space. One that is far too large would be slow to flush."""
        sizes = {space: max(size, _SMALLEST) for space, size in sizes.items()}
        self._spaces = {
            space: buffer
            for space, buffer in self._spaces.items()
            if sizes[space] <= buffer.size <= 4 * sizes[space]
        }
        for space in sizes.keys() - self._spaces.keys():
            self._spaces[space] = self._new(sizes[space], keep=())
            # Lines that the kernel dirtied in clearing it must not land on the device's results.
            self._spaces[space].flush()
        return self._spaces

    def address(self, image: Image, keep: Collection[Image]) -> int:
        """Where the device finds an image. Those in `keep` are in use, and stay where they are."""
        if image not in self._images:
            size, buffer = max(image.data.size, _SMALLEST), None
            while size + sum(held.size for held in self._images.values()) > self._image_bytes:
                if (evicted := self._evict(keep)) is None:
                    break
                # The parts of a key are of one size, so they pass through the same buffers.
                buffer = evicted if evicted.size == size else buffer
                del evicted
            if buffer is None:
                buffer = self._new(size, keep)
            buffer[: image.data.size] = image.data
            buffer.flush()
            self._images[image] = buffer
        self._images.move_to_end(image)
        return int(self._images[image].device_address)

    def forget_images(self) -> None:
        self._images.clear()

    def _evict(self, keep: Collection[Image]) -> Any:
        oldest = next((image for image in self._images if image not in keep), None)
        return None if oldest is None else self._images.pop(oldest)

    def _new(self, size: int, keep: Collection[Image]) -> Any:
        while True:
            try:
                return self._allocate(size)
            except RuntimeError as error:
                if self._evict(keep) is None:
                    raise UnsupportedError(
                        f"the board has no {size >> 20} MB of contiguous memory left for this "
                        "work: raise `cma=` in the kernel's command line"
                    ) from error
