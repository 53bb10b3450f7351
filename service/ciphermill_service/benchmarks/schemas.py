"""Stored runs as clients see them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field, computed_field

from ciphermill_bench.options import Options
from ciphermill_bench.published import Published
from ciphermill_bench.report import Report

Status = Literal["running", "succeeded", "failed", "cancelled"]


class BenchmarkSummary(BaseModel):
    id: str
    status: Status
    options: Options
    cases_done: int
    cases_total: int
    error: str | None
    created_at: datetime
    ended_at: datetime | None
    elapsed_s: float

    @computed_field(description="Why it lacks figures.")  # type: ignore[prop-decorator]
    @property
    def unfinished(self) -> str | None:
        done = f"{self.cases_done} of {self.cases_total} cases"
        return {
            "running": f"This run is still going, with {done} done.",
            "cancelled": f"This run was stopped after {done}.",
            "failed": f"This run failed: {self.error}",
        }.get(self.status)


class Benchmark(BenchmarkSummary):
    report: Report | None = Field(description="It grows by a case at a time.")


class BenchmarkPage(BaseModel):
    items: list[BenchmarkSummary]
    next: str | None = Field(description="The `cursor` of the next page.")


class BenchmarkCase(BaseModel):
    suite: str
    operation: str
    size: str
    variant: str
    default: bool


class BenchmarkCatalog(BaseModel):
    can_start: bool = Field(description="Whether this caller is an operator.")
    cases: list[BenchmarkCase]
    published: list[Published]
