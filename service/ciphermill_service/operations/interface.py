"""What an operation is. It knows nothing of HTTP, the ledger or the queue."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from ciphermill_service.backends import BackendChoice
from ciphermill_service.ids import Identifier
from ciphermill_service.operations.inputs import Inputs
from ciphermill_service.operations.run import JobWarning, Run

ObjectId: TypeAlias = Identifier
MAX_EXPIRY_S = 100 * 365 * 86_400


class StrictModel(BaseModel):
    """Refuses unknown fields, so that a misspelt option is never silently ignored."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


class JobRequest(StrictModel):
    """What every job takes. An operation's own request narrows `op` to a literal."""

    op: str
    backend: BackendChoice = "auto"
    expires_in: Annotated[float, Field(gt=0, le=MAX_EXPIRY_S)] | None = Field(
        None, description="Seconds after it ends at which the job and its outputs are deleted."
    )


class Reference(NamedTuple):
    """An object that a request names in `field`. It is checked against `kind` if there is one."""

    field: str
    object_id: str
    kind: str | None = None
    scheme: str | None = None


class Unit(BaseModel):
    """A job is `count` times this piece of work, which is timed once on each host and backend.

    `args` holds JSON values: all that the time depends on, and nothing else. `objects` are those
    of the job's objects that `Operation.time_unit` needs, if any.
    """

    args: dict[str, Any]
    count: float
    objects: list[str] = []


@dataclass(frozen=True)
class Plan:
    """What a job will take, judged without doing it.

    Times are rough, for `native` on one thread of a recent server: they sort short jobs from
    long ones and size batches. `shared_s` is the part that a batch of jobs pays only once, and
    `own_s` the rest. Jobs with the same `batch_key` can be merged.
    """

    outputs: int
    output_bytes: int
    memory_bytes: int
    own_s: float
    units: Sequence[Unit]
    shared_s: float = 0.0
    batch_key: str | None = None
    warnings: Sequence[JobWarning] = ()


RequestT = TypeVar("RequestT", bound=JobRequest)


class Operation(ABC, Generic[RequestT]):
    """`references` and `plan` run in the API before a job is accepted; the rest in a worker.

    Any method may raise `BadInputError`, which refuses the job or fails it.
    """

    name: ClassVar[str]
    request_type: type[RequestT]
    #: A text field of the request that is kept out of the ledger and erased when the job ends.
    secret_field: ClassVar[str | None] = None
    #: About how many times longer than `native` the gmpy2 backend takes.
    gmpy2_slowdown: ClassVar[float]

    @abstractmethod
    def references(self, request: RequestT) -> Iterator[Reference]:
        """Every object that the job reads. They are kept until it ends."""

    @abstractmethod
    def plan(self, request: RequestT, inputs: Inputs) -> Plan:
        """Check all that can be checked quickly, from summaries and small objects."""

    @abstractmethod
    def run(self, request: RequestT, run: Run) -> Sequence[Unit] | None:
        """Load, compute and `run.emit` each output in order, holding few at a time.

        It starts again from the beginning on another backend if `auto` falls back. An operation
        that learns its sizes only by parsing returns the units that its plan left out.
        """

    @abstractmethod
    def time_unit(self, unit: Unit, run: Run) -> float:
        """Seconds for one such unit on `run.backend`. Time part of a long one, and scale it."""

    def is_small(self, request: RequestT) -> bool:
        """Whether, given cached objects, `plan` is so quick that the event loop may run it."""
        return False

    def merge(self, requests: Sequence[RequestT]) -> RequestT:
        """One request whose outputs are those of all these, in order. Needed with `batch_key`."""
        raise NotImplementedError


AnyOperation: TypeAlias = Operation[Any]
