"""A few thousand cycles that use every unit and every opcode, against known answers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from gmpy2 import mpz

from ciphermill_core.backends.integer_engine import SeededIntegers
from ciphermill_core.control import Control
from ciphermill_core.errors import BackendFaultError, UnavailableError
from ciphermill_core.ring import linear
from ciphermill_overlay.integer_engine import OverlayIntegerEngine
from ciphermill_overlay.isa import Space
from ciphermill_overlay.programs import switching, tables
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.runner import Runner

if TYPE_CHECKING:
    from ciphermill_overlay.driver import Driver

_TERMS = SeededIntegers(bytes(range(16)), bits=5001, first=1 << 40, count=2)
_MULTIPLIERS = (3**60, (1 << 96) - 1)
_ROWS, _ELEMENT = 4, 5
# How far above the confirmed clock a measured one may be, for the measurement's own error.
_CLOCK_TOLERANCE = 1.01


@dataclass(frozen=True)
class Trial:
    """The self-test at one clock."""

    asked_mhz: float
    # None under simulation, and where measuring is what failed.
    measured_mhz: float | None
    failure: str | None

    def __str__(self) -> str:
        clock = "as asked" if self.measured_mhz is None else "measured"
        mhz = self.asked_mhz if self.measured_mhz is None else self.measured_mhz
        return f"at {mhz:.1f} MHz ({clock}), {self.failure or 'it passed'}"


def find_clock(driver: "Driver") -> list[Trial]:
    """Leave the driver at a clock that passes, and return the trials. The last is that clock's.

    After a failure it takes the second clock in a row that passes. So short a test tries few of the
    slowest paths, and the first clock that passes it may have no margin.
    """
    trials: list[Trial] = []
    for share in driver.clocking.shares if driver.clocking else (1,):
        if trials:
            driver.slow_down(share)
        trials.append(_trial(driver, share))
        if not any(trial.failure for trial in trials[-2:]):
            return trials
    raise UnavailableError(f"no clock is safe: {'; '.join(map(str, trials))}")


def _trial(driver: "Driver", share: float) -> Trial:
    measured = failure = None
    try:
        measured = driver.measure_clock() if driver.clocking else None
        if measured and measured > _CLOCK_TOLERANCE * driver.confirmed_mhz:
            failure = f"the clock is above the confirmed {driver.confirmed_mhz:.1f} MHz"
        else:
            check(driver)
    except BackendFaultError as error:
        failure = str(error)
    return Trial(share * driver.confirmed_mhz, measured, failure)


def check(runner: Runner) -> None:
    """Raise `BackendFaultError` unless the answers are right."""
    expected = sum((b * _TERMS.expand(i) for i, b in enumerate(_MULTIPLIERS)), mpz(0))
    if OverlayIntegerEngine(runner).seeded_sums(_TERMS, [_MULTIPLIERS], Control()) != [expected]:
        raise BackendFaultError("the overlay failed its self-test of a sum of products")

    m, n = Machine(runner.profile), _ROWS * runner.profile.lanes
    [prime] = tables.basis(runner.profile, n, 1)
    [source], [result] = m.vectors(Space.INPUT, 1, _ROWS), m.vectors(Space.OUTPUT, 1, _ROWS)
    switching.automorphism(m, prime, _ELEMENT, source, result)
    words = np.arange(n, dtype=np.uint64)[None]
    moved = runner.run(m.finish(), [words], Control())
    if not np.array_equal(moved, linear.automorphism(words, _ELEMENT, [prime])[0]):
        raise BackendFaultError("the overlay failed its self-test of a permutation")
