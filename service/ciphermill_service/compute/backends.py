"""Starts backends, and trusts each only while it gives known answers."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from ciphermill_core.backends.interface import Backend
from ciphermill_core.errors import UnavailableError, UnsupportedError
from ciphermill_core.fv.known_answers import check_fv
from ciphermill_core.integer.known_answers import check_integers
from ciphermill_service.backends import BackendName, BackendState

log = logging.getLogger(__name__)


def _construct(name: BackendName, threads: int) -> Backend:
    if name == "gmpy2":
        from ciphermill_core.backends.gmp import GmpBackend

        return GmpBackend()
    if name == "native":
        from ciphermill_core.backends.native import NativeBackend

        return NativeBackend(threads)
    from ciphermill_overlay.backend import FpgaBackend, SimulatedBackend

    return FpgaBackend() if name == "fpga" else SimulatedBackend()


def _check(backend: Backend) -> None:
    with suppress(UnsupportedError):
        check_fv(backend)
    with suppress(UnsupportedError):
        check_integers(backend.integers())
    backend.take_usage()


class Backends:
    """The backends of one process. `states` has every name that it was asked for."""

    def __init__(self, names: Sequence[BackendName], threads: int) -> None:
        self.states: dict[BackendName, BackendState] = {}
        self._working: dict[BackendName, Backend] = {}
        for name in names:
            try:
                self._working[name] = _construct(name, threads)
            except UnavailableError as error:
                self._withdraw(name, str(error))
            except Exception as error:
                self._withdraw(name, f"it did not start: {error!r}")
            else:
                self.check(name)

    def get(self, name: BackendName) -> Backend:
        if name not in self._working:
            raise UnavailableError(self.states[name].reason)
        return self._working[name]

    def check(self, name: BackendName) -> None:
        """Withdraw the backend unless it gives the known answers."""
        backend = self._working[name]
        try:
            _check(backend)
        except BaseException as error:  # a panic in Rust is not an Exception
            log.exception("a backend failed its known-answer check", extra={"backend": name})
            self._withdraw(name, f"it failed its known-answer check: {error}")
        else:
            self.states[name] = BackendState(
                available=True, description=backend.describe(), threads=backend.threads
            )

    def _withdraw(self, name: BackendName, reason: str) -> None:
        self._working.pop(name, None)
        self.states[name] = BackendState(available=False, reason=reason)
