"""The results of a run, as `ciphermill bench --json` prints them and the ledger stores them.

The computed fields are for a report's readers. They are worked out afresh when one is loaded.
"""

from datetime import datetime
from typing import Literal

from pydantic import Field, computed_field

from ciphermill_bench.figures import Figure, Model, Verdict
from ciphermill_bench.published import PUBLISHED, Published
from ciphermill_bench.wording import amount, on_threads, plural

# Above this load average for each core, other work takes a visible part of every time.
_BUSY = 0.75


class Ratio(Model):
    """One figure's time over that of the case's reference: `native`, or else its first."""

    subject: str = Field(description="The figure's.")
    value: float
    text: str = Field(description="It names both sides and their thread counts.")


class CaseResult(Model):
    """`operation`, `size` and `variant` name a case, in this run and in every other."""

    suite: str
    operation: str
    size: str
    variant: str = ""
    figures: list[Figure] = Field(default=[])
    targets: list[Verdict] = Field(default=[])
    error: str | None = Field(default=None, description="Why the case has no figures.")

    @property
    def title(self) -> str:
        return ", ".join(filter(None, (self.operation, self.size, self.variant)))

    @property
    def reference(self) -> Figure | None:
        times = (figure for figure in self.figures if figure.is_host_time and figure.median > 0)
        return min(times, key=lambda figure: figure.contender != "native", default=None)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ratios(self) -> list[Ratio]:
        reference = self.reference
        return [
            _ratio(figure, reference)
            for figure in self.figures
            if reference and figure is not reference and figure.is_host_time
        ]

    @property
    def published(self) -> list[Published]:
        name = (self.operation, self.size, self.variant)
        return [one for one in PUBLISHED if (one.operation, one.size, one.variant) == name]


def _ratio(figure: Figure, reference: Figure) -> Ratio:
    value = figure.median / reference.median
    this, that = (on_threads(each.contender, each.threads) for each in (figure, reference))
    text = f"{this} takes {amount(value, '×')} as long as {that}"
    return Ratio(subject=figure.subject, value=value, text=text)


class Host(Model):
    processor: str
    cores: int
    memory_bytes: int
    system: str
    load: float = Field(description="The one-minute load average before the run.")

    @property
    def machine(self) -> str:
        memory = amount(self.memory_bytes, "bytes")
        return f"{self.processor}, {plural(self.cores, 'core')}, {memory}, {self.system}"

    @property
    def busy(self) -> str | None:
        """How busy it was, if enough to distort times."""
        if self.load <= _BUSY * self.cores:
            return None
        return f"busy, with a load of {self.load:.1f} on {plural(self.cores, 'core')}"


class Report(Model):
    format: Literal[1] = 1
    started_at: datetime
    seconds: float
    host: Host
    versions: dict[str, str]
    missing: dict[str, str] = Field(description="What could not run, with how to get it.")
    cases: list[CaseResult]
    current_case: str | None = Field(default=None, description="Null once every case has ended.")

    @computed_field(description="Reasons to doubt the figures.")  # type: ignore[prop-decorator]
    @property
    def cautions(self) -> list[str]:
        busy = self.host.busy
        return (
            [f"The machine was {busy}, so these times and ratios may be far off."] if busy else []
        )

    @computed_field(description="The papers' figures for its cases.")  # type: ignore[prop-decorator]
    @property
    def published(self) -> list[Published]:
        return [paper for case in self.cases for paper in case.published]
