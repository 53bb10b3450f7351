"""What a run is asked to measure."""

from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

# Each is a module of `suites` with a list called CASES. A case may be in two.
Suite = Literal[
    "fv", "integer", "circuits", "poly", "service", "fleet", "caller", "schemes", "workloads"
]
SUITES: tuple[Suite, ...] = get_args(Suite)

DEFAULT_SECONDS = 1.0

_Name = Annotated[str, StringConstraints(pattern=r"^[\w][\w .+^-]{0,63}$")]


class Options(BaseModel):
    """A case must match each list that is not empty. With all three empty, the defaults run."""

    model_config = ConfigDict(extra="forbid")

    suites: list[Suite] = Field(default=[], max_length=64)
    operations: list[_Name] = Field(default=[], max_length=64)
    sizes: list[_Name] = Field(default=[], max_length=64)
    all: bool = Field(default=False, description="Every case, not only the default ones.")
    skip: list[_Name] = Field(default=[], max_length=64, description="Contenders to leave out.")
    seconds: float = Field(default=DEFAULT_SECONDS, gt=0, le=60, description="For each contender.")
