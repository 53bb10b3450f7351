"""What is timed: contenders, and what each of their runs yields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ciphermill_bench.figures import Basis, Unit


@dataclass(frozen=True)
class Reading:
    """A quantity that a run yields beside its time."""

    quantity: str
    value: float
    unit: Unit = "s"
    basis: Basis = "measured"


@dataclass(frozen=True)
class Sample:
    """What `Contender.run` returns if it keeps its own time or has more to tell."""

    result: Any = None
    seconds: float | None = None
    readings: Sequence[Reading] = ()


@dataclass(frozen=True)
class Contender:
    """`run` does the work once, and `check` says whether what it returned is right.

    The time of a run is divided by `operations`. Only work that is cut short and scaled, and so
    has no result, goes without a check. With `latency`, each run is a sample however short it is.
    """

    name: str
    run: Callable[[], Any]
    check: Callable[[Any], bool] | None
    threads: int = 1
    operations: float = 1
    basis: Basis = "measured"
    note: str | None = None
    latency: bool = False
