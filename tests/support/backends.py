"""One instance of each backend, shared by the tests of a process."""

import functools

from ciphermill_core.backends.gmp import GmpBackend
from ciphermill_core.backends.native import NativeBackend
from ciphermill_overlay.backend import SimulatedBackend

CPU = ("gmpy2", "native")
ALL = (*CPU, "fpga-sim")


@functools.cache
def backend(name):
    if name == "native":
        return NativeBackend(threads=2)
    return {"gmpy2": GmpBackend, "fpga-sim": SimulatedBackend}[name]()
