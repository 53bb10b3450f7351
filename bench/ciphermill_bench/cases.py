"""What a suite is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ciphermill_bench.contenders import Contender
from ciphermill_bench.context import Bench
from ciphermill_bench.targets import Target


@dataclass(frozen=True)
class Case:
    """`prepare` makes keys and inputs, which is not timed. `default` cases run with no flags.

    Each contender is timed for `effort` times the run's seconds.
    """

    operation: str
    size: str
    prepare: Callable[[Bench], Sequence[Contender]]
    variant: str = ""
    targets: Sequence[Target] = ()
    default: bool = False
    effort: float = 1
