"""Answers a call: directly if it can, or else through an ordinary job."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from ciphermill_core import frames
from ciphermill_core.buffers import Buffer
from ciphermill_service.calls.direct import DirectPath
from ciphermill_service.calls.parsing import Call
from ciphermill_service.calls.schemas import AcceptedCall, EndedCall
from ciphermill_service.fleet.service import Fleet
from ciphermill_service.jobs.schemas import Job
from ciphermill_service.jobs.service import JobService
from ciphermill_service.jobs.submission import Accepted
from ciphermill_service.objects.service import ObjectService
from ciphermill_service.problems import ProblemError
from ciphermill_service.runtime import Runtime
from ciphermill_service.tenants.metering import CallerGoneError

# Stored operands that nobody deletes go after this, or when their job ends if that is later.
_OPERANDS_EXPIRE_S = 600


class Answer(NamedTuple):
    """A reply of `size` bytes in frames. `leftovers` are to be deleted once it has been sent."""

    size: int
    pieces: AsyncIterator[Buffer]
    leftovers: Sequence[str] = ()


class StoredCall(NamedTuple):
    """`names` gives the name that the call had for each stored operand's id."""

    accepted: Accepted
    names: dict[str, str]


class CallService:
    def __init__(
        self, runtime: Runtime, fleet: Fleet, objects: ObjectService, jobs: JobService
    ) -> None:
        self._objects, self._jobs = objects, jobs
        self._direct = DirectPath(runtime, fleet)

    async def begin(self, tenant: str, call: Call) -> Answer | StoredCall:
        """Compute the call, or accept it as a job. It no longer needs its body after this."""
        if (answer := await self._direct.run(tenant, call)) is None:
            return await self._store(tenant, call)
        job, computed = await self._jobs.get(tenant, answer.job_id), answer.computed
        size = sum(map(len, computed.outputs))
        return _answer(job, computed.budgets, size, _each(computed.outputs))

    async def finish(
        self, tenant: str, call: StoredCall, wait: float, caller_gone: Callable[[], Awaitable[None]]
    ) -> Answer | AcceptedCall:
        """Wait for the job. If its caller leaves first, nobody could ever ask for it."""
        ended = asyncio.ensure_future(self._jobs.acknowledge(tenant, call.accepted, wait))
        gone = asyncio.ensure_future(caller_gone())
        try:
            await asyncio.wait([ended, gone], return_when=asyncio.FIRST_COMPLETED)
            abandoned = gone.done()
        finally:
            ended.cancel()
            gone.cancel()
        if abandoned:
            job = await self._jobs.cancel(tenant, call.accepted.target)
            await self.tidy(tenant, [*call.names, *job.outputs])
            raise CallerGoneError
        job = ended.result()
        if not job.ended:
            return AcceptedCall(**dict(job), operands=list(call.names))
        if job.error and job.error.object:
            job.error.object = call.names.get(job.error.object, job.error.object)
        budgets = await self._objects.budgets(tenant, job.outputs)
        size, pieces = await self._objects.download(tenant, job.outputs, framed=True)
        return _answer(job, budgets, size, pieces)._replace(leftovers=[*call.names, *job.outputs])

    async def tidy(self, tenant: str, ids: Sequence[str]) -> None:
        if ids:
            with suppress(ProblemError):
                await self._objects.delete(tenant, ids)

    async def _store(self, tenant: str, call: Call) -> StoredCall:
        names = {}
        if call.operands:
            stored = await self._objects.upload(
                tenant,
                _each([bytes(call.framed_operands)]),
                declared_bytes=None,
                framed=True,
                kind=None,
                expires_in=_OPERANDS_EXPIRE_S,
                declared=call.declared,
            )
            names = dict(zip((each.id for each in stored), call.names, strict=True))
        try:
            job = call.with_stored(list(names))
            accepted = await self._jobs.accept(tenant, job, None, batch=False, waits=True)
        except ProblemError as error:
            error.problem.object = names.get(error.problem.object or "", error.problem.object)
            await self.tidy(tenant, list(names))
            raise
        return StoredCall(accepted, names)


def _answer(
    job: Job, budgets: list[float] | None, size: int, outputs: AsyncIterator[Buffer]
) -> Answer:
    ended = EndedCall(**dict(job), output_noise_budget_bits=budgets or None)
    head = b"".join(frames.join([ended.model_dump_json().encode()]))

    async def pieces() -> AsyncIterator[Buffer]:
        yield head
        async for piece in outputs:
            yield piece

    return Answer(len(head) + size, pieces())


async def _each(pieces: Sequence[bytes]) -> AsyncIterator[bytes]:
    for piece in pieces:
        yield piece
