"""Jobs as clients see them."""

import operator
from datetime import datetime
from functools import reduce
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, RootModel

from ciphermill_core.backends.names import BackendChoice, BackendName, Fallback
from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_core.evaluator.requests import JobRequest, StrictModel
from ciphermill_core.evaluator.run import JobWarning
from ciphermill_service.problems import Problem

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
OPEN: tuple[Status, ...] = ("queued", "running")
#: The API plans a circuit of up to this size itself, and leaves a larger one to a worker.
MAX_API_CIRCUIT_BYTES = 64 << 10

if TYPE_CHECKING:
    _AnyRequest = JobRequest
    OperationName = str
else:
    _AnyRequest = reduce(operator.or_, (each.request_type for each in OPERATIONS.values()))
    OperationName = Literal[tuple(OPERATIONS)]


class AnyJobRequest(RootModel[Annotated[_AnyRequest, Field(discriminator="op")]]):
    """A job, of the operation that `op` names."""

    model_config = ConfigDict(hide_input_in_errors=True)


class BatchRequest(StrictModel):
    """Jobs that are accepted all together or not at all."""

    jobs: list[AnyJobRequest] = Field(min_length=1, fail_fast=True)


class _Reply(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Metrics(_Reply):
    """Times are in seconds. Jobs that ran together each show their share of the work.

    An operation may add entries of its own, such as `noise_budget_bits` under FV and BGV, and
    `precision_bits` and `headroom_bits` under CKKS.
    """

    model_config = ConfigDict(extra="allow")

    backend: BackendName
    fallbacks: list[Fallback]
    threads: int
    ran_with: int = Field(description="How many jobs ran as one, this one included.")
    parts: int = Field(
        1, description="How many parts workers shared it in. Times but the total add up over them."
    )
    queue_s: float
    load_s: float = Field(description="Reading, checking and parsing inputs.")
    compute_s: float = Field(description="From parsed inputs to results ready to serialise.")
    store_s: float = Field(description="Writing outputs durably.")
    total_s: float
    baseline_s: float | None = Field(None, description="gmpy2's time, once measured on that host.")
    speedup: float | None = None
    cycles: int | None = None
    memory_wait_cycles: int | None = None
    clock_mhz: float | None = None
    profile: str | None = Field(None, description="The overlay's.")
    host_s: float | None = Field(
        None, description="On the overlay: the host's processor time within `compute_s`."
    )
    projected_s: float | None = Field(None, description="Simulated cycles at `clock_mhz`.")


class Job(_Reply):
    id: str
    tenant: str
    op: str
    status: Status
    backend: BackendChoice = Field(description="The one that ran it, or else the one asked for.")
    batch_id: str | None
    progress: float
    attempts: int
    output_count: int = Field(
        description="How many outputs it has, or will have. It is 0 for a job that failed or was "
        "cancelled, and for a large circuit until a worker has planned it."
    )
    outputs: list[str]
    inputs: list[str] | None = Field(
        description="The objects that it names, each once. Null in the reply to `POST /v1/jobs`."
    )
    error: Problem | None
    warnings: list[JobWarning]
    metrics: Metrics | None
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    expires_at: datetime | None

    @property
    def ended(self) -> bool:
        return self.status not in OPEN


class JobPage(BaseModel):
    items: list[Job]
    next: str | None = Field(description="The `cursor` of the next page.")


class Batch(BaseModel):
    id: str
    ended: bool
    counts: dict[Status, int]
    jobs: list[Job] = Field(description="In the order submitted.")
