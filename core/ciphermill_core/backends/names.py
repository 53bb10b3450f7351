"""The backends by name, and what a process knows of each."""

from collections.abc import Sequence
from typing import Literal, get_args

from pydantic import BaseModel

BackendName = Literal["fpga", "fpga-sim", "native", "gmpy2"]
BackendChoice = Literal["auto", "fpga", "fpga-sim", "native", "gmpy2"]

BACKENDS: tuple[BackendName, ...] = get_args(BackendName)
AUTO_ORDER: tuple[BackendName, ...] = ("fpga", "native", "gmpy2")
PROCESSORS: tuple[BackendName, ...] = ("native", "gmpy2")
BASELINE: BackendName = "gmpy2"


class BackendState(BaseModel):
    """One backend in one process. `reason` says why it is not available.

    `profiles` are those that a job may name.
    """

    available: bool
    reason: str | None = None
    description: str | None = None
    threads: int | None = None
    installed: bool = True
    profiles: list[str] = []


NOT_OFFERED = BackendState(available=False, reason="CIPHERMILL_BACKENDS leaves it out")
NOT_STARTED = BackendState(available=True, description="starts when it is first needed")


def profile_not_offered(profile: str, offered: Sequence[str]) -> str:
    return (
        f"the profile {profile!r} is not among those offered ({', '.join(offered) or 'none'}), "
        "which CIPHERMILL_SIM_PROFILES lists"
    )


class Fallback(BaseModel):
    """A backend that `auto` passed over, and why."""

    backend: BackendName
    reason: str
