"""The overlay as a backend, on a board or under Verilator. Importing this needs no pynq."""

import importlib.util

from ciphermill_core.backends.interface import Backend
from ciphermill_core.errors import UnavailableError
from ciphermill_overlay.sim import build


def _missing_pynq() -> str | None:
    if importlib.util.find_spec("pynq") is None:
        return 'pynq is not installed: run `pip install "ciphermill[fpga]"`'
    return None


class FpgaBackend(Backend):
    name = "fpga"

    @staticmethod
    def missing() -> str | None:
        return _missing_pynq() or "no bitstream is named: set CIPHERMILL_BITSTREAM on a PYNQ board"

    def __init__(self) -> None:
        if reason := self.missing():
            raise UnavailableError(reason)


class SimulatedBackend(Backend):
    name = "fpga-sim"

    @staticmethod
    def missing() -> str | None:
        return _missing_pynq() or build.missing()

    def __init__(self) -> None:
        if reason := self.missing():
            raise UnavailableError(reason)
