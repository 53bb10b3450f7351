"""What an operation is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeAlias, TypeVar

from pydantic import BaseModel

from ciphermill_core.buffers import Buffer
from ciphermill_core.errors import BadInputError
from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.requests import JobRequest
from ciphermill_core.evaluator.run import JobWarning, Run
from ciphermill_core.ring.params import RingParams


class Reference(NamedTuple):
    """An object that a request names in `field`. It is checked against `kind` if there is one."""

    field: str
    object_id: str
    kind: str | None = None
    scheme: str | None = None

    def check(self, inputs: Inputs) -> None:
        try:
            if self.object_id not in inputs:
                detail = f"there is no object with the id {self.object_id!r}"
                raise BadInputError("unknown-object", detail)
            if self.kind is not None:
                inputs.summary(self.object_id).expect(self.kind, self.scheme)
        except BadInputError as error:
            error.field, error.object_id = self.field, self.object_id
            raise


class Unit(BaseModel):
    """A job is `count` times this piece of work, which is timed once on each host and backend.

    `args` holds JSON values: all that the time depends on, and nothing else. `objects` are those
    of the job's objects that `Operation.time_unit` needs, if any.
    """

    args: dict[str, Any]
    count: float
    objects: list[str] = []


@dataclass(frozen=True)
class Estimate:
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

    def warnings_with(self, found: Sequence[JobWarning]) -> list[JobWarning]:
        """Its own warnings, and those that running the job has added."""
        return [*self.warnings, *(warning for warning in found if warning not in self.warnings)]


class PreparedResult(NamedTuple):
    """The one output of a prepared request, its estimate as that `metric`, and what it took."""

    content: bytes
    metric: str
    budget: float
    compute_s: float
    store_s: float


CallOperand: TypeAlias = tuple[Buffer, str | None, float | None]
"""An operand's bytes, its kind, and its noise budget if an earlier call gave one."""
Prepared: TypeAlias = Callable[[Mapping[str, CallOperand]], PreparedResult | None]
"""Runs one request again on other operands, or gives None if they differ or it would warn."""

RequestT = TypeVar("RequestT", bound=JobRequest)


class Operation(ABC, Generic[RequestT]):
    """`check` judges a request without computing, and `run` computes it.

    Any method may raise `BadInputError`, which refuses the job or fails it.
    """

    name: ClassVar[str]
    request_type: type[RequestT]
    #: A text field of the request that is kept out of the ledger and erased when the job ends.
    secret_field: ClassVar[str | None] = None
    #: About how many times longer than `native` the gmpy2 backend takes.
    gmpy2_slowdown: ClassVar[float]

    def check(self, request: RequestT, inputs: Inputs) -> Estimate:
        """Refuse a request that can be seen to be wrong, naming the field at fault."""
        try:
            for reference in self.references(request):
                reference.check(inputs)
            return self.estimate(request, inputs)
        except BadInputError as error:
            named = (each for each in self.references(request) if each.object_id == error.object_id)
            error.field = error.field or next((each.field for each in named), None)
            raise

    @abstractmethod
    def references(self, request: RequestT) -> Iterator[Reference]:
        """Every object that the job reads. They are kept until it ends."""

    @abstractmethod
    def estimate(self, request: RequestT, inputs: Inputs) -> Estimate:
        """Check all that can be checked quickly, from summaries and small objects."""

    @abstractmethod
    def run(self, request: RequestT, run: Run) -> Sequence[Unit] | None:
        """Load, compute and `run.emit` each output in order, holding few at a time.

        It starts again from the beginning on another backend if `auto` falls back. An operation
        that learns its sizes only by parsing returns the units that its estimate left out.
        """

    @abstractmethod
    def time_unit(self, unit: Unit, run: Run) -> float:
        """Seconds for one such unit on `run.backend`. Time part of a long one, and scale it."""

    def ring(self, request: RequestT, inputs: Inputs) -> RingParams | None:
        """The parameters that `run` will give to `Backend.ring`, if it calls that."""
        return None

    def prepare(self, request: RequestT, run: Run) -> Prepared | None:
        """A quicker way to repeat a request that has just run, if the operation has one."""
        return None

    def is_small(self, request: RequestT) -> bool:
        """Whether, given cached objects, `check` is so quick that an event loop may run it."""
        return False

    def merge(self, requests: Sequence[RequestT]) -> RequestT:
        """One request whose outputs are those of all these, in order. Needed with `batch_key`."""
        raise NotImplementedError

    def split(self, request: RequestT, count: int) -> list[RequestT]:
        """At most `count` requests of like size whose outputs, in order, are those of this one."""
        return [request]


AnyOperation: TypeAlias = Operation[Any]
