"""What every job's request has in common."""

from collections.abc import Sequence
from typing import Annotated, TypeAlias

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
)
from pydantic_core import PydanticCustomError

from ciphermill_core.backends.names import BackendChoice

ID_PATTERN = r"^[A-Za-z0-9_-]{1,64}$"
ObjectId: TypeAlias = Annotated[str, StringConstraints(pattern=ID_PATTERN)]
MAX_EXPIRY_S = 100 * 365 * 86_400


class StrictModel(BaseModel):
    """Refuses unknown fields, so that a misspelt option is never silently ignored."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


class JobRequest(StrictModel):
    """What every job takes. An operation's own request narrows `op` to a literal."""

    op: str
    backend: BackendChoice = "auto"
    profile: Annotated[str, StringConstraints(pattern=ID_PATTERN)] | None = Field(
        None, description="For `fpga-sim` only: the overlay's profile to simulate."
    )
    expires_in: Annotated[float, Field(gt=0, le=MAX_EXPIRY_S)] | None = Field(
        None, description="Seconds after it ends at which the job and its outputs are deleted."
    )

    @field_validator("profile")
    @classmethod
    def _only_when_simulated(cls, profile: str | None, info: ValidationInfo) -> str | None:
        if profile is not None and (backend := info.data.get("backend")) != "fpga-sim":
            raise PydanticCustomError(
                "profile", f"only fpga-sim takes a profile, and this job's backend is {backend}"
            )
        return profile


def field_path(steps: Sequence[str | int]) -> str:
    """A path into a request, as in `pairs[0][1]` or `format.version`."""
    parts = (f"[{step}]" if isinstance(step, int) else f".{step[:64]}" for step in steps)
    return "".join(parts).removeprefix(".")
