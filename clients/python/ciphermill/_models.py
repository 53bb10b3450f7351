"""What the service says about objects, jobs and backends. Fields added later are kept too."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict


class _Model(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)


class Problem(_Model):
    """An RFC 9457 problem document. `code` is a stable name for the cause."""

    code: str
    status: int
    detail: str
    field: str | None = None


class StoredObject(_Model):
    id: str
    size: int
    kind: str | None = None
    scheme: str | None = None
    sha256: str | None = None
    created_at: datetime
    expires_at: datetime | None = None


class Fallback(_Model):
    backend: str
    reason: str


class Metrics(_Model):
    """Times are in seconds. `speedup` is over gmpy2, once the worker has measured that."""

    backend: str
    fallbacks: list[Fallback]
    threads: int
    queue_s: float
    compute_s: float
    total_s: float
    baseline_s: float | None = None
    speedup: float | None = None
    cycles: int | None = None
    clock_mhz: float | None = None
    profile: str | None = None
    host_s: float | None = None
    projected_s: float | None = None
    noise_budget_bits: float | None = None
    precision_bits: float | None = None
    headroom_bits: float | None = None


class JobWarning(_Model):
    code: str
    detail: str


class Job(_Model):
    id: str
    op: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    outputs: list[str]
    error: Problem | None = None
    warnings: list[JobWarning]
    metrics: Metrics | None = None
    created_at: datetime

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


class BackendStatus(_Model):
    name: str
    available: bool
    reason: str | None = None
    description: str | None = None
    profiles: list[str] = []
