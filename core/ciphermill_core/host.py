"""How much of this machine to use, unless told otherwise."""

import psutil

from ciphermill_core.limits import GIB


def usable_cores() -> int:
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    return cores or 1


def memory_bytes() -> int:
    return int(psutil.virtual_memory().total)


def cache_bytes() -> int:
    """Room for parsed keys and tables."""
    return min(2 * GIB, memory_bytes() // 8)
