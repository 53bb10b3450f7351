"""Calls as clients see them."""

from pydantic import Field

from ciphermill_service.jobs.schemas import Job


class EndedCall(Job):
    """The first frame of a reply. The ids in `outputs` name nothing, since nothing is stored."""

    output_noise_budget_bits: list[float] | None = Field(
        description="Each ciphertext's own estimate. Under CKKS, that of its precision."
    )


class AcceptedCall(Job):
    """A call that goes on as an ordinary job. Its outputs will stay until they are deleted."""

    operands: list[str] = Field(description="Where the operands are stored until it has ended.")
