"""Figures and verdicts, with the words that every display uses for them."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field

from ciphermill_bench.wording import amount, on_threads

Basis = Literal["measured", "scaled", "simulated", "projected", "published"]
Unit = Literal["s", "jobs/s", "bytes", "cycles"]


class Model(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Figure(Model):
    """One quantity for one contender: the median of its samples, between their quartiles."""

    contender: str
    threads: int | None = Field(default=1, description="Null where a paper's design has none.")
    quantity: str = Field(default="time", description="`time` is that of one operation.")
    unit: Unit = "s"
    basis: Basis = "measured"
    median: float
    low: float = Field(description="The lower quartile.")
    high: float = Field(description="The upper quartile.")
    samples: int
    checked: bool = Field(description="Whether the timed work's result was found to be right.")
    note: str | None = None

    @property
    def is_host_time(self) -> bool:
        """Whether it is the work's time on this host. Ratios are drawn only between such times."""
        return self.quantity == "time" and self.basis in ("measured", "scaled")

    @property
    def is_simulator_time(self) -> bool:
        """Whether it is how long the simulation took, which says nothing of the design."""
        return self.quantity == "time" and self.basis == "simulated"

    @computed_field(description="What it is of, in words. One thread goes unsaid.")  # type: ignore[prop-decorator]
    @property
    def subject(self) -> str:
        name = self.contender if self.threads == 1 else on_threads(self.contender, self.threads)
        if self.is_simulator_time:
            return f"{name}: the simulator's own time"
        return name if self.quantity == "time" else f"{name}: {self.quantity}"

    @property
    def spread(self) -> str:
        """Half the distance between the quartiles, as a share of the median."""
        if self.low == self.high or self.median <= 0:
            return ""
        return f"±{(self.high - self.low) / 2 / self.median:.0%}"


class Verdict(Model):
    """A target and how it went. `value` and `met` are null if a contender did not run."""

    text: str
    bound: Literal["at least", "at most"]
    goal: float
    unit: Unit | Literal["×"]
    value: float | None
    met: bool | None

    @property
    def wanted(self) -> str:
        return f"{self.bound} {amount(self.goal, self.unit)}"

    @computed_field(description="`value` in words. A miss is never rounded to its goal.")  # type: ignore[prop-decorator]
    @property
    def found(self) -> str:
        if self.value is None:
            return ""
        text = amount(self.value, self.unit)
        if not self.met and text == amount(self.goal, self.unit):
            return f"just {'under' if self.value < self.goal else 'over'} {text}"
        return text

    @property
    def outcome(self) -> str:
        return {True: "met", False: "missed", None: "not measured"}[self.met]
