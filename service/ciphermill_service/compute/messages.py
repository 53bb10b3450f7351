"""What a worker and its child say to each other: JSON lines, one request, then one reply."""

from typing import Any, Literal

from pydantic import BaseModel

from ciphermill_core.backends.names import BackendName, BackendState
from ciphermill_core.evaluator.evaluator import Outcome
from ciphermill_core.evaluator.operation import Estimate, Unit
from ciphermill_core.summary import Summary
from ciphermill_service.problems import Problem
from ciphermill_service.store.interface import StoreConfig
from ciphermill_service.store.operands import StoredObject


class Setup(BaseModel):
    """The first message. `control_fd` is the file of the shared words: a `Control`, then a
    count of the child's heartbeats. `exchange_fd` is the file of an `Exchange`.

    Of the `backends`, those in `eager` start at once and the rest when they are first needed.
    """

    backends: list[BackendName]
    eager: list[BackendName]
    threads: int
    cache_bytes: int
    store: StoreConfig
    control_fd: int
    log_level: str
    exchange_fd: int | None = None


class Member(BaseModel):
    """One job of a batch. `secret` is the blob that holds its plain text, and the blob's size.

    `steps_stored` and `plan_key` are as in the job's `Work`.
    """

    job_id: str
    request: dict[str, Any]
    secret: tuple[str, int] | None = None
    steps_stored: bool = False
    plan_key: str | None = None


class Order(BaseModel):
    """One of these actions.

    - `run` the `members` as one batch, on the first of `backends` that works. With a `split_count`,
      run only that `part` of it. Its outputs take about `output_bytes`, and it may be `short`.
    - `call`: run the one member on the `tenant`'s `operands`, which take `operand_bytes` of the
      exchange. Leave the outputs there, and store nothing.
    - `time` the `unit`.
    - `plan` the one member: check it, and estimate it.
    - `split` the one member by `split_count`, and say how many parts that makes.
    """

    action: Literal["run", "call", "time", "plan", "split"] = "run"
    op: str
    backends: list[BackendName] = []
    objects: dict[str, StoredObject]
    members: list[Member] = []
    split_count: int | None = None
    part: int = 0
    output_bytes: int = 0
    short: bool = False
    unit: Unit | None = None
    tenant: str = ""
    operands: dict[str, Summary] = {}
    operand_bytes: int = 0


class Result(Outcome):
    """The outputs are durable. Times and counts are those of the whole batch."""

    outputs: list[StoredObject]


class Reply(BaseModel):
    """`postponed` means that the store failed, so the same order may work later.

    A call's outputs take `output_bytes` of the exchange, and `budgets` are their noise estimates.
    """

    outcome: Literal["done", "failed", "cancelled", "postponed"]
    backends: dict[BackendName, BackendState] = {}  # empty unless they have changed
    result: Result | None = None
    output_bytes: int = 0
    budgets: list[float] | None = None
    seconds: float | None = None
    estimate: Estimate | None = None
    parts: int = 1
    problem: Problem | None = None
