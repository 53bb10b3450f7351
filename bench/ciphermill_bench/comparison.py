"""One run's figures beside another's."""

from typing import Literal

from pydantic import Field

from ciphermill_bench.figures import Figure, Model
from ciphermill_bench.report import Report


class Change(Model):
    """A figure that both runs have."""

    operation: str
    size: str
    variant: str
    figure: Figure
    other: Figure
    change: float | None = Field(description="This median over the other, less one.")
    outcome: Literal["better", "worse"] | None = Field(
        description="Null if the quartiles overlap, or a busy machine may explain the change."
    )


class Comparison(Model):
    against: str = Field(description="The other run's id.")
    cautions: list[str]
    changes: list[Change]


def compare(report: Report, other: Report, other_id: str) -> Comparison:
    """The simulator's own time is left out: a change in it says nothing of the design."""
    earlier = {(c.title, f.subject, f.basis): f for c in other.cases for f in c.figures}
    busy = bool(report.host.busy or other.host.busy)
    changes = [
        Change(
            **case.model_dump(include={"operation", "size", "variant"}),
            figure=figure,
            other=before,
            change=figure.median / before.median - 1 if before.median > 0 else None,
            outcome=_outcome(figure, before, busy),
        )
        for case in report.cases
        for figure in case.figures
        if not figure.is_simulator_time
        and (before := earlier.get((case.title, figure.subject, figure.basis)))
    ]
    cautions = [
        f"{which} run's machine was {host.busy}, so no time is called better or worse."
        for which, host in (("This", report.host), ("The other", other.host))
        if host.busy
    ]
    if other.host.machine != report.host.machine:
        cautions.append(f"The other run was on another machine: {other.host.machine}.")
    return Comparison(against=other_id, cautions=cautions, changes=changes)


def _outcome(now: Figure, before: Figure, busy: bool) -> Literal["better", "worse"] | None:
    # A simulation counts the same cycles on any host, however often it is run.
    exact = now.basis in ("simulated", "projected")
    doubtful = busy or min(now.samples, before.samples) < 2
    if (doubtful and not exact) or (now.low <= before.high and before.low <= now.high):
        return None
    return "better" if (now.median > before.median) == (now.unit == "jobs/s") else "worse"
