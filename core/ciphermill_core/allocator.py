"""Sets glibc's malloc up for a process that makes and frees ciphertexts."""

import ctypes
import platform
from functools import cache

import numpy as np

# The options of mallopt(3).
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def keep_freed_memory() -> None:
    """Call it before starting threads.

    By default each freed ciphertext goes back to the kernel, and the next one is faulted in again.
    And with an arena for each thread, what one frees is of no use to the others.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 << 20)
        mallopt(_TRIM_THRESHOLD, 128 << 20)
        mallopt(_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """Give the system the free pages that malloc holds, wherever they lie in its heap."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@cache
def expect_large_buffers() -> None:
    """The same gain in a process that is not ours, with none of its settings changed.

    Once glibc has seen a buffer freed, it keeps freed buffers up to that size, at most 32 MiB. This
    one is never written, so it takes no memory.
    """
    np.empty(31 << 20, np.uint8)
