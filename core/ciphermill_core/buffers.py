"""The types that stored bytes arrive in."""

from mmap import mmap
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Buffer: TypeAlias = bytes | bytearray | memoryview | mmap
Words: TypeAlias = NDArray[np.uint64]
