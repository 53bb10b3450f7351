"""What a worker is told of an open job, and how the job's estimate decides where it waits."""

from typing import Any, NamedTuple

from pydantic import BaseModel

from ciphermill_core.backends.names import BackendChoice
from ciphermill_core.evaluator.operation import Estimate, Unit
from ciphermill_service.problems import ProblemError
from ciphermill_service.queue.interface import lane_name

#: A job that is estimated to take longer than this waits in a long lane.
SHORT_S = 0.25


class Placement(NamedTuple):
    """A job's lane, and the times of its estimate for the backend that will run it."""

    lane: str
    own_s: float
    shared_s: float


class Terms(BaseModel):
    """What the API holds a job to. `slowdown` is how much slower than `native` it will run."""

    backend: BackendChoice
    slowdown: float
    max_outputs: int
    max_memory_bytes: int
    max_seconds: float

    def place(self, estimate: Estimate) -> Placement:
        """Refuses a job that is past a limit."""
        own_s, shared_s = estimate.own_s * self.slowdown, estimate.shared_s * self.slowdown
        seconds, memory = own_s + shared_s, estimate.memory_bytes
        for code, amount, limit, unit in (
            ("too-many-outputs", estimate.outputs, self.max_outputs, "outputs"),
            ("needs-too-much-memory", memory, self.max_memory_bytes, "bytes of memory"),
            ("takes-too-long", seconds, self.max_seconds, "seconds"),
        ):
            if amount > limit:
                detail = f"the job would come to {amount:,.0f} {unit}; the limit is {limit:,.0f}"
                raise ProblemError(422, code, detail)
        if self.slowdown > 1:  # only the fast backends gain by running jobs together
            own_s, shared_s = seconds, 0
        return Placement(self.lane(long=seconds > SHORT_S), own_s, shared_s)

    def lane(self, *, long: bool) -> str:
        return lane_name(self.backend, "long" if long or self.backend == "fpga-sim" else "short")


class Work(BaseModel):
    """The request lacks its secret field.

    With `steps_stored`, its `circuit` names an object that holds the list of steps as JSON. Jobs
    with one `plan_key` have the same plan. `unplanned` is set until a worker has made it.
    """

    request: dict[str, Any]
    outputs: int
    output_bytes: int = 0
    units: list[Unit]
    outputs_expire_in: float | None
    secret_bytes: int = 0
    steps_stored: bool = False
    plan_key: str | None = None
    unplanned: Terms | None = None
