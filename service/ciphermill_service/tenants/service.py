"""Decides who a request is from, and whether they have asked too often."""

import hmac
import math
import time
from contextlib import suppress

from cachetools import TTLCache

from ciphermill_service.ledger.database import Ledger, LedgerUnavailableError
from ciphermill_service.problems import ProblemError
from ciphermill_service.settings import Settings, is_loopback
from ciphermill_service.tenants import repository
from ciphermill_service.tenants.repository import DEFAULT_TENANT, Caller

_OWNER = Caller(DEFAULT_TENANT, operator=True)
# How long a revoked key may go on working, or the first key go unnoticed.
_FRESH_S = 1.0


class Gatekeeper:
    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._ledger = ledger
        key = settings.api_key
        self._owner_hash = repository.key_hash(key.get_secret_value()) if key else ""
        self._keyless = key is None and is_loopback(settings.host)
        self._keyless_checked = -math.inf
        self._callers: TTLCache[str, Caller] = TTLCache(10_000, _FRESH_S)
        self._rate = settings.max_requests_per_second
        self._paid_until: dict[str, float] = {}

    async def keyless(self) -> bool:
        """Whether the service asks for no key. Once there is one, it always asks."""
        if self._keyless and time.monotonic() - self._keyless_checked > _FRESH_S:
            with suppress(LedgerUnavailableError):
                self._keyless = (
                    not await self._ledger.read_inline(1, repository.any_key) and self._keyless
                )
                self._keyless_checked = time.monotonic()
        return self._keyless

    async def admit(self, key: str | None) -> Caller:
        caller = _OWNER if await self.keyless() else await self._holder(key)
        self._count_request(caller.tenant)
        return caller

    async def _holder(self, key: str | None) -> Caller:
        if key is None:
            raise ProblemError(401, "unauthorized", "send an API key as 'Authorization: Bearer …'")
        sha256 = repository.key_hash(key)
        if hmac.compare_digest(sha256, self._owner_hash):
            return _OWNER
        if (caller := self._callers.get(sha256)) is None:
            caller = await self._ledger.read_inline(1, repository.key_holder, sha256)
            if caller is None:
                raise ProblemError(401, "unauthorized", "the API key is unknown or revoked")
            self._callers[sha256] = caller
        return caller

    def _count_request(self, tenant: str) -> None:
        """Each request costs 1/rate seconds, and a tenant may run one second into debt."""
        now = time.monotonic()
        paid_until = max(self._paid_until.get(tenant, now), now)
        if paid_until - now >= 1:
            raise ProblemError(
                429,
                "rate-limited",
                f"the limit is {self._rate:g} requests a second",
                retry_after=max(1, math.ceil(paid_until - now - 1)),
            )
        self._paid_until[tenant] = paid_until + 1 / self._rate
