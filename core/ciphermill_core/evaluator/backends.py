"""Starts backends, and trusts each only while it gives known answers."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import entry_points
from typing import NamedTuple

from ciphermill_core.backends.interface import Backend
from ciphermill_core.backends.names import NOT_OFFERED, NOT_STARTED, BackendName, BackendState
from ciphermill_core.errors import UnavailableError, UnsupportedError
from ciphermill_core.fv.known_answers import check_fv
from ciphermill_core.integer.known_answers import check_integers
from ciphermill_core.poly.known_answers import check_poly

log = logging.getLogger(__name__)


class _Maker(NamedTuple):
    """`missing` is quick, and says why the backend cannot start if that is plain to see."""

    missing: Callable[[], str | None]
    start: Callable[[], Backend]


def _maker(name: BackendName, threads: int) -> _Maker:
    if name == "gmpy2":
        from ciphermill_core.backends.gmp import GmpBackend

        return _Maker(lambda: None, GmpBackend)
    if name == "native":
        from ciphermill_core.backends.native import NativeBackend

        return _Maker(NativeBackend.missing, lambda: NativeBackend(threads))
    for entry in entry_points(group="ciphermill.backends", name=name):
        kind = entry.load()
        return _Maker(kind.missing, kind)
    raise UnavailableError("no installed package offers it: install ciphermill again")


def _check(backend: Backend) -> None:
    with suppress(UnsupportedError):
        check_fv(backend)
    with suppress(UnsupportedError):
        check_integers(backend.integers())
    with suppress(UnsupportedError):
        check_poly(backend)
    backend.take_usage()


class Backends:
    """The backends of one process. `states` has every name that it was asked for."""

    def __init__(
        self, names: Sequence[BackendName], eager: Sequence[BackendName], threads: int
    ) -> None:
        self.states: dict[BackendName, BackendState] = {}
        self._threads = threads
        self._working: dict[BackendName, Backend] = {}
        for name in names:
            self._bring_up(name, start=name in eager)

    def get(self, name: BackendName) -> Backend:
        if self.states.get(name) == NOT_STARTED:
            self._bring_up(name, start=True)
        if name not in self._working:
            raise UnavailableError(self.states.get(name, NOT_OFFERED).reason)
        return self._working[name]

    def check(self, name: BackendName, *, after_fault: bool = False) -> None:
        """Withdraw the backend unless it gives the known answers."""
        backend = self._working[name]
        try:
            if after_fault:
                backend.reset()
            _check(backend)
        except KeyboardInterrupt:
            del self._working[name]
            self.states[name] = NOT_STARTED
            raise
        except BaseException as error:  # a panic in Rust is not an Exception
            log.exception("a backend failed its known-answer check", extra={"backend": name})
            self._withdraw(name, f"it failed its known-answer check: {error}")
        else:
            self.states[name] = BackendState(
                available=True, description=backend.describe(), threads=backend.threads
            )

    def _bring_up(self, name: BackendName, *, start: bool) -> None:
        try:
            maker = _maker(name, self._threads)
            if reason := maker.missing():
                self.states[name] = BackendState(available=False, reason=reason, installed=False)
            elif start:
                self._working[name] = maker.start()
                self.check(name)
            else:
                self.states[name] = NOT_STARTED
        except UnavailableError as error:
            self._withdraw(name, str(error))
        except Exception as error:
            self._withdraw(name, f"it did not start: {error!r}")

    def _withdraw(self, name: BackendName, reason: str) -> None:
        self._working.pop(name, None)
        self.states[name] = BackendState(available=False, reason=reason)
