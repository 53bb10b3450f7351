"""Runs under QEMU with `plugin.c`: prints each job's instructions and cycles as a line of JSON."""

import ctypes
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import pynq

import ciphermill
from ciphermill_overlay import registers
from ciphermill_overlay.profiles import PROFILES, Profile
from ciphermill_overlay.sim.device import BITSTREAM, SimulatedDevice
from deploy.bundle.times.jobs import JOBS

_SYSTEM_CALL, _GUEST_BASE = 0x7777, 1 << 32
_LIBC = ctypes.CDLL(None)


class _Request(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char * 32),
        ("arguments", ctypes.c_uint64 * 4),
        ("result", ctypes.c_uint64),
    )


def _ask(name: str, *arguments: int) -> int:
    request = _Request(name.encode(), arguments)
    _LIBC.syscall(_SYSTEM_CALL, ctypes.byref(request))
    return int(request.result)


@contextmanager
def _uncounted() -> Iterator[None]:
    before = _ask("pause", 1)
    try:
        yield
    finally:
        _ask("pause", before)


class _Simulator:
    """In place of the library, which is outside the emulator and sees our memory at an offset."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            if name == "mill_open":
                return _ask(name, _GUEST_BASE + ctypes.addressof(arguments[0]))
            if name == "mill_map":
                handle, address, pointer, size = arguments
                return _ask(name, handle, address, _GUEST_BASE + pointer, size)
            result = _ask(name, *arguments)
            if name == "mill_violation":
                return b"a run outside QEMU says how" if result else None
            return result & 0xFFFFFFFF

        return call


class _Device(SimulatedDevice):
    """What stands in for the chip and the kernel is not counted, and nor is waiting for them."""

    def __init__(self, profile: Profile) -> None:
        with mock.patch("ctypes.CDLL", return_value=_Simulator()):
            super().__init__(profile, library=Path("outside"))
        for name in ("read_registers", "write_registers", "allocate", "flush", "invalidate"):
            setattr(self, name, _uncounted()(getattr(self, name)))

    def read_registers(self, address: int, length: int) -> bytes:
        while True:
            data = super().read_registers(address, length)
            is_status = address % registers.WINDOW_BYTES == registers.STATUS.offset
            if not (is_status and registers.STATUS.unpack(int.from_bytes(data, "little"))["busy"]):
                return data


def main(profile: str, *names: str) -> None:
    pynq.Device.active_device = _Device(PROFILES[profile])
    # The backend wants a bitstream's name, and reads only the description beside it.
    os.environ["CIPHERMILL_BITSTREAM"] = str(BITSTREAM)
    backends = {name: ciphermill.Local(name) for name in ("native", "fpga")}
    for name in names:
        with _uncounted():
            prepare, is_right = JOBS[name]()
        found: dict[str, Any] = {"job": name}
        for backend, local in backends.items():
            work = prepare(local)
            for run in ("first", "warm"):
                before = _ask("instructions")
                result = work()
                found[f"{backend}_{run}"] = _ask("instructions") - before
                if not is_right(result):
                    sys.exit(f"{name} gave a wrong answer on {backend}")
        assert local.last_job
        assert local.last_job.metrics
        print(json.dumps({**found, "cycles": local.last_job.metrics.cycles}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
