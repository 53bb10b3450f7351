"""The results of a run, as `ciphermill bench --json` prints them and the ledger stores them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Basis = Literal["measured", "scaled", "simulated", "projected", "published"]
Unit = Literal["s", "jobs/s", "bytes", "cycles"]


class _Model(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Figure(_Model):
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


class Verdict(_Model):
    """A target and how it went. `value` and `met` are null if a contender did not run."""

    text: str
    bound: Literal["at least", "at most"]
    goal: float
    unit: Unit | Literal["×"]
    value: float | None
    met: bool | None


class CaseResult(_Model):
    """`operation`, `size` and `variant` name a case, in this run and in every other."""

    suite: str
    operation: str
    size: str
    variant: str = ""
    figures: list[Figure] = []
    targets: list[Verdict] = []
    error: str | None = Field(default=None, description="Why the case has no figures.")

    @property
    def title(self) -> str:
        return ", ".join(filter(None, (self.operation, self.size, self.variant)))


class Host(_Model):
    processor: str
    cores: int
    memory_bytes: int
    system: str
    load: float = Field(description="The one-minute load average before the run.")


class Report(_Model):
    format: Literal[1] = 1
    started_at: datetime
    seconds: float
    host: Host
    versions: dict[str, str]
    missing: dict[str, str] = Field(description="What could not run, with how to get it.")
    cases: list[CaseResult]
