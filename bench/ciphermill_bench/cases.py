"""What a suite is made of: cases, their contenders, and their targets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ciphermill_bench.report import Basis, Unit
from ciphermill_bench.targets import Target

if TYPE_CHECKING:
    from ciphermill_bench.context import Bench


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


@dataclass(frozen=True)
class Case:
    """`prepare` makes keys and inputs, which is not timed. `default` cases run with no flags.

    Each contender is timed for `effort` times the run's seconds.
    """

    operation: str
    size: str
    prepare: Callable[["Bench"], Sequence[Contender]]
    variant: str = ""
    targets: Sequence[Target] = ()
    default: bool = False
    effort: float = 1
