"""Speed targets, as formulas over the medians of one case."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ciphermill_bench.figures import Figure, Unit, Verdict
from ciphermill_bench.wording import on_threads


class Of(NamedTuple):
    """Names a figure."""

    contender: str
    threads: int = 1
    quantity: str = "time"


@dataclass(frozen=True)
class Target:
    text: str
    figures: Sequence[Of]
    bound: Literal["at least", "at most"]
    goal: float
    unit: Unit | Literal["×"] = "×"
    formula: Callable[..., float] = operator.truediv

    def judge(self, figures: Sequence[Figure]) -> Verdict:
        medians = {(f.contender, f.threads, f.quantity): f.median for f in figures}
        value = met = None
        if all(name in medians for name in self.figures):
            value = self.formula(*(medians[name] for name in self.figures))
            met = value >= self.goal if self.bound == "at least" else value <= self.goal
        return Verdict(
            text=self.text, bound=self.bound, goal=self.goal, unit=self.unit, value=value, met=met
        )


def faster(other: str, goal: float, *, threads: int = 1, ours: str = "native") -> Target:
    """Ours, on so many threads, is `goal` times as fast as the other on one."""
    text = f"{ours} against {other}, 1 thread each"
    if threads > 1:
        text = f"{on_threads(ours, threads)} against {on_threads(other, 1)}"
    return Target(text, (Of(other), Of(ours, threads)), "at least", goal)


def two_threads(goal: float = 1.7) -> Target:
    return Target("two threads against one", (Of("native"), Of("native", 2)), "at least", goal)
