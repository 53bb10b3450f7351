"""The overlay as a backend, on a board or under Verilator. Importing this needs no pynq."""

import fcntl
import importlib.util
import logging
import os
import time
import warnings
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ciphermill_core.backends.interface import Backend, DeviceUsage
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.errors import UnavailableError
from ciphermill_core.ring.params import RingParams
from ciphermill_overlay import polynomials, routine_files, selftest
from ciphermill_overlay.integer_engine import OverlayIntegerEngine
from ciphermill_overlay.profiles import PROFILES, ROUTED, Profile
from ciphermill_overlay.ring_engine import OverlayRingEngine, unsupported
from ciphermill_overlay.runner import Sampled
from ciphermill_overlay.sim import build

if TYPE_CHECKING:
    from ciphermill_overlay.driver import Driver

log = logging.getLogger(__name__)

_BITSTREAM, _PROFILE, _PROFILES, _CHECK_EVERY = (
    f"CIPHERMILL_{name}"
    for name in ("BITSTREAM", "SIM_PROFILE", "SIM_PROFILES", "OVERLAY_CHECK_EVERY")
)


class _OverlayBackend(Backend):
    driver: "Driver"
    _simulated: bool

    def __init__(self, bitstream: Path, device: Any, check_every: int | None) -> None:
        with warnings.catch_warnings():
            # An image's pynq 3 was written for pydantic 1, and works with ours all the same.
            warnings.filterwarnings("ignore", "Valid config keys have changed")
            from ciphermill_overlay.driver import Driver

        if check_every is None:
            check_every = _check_every_setting()
        # A wrong setting is named now, rather than by the first job.
        routine_files.max_bytes()
        self.driver = Driver(bitstream, device)
        if not self.driver.profile.serves_jobs:
            raise UnavailableError(
                f"this overlay is one of the papers' designs, and jobs need one of {list(PROFILES)}"
            )
        self.profile = self.driver.profile.name
        self._sampled = self.driver.queue.sampled = Sampled(self.driver, check_every)
        self.trials = selftest.find_clock(self.driver)
        if self.trials[0].failure:
            log.warning("the overlay runs at a slower clock: %s", "; ".join(map(str, self.trials)))
        self.take_usage()

    def describe(self) -> str:
        words = [self.driver.profile.describe()]
        if self._simulated:
            words.append("simulated")
            if clock := ROUTED.get(self.driver.profile):
                words.append(f"projected at {clock.mhz:.4g} MHz as {clock.source}")
        if measured := self.trials[-1].measured_mhz:
            words.append(f"measured at {measured:.1f} MHz")
        if self.trials[0].failure:
            words.append(f"slowed down because {self.trials[0]}")
        return ", ".join(words)

    def ring(self, params: RingParams) -> OverlayRingEngine:
        return OverlayRingEngine(self.driver.queue, params)

    def integers(self) -> OverlayIntegerEngine:
        """Not sampled, because the schemes check every integer result by its residue."""
        return OverlayIntegerEngine(self.driver)

    def ring_product(self, a: Words, b: Words, size: int, q: int, control: Control) -> Words:
        return polynomials.ring_product(self._sampled, a, b, size, q, control)

    def host_seconds(self) -> float:
        return time.thread_time() - self.driver.waiting_seconds

    def finish(self) -> None:
        self.driver.queue.finish()

    def abandon(self) -> None:
        self.driver.queue.cancel()

    def reset(self) -> None:
        self.driver.reset()

    def take_usage(self) -> DeviceUsage:
        counted = self.driver.take_counters()
        clock = self.trials[-1].measured_mhz or self.driver.profile.projected_clock.mhz
        return DeviceUsage(counted.cycles, counted.wait_cycles, clock, self._simulated)


class FpgaBackend(_OverlayBackend):
    """The overlay on this board, from the bitstream that CIPHERMILL_BITSTREAM names."""

    name = "fpga"
    _simulated = False

    @staticmethod
    def missing() -> str | None:
        """Why it cannot run here, and how to get it."""
        if not (bitstream := os.environ.get(_BITSTREAM)):
            return (
                f"no bitstream is named: on a PYNQ board, set {_BITSTREAM} to the ciphermill.bit "
                "that `make bitstream` builds"
            )
        for path in (Path(bitstream), Path(bitstream).with_suffix(".hwh")):
            if not path.is_file():
                return f"{path} does not exist: {_BITSTREAM} names a .bit with its .hwh beside it"
        return _missing_pynq()

    def __init__(self, *, check_every: int | None = None) -> None:
        if reason := self.missing():
            raise UnavailableError(reason)
        self.bitstream = bitstream = Path(os.environ[_BITSTREAM]).resolve()
        try:
            # Loading it again would pull the device from under whoever is using it.
            lock = os.open(bitstream, os.O_RDONLY)
            weakref.finalize(self, os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            super().__init__(bitstream, None, check_every)
        except BlockingIOError:
            raise UnavailableError(
                "another process is using the overlay: a board takes one worker"
            ) from None
        except (OSError, RuntimeError) as error:
            raise UnavailableError(
                f"pynq could not load the bitstream ({error}): run as root on a PYNQ board, with "
                "XRT's environment set"
            ) from error


class SimulatedBackend(_OverlayBackend):
    """The overlay's HDL under Verilator. The first use of a profile compiles it."""

    name = "fpga-sim"
    _simulated = True

    @staticmethod
    def missing() -> str | None:
        """Why it cannot run here, and how to get it."""
        return _missing_pynq() or build.missing()

    @staticmethod
    def profiles() -> list[str]:
        """Those that jobs may use."""
        listed = os.environ.get(_PROFILES, "").replace(",", " ").lower().split()
        names = [_named_profile(name, _PROFILES).name for name in listed or PROFILES]
        if (configured := _configured_profile()) and configured not in names:
            raise UnavailableError(f"{_PROFILE} is {configured}, which {_PROFILES} leaves out")
        return list(dict.fromkeys(names))

    @classmethod
    def profile_for(cls, ring: RingParams | None) -> str:
        """The configured profile, or else the first that takes the ring, or else the first."""
        names = cls.profiles()
        fitting = (x for x in names if not (ring and unsupported(PROFILES[x], ring)))
        return _configured_profile() or next(fitting, names[0])

    def __init__(
        self, profile: str | Profile | None = None, *, check_every: int | None = None
    ) -> None:
        if reason := self.missing():
            raise UnavailableError(reason)
        if not isinstance(profile, Profile):
            profile = _named_profile(profile or self.profile_for(None), _PROFILE)
        from ciphermill_overlay.sim.device import BITSTREAM, SimulatedDevice

        self.device = SimulatedDevice(profile)
        super().__init__(BITSTREAM, self.device, check_every)


def _missing_pynq() -> str | None:
    if importlib.util.find_spec("pynq") is None:
        return 'pynq is not installed: run `pip install "ciphermill[fpga]"`'
    return None


def _configured_profile() -> str | None:
    name = os.environ.get(_PROFILE, "").strip().lower()
    return _named_profile(name, _PROFILE).name if name else None


def _named_profile(name: str, variable: str) -> Profile:
    if name not in PROFILES:
        raise UnavailableError(
            f"{name!r} is no profile: {variable} takes one of {', '.join(PROFILES)}"
        )
    return PROFILES[name]


def _check_every_setting() -> int:
    text = os.environ.get(_CHECK_EVERY, "").strip() or "4096"
    if not text.isdecimal():
        raise UnavailableError(f"{_CHECK_EVERY} is {text!r}, not a whole number")
    return int(text)
