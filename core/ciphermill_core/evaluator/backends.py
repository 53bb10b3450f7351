"""Starts backends, and trusts each only while it gives known answers."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import entry_points
from typing import NamedTuple

from ciphermill_core.backends.interface import Backend
from ciphermill_core.backends.names import (
    NOT_OFFERED,
    NOT_STARTED,
    BackendName,
    BackendState,
    profile_not_offered,
)
from ciphermill_core.errors import UnavailableError, UnsupportedError
from ciphermill_core.fv.known_answers import check_fv
from ciphermill_core.integer.known_answers import check_integers
from ciphermill_core.poly.known_answers import check_poly
from ciphermill_core.ring.params import RingParams

log = logging.getLogger(__name__)


class _Maker(NamedTuple):
    """`missing` is quick, and says why the backend cannot start if that is plain to see."""

    missing: Callable[[], str | None]
    #: Takes the name of a profile, if the backend has any.
    start: Callable[..., Backend]
    profiles: Callable[[], list[str]] = list
    profile_for: Callable[[RingParams | None], str | None] = lambda _: None


def _maker(name: BackendName, threads: int) -> _Maker:
    if name == "gmpy2":
        from ciphermill_core.backends.gmp import GmpBackend

        return _Maker(lambda: None, GmpBackend)
    if name == "native":
        from ciphermill_core.backends.native import NativeBackend

        return _Maker(NativeBackend.missing, lambda: NativeBackend(threads))
    for entry in entry_points(group="ciphermill.backends", name=name):
        kind = entry.load()
        if name == "fpga-sim":
            return _Maker(kind.missing, kind, kind.profiles, kind.profile_for)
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
    """The backends of one process. `states` has every name that it was asked for.

    A backend with profiles is started, and checked, once for each profile that is used.
    """

    def __init__(
        self, names: Sequence[BackendName], eager: Sequence[BackendName], threads: int
    ) -> None:
        self.states: dict[BackendName, BackendState] = {}
        self._makers: dict[BackendName, _Maker] = {}
        self._working: dict[tuple[BackendName, str | None], Backend] = {}
        for name in names:
            with self._withdrawing_on_error(name):
                self._makers[name] = maker = _maker(name, threads)
                if reason := maker.missing():
                    self.states[name] = BackendState(
                        available=False, reason=reason, installed=False
                    )
                    continue
                self.states[name] = NOT_STARTED.model_copy(update={"profiles": maker.profiles()})
                if name in eager:
                    self._start(name, self.profile_for(name))

    def profile_for(self, name: BackendName, ring: RingParams | None = None) -> str | None:
        """The profile for work that names none."""
        has_profiles = self.states.get(name, NOT_OFFERED).profiles
        return self._makers[name].profile_for(ring) if has_profiles else None

    def get(self, name: BackendName, profile: str | None = None) -> Backend:
        if backend := self._working.get((name, profile)):
            return backend
        state, profile = self.states.get(name, NOT_OFFERED), profile or self.profile_for(name)
        if state.available and (name, profile) not in self._working:
            if profile and profile not in state.profiles:
                raise UnavailableError(profile_not_offered(profile, state.profiles))
            with self._withdrawing_on_error(name):
                self._start(name, profile)
        if (name, profile) not in self._working:
            raise UnavailableError(self.states.get(name, NOT_OFFERED).reason)
        return self._working[name, profile]

    def check(
        self, name: BackendName, profile: str | None = None, *, after_fault: bool = False
    ) -> None:
        """Withdraw the backend unless it gives the known answers."""
        key = name, profile or self.profile_for(name)
        backend = self._working[key]
        try:
            if after_fault:
                backend.reset()
            _check(backend)
        except KeyboardInterrupt:
            del self._working[key]
            raise
        except BaseException as error:  # a panic in Rust is not an Exception
            log.exception("a backend failed its known-answer check", extra={"backend": name})
            self._withdraw(name, f"it failed its known-answer check: {error}")
        else:
            started = (each for (kind, _), each in self._working.items() if kind == name)
            self.states[name] = BackendState(
                available=True,
                description="; ".join(each.describe() for each in started),
                threads=backend.threads,
                profiles=self.states[name].profiles,
            )

    def _start(self, name: BackendName, profile: str | None) -> None:
        start = self._makers[name].start
        self._working[name, profile] = start(profile) if profile else start()
        self.check(name, profile)

    @contextmanager
    def _withdrawing_on_error(self, name: BackendName) -> Iterator[None]:
        try:
            yield
        except UnavailableError as error:
            self._withdraw(name, str(error))
        except Exception as error:
            self._withdraw(name, f"it did not start: {error!r}")

    def _withdraw(self, name: BackendName, reason: str) -> None:
        self._working = {key: each for key, each in self._working.items() if key[0] != name}
        self.states[name] = BackendState(available=False, reason=reason)
