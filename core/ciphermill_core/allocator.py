"""Sets glibc's malloc up for a process that makes and frees ciphertexts."""

import ctypes
import platform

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
