"""What `Local` remembers of a job, and the `Job` that it shows for that."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from functools import cached_property
from typing import Any

from ciphermill._models import Job, Problem
from ciphermill_core.evaluator.evaluator import Outcome
from ciphermill_core.evaluator.inputs import Operand
from ciphermill_core.evaluator.operation import Estimate, Unit
from ciphermill_core.evaluator.run import JobWarning


@dataclass(eq=False)
class Record:
    """A job with neither an outcome nor a problem was cancelled.

    `timed_objects` are those that timing its baseline needs. Most callers never look at a job, so
    its id and its `Job` are made only when asked for. A repeated call shares the outcome of the
    first, and has `own_metrics` where it differs.
    """

    op: str
    estimate: Estimate
    timed_objects: Mapping[str, Operand]
    created_at: float
    queue_s: float = 0
    total_s: float = 0
    outcome: Outcome | None = None
    problem: Problem | None = None
    baseline_s: float | None = None
    kept_outputs: list[str] = field(default_factory=list)
    own_metrics: Mapping[str, float] | None = None

    @cached_property
    def id(self) -> str:
        return f"job_{secrets.token_hex(16)}"

    @property
    def units(self) -> Sequence[Unit]:
        return self.estimate.units or (self.outcome.units if self.outcome else ())

    @property
    def warnings(self) -> list[JobWarning]:
        return self.estimate.warnings_with(self.outcome.warnings if self.outcome else [])

    def job(self) -> Job:
        status = "succeeded" if self.outcome else "failed" if self.problem else "cancelled"
        return Job.model_validate(
            {
                "id": self.id,
                "op": self.op,
                "status": status,
                "progress": float(self.outcome is not None),
                "outputs": self.kept_outputs,
                "error": self.problem,
                "warnings": [warning.model_dump() for warning in self.warnings],
                "metrics": self.outcome and self._metrics(self.outcome),
                "created_at": datetime.fromtimestamp(self.created_at, timezone.utc),
            }
        )

    def _metrics(self, outcome: Outcome) -> dict[str, Any]:
        metrics = {**outcome.job_metrics(), **(self.own_metrics or {})}
        timed = self.baseline_s is not None and metrics["compute_s"] > 0
        return metrics | {
            "ran_with": 1,
            "parts": 1,
            "queue_s": self.queue_s,
            "total_s": self.total_s,
            "baseline_s": self.baseline_s,
            "speedup": (self.baseline_s or 0) / metrics["compute_s"] if timed else None,
        }
