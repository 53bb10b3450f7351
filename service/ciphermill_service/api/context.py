"""What a route is given: the services, the caller, and the options that many routes take."""

import re
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Header, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from ciphermill_service.calls.service import CallService
from ciphermill_service.fleet.service import Fleet
from ciphermill_service.jobs.service import JobService
from ciphermill_service.ledger.database import Ledger
from ciphermill_service.ledger.paging import PageRequest
from ciphermill_service.objects.service import ObjectService
from ciphermill_service.problems import ProblemError
from ciphermill_service.runtime import Runtime
from ciphermill_service.settings import Settings
from ciphermill_service.tenants.metering import Meters
from ciphermill_service.tenants.service import Gatekeeper

MAX_WAIT_S = 600
_WAIT = re.compile(r'(?:^|,)\s*wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', re.IGNORECASE)
_BUDGET = r"(-?[0-9]{1,12}(\.[0-9]{1,20})?)?"
BEARER = HTTPBearer(
    auto_error=False, scheme_name="apiKey", description="Needed once the service has any key."
)


class Services:
    """One for each API process."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.gatekeeper = Gatekeeper(runtime.settings, runtime.ledger)
        self.meters = Meters()
        self.fleet = Fleet(runtime.ledger)
        self.objects = ObjectService(runtime)
        self.jobs = JobService(runtime, self.fleet)
        self.calls = CallService(runtime, self.fleet, self.objects, self.jobs)


@dataclass(frozen=True)
class Context:
    """One admitted request."""

    tenant: str
    operator: bool
    runtime: Runtime
    fleet: Fleet
    objects: ObjectService
    jobs: JobService
    calls: CallService

    @property
    def settings(self) -> Settings:
        return self.runtime.settings

    @property
    def ledger(self) -> Ledger:
        return self.runtime.ledger

    def require_operator(self) -> None:
        if not self.operator:
            raise ProblemError(403, "forbidden", "this needs an operator's API key")


def services_of(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def admit(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(BEARER)]
) -> Context:
    services = services_of(request)
    caller = await services.gatekeeper.admit(bearer.credentials if bearer else None)
    request.state.tenant = caller.tenant
    await services.meters.admit(caller.tenant)
    return Context(
        *caller, services.runtime, services.fleet, services.objects, services.jobs, services.calls
    )


async def _paging(
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    cursor: Annotated[
        str | None, Query(pattern="^[0-9a-f]{32}$", description="The `next` of the page before.")
    ] = None,
) -> PageRequest:
    return PageRequest(limit, cursor)


async def wait(
    prefer: Annotated[
        str | None,
        Header(description=f"`wait=N` waits up to N seconds, at most {MAX_WAIT_S}, for the end."),
    ] = None,
) -> float:
    """RFC 7240 has a server ignore a preference that it cannot read."""
    asked = _WAIT.search(prefer or "")
    return min(float(asked[1]), MAX_WAIT_S) if asked else 0


async def _budgets(
    noise_budget_bits: Annotated[
        str | None,
        Query(
            pattern=f"^{_BUDGET}(,{_BUDGET})*$",
            description="The noise estimate of each ciphertext that an earlier job made, in order "
            "and with commas between. One that is left empty counts as fresh.",
        ),
    ] = None,
) -> list[float | None]:
    texts = noise_budget_bits.split(",") if noise_budget_bits else []
    return [float(text) if text else None for text in texts]


Api = Annotated[Context, Depends(admit)]
Paging = Annotated[PageRequest, Depends(_paging)]
Wait = Annotated[float, Depends(wait)]
Budgets = Annotated[list[float | None], Depends(_budgets)]
