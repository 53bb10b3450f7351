"""The two clients, whose methods are the same flows."""

from types import TracebackType
from typing import Any

from ciphermill import _bits, _jobs, _objects, _polynomials
from ciphermill._flows import awaitable, blocking, publish
from ciphermill._remote import Remote
from ciphermill._rlwe.session import (
    AsyncBgvSession,
    AsyncCkksSession,
    AsyncFvSession,
)
from ciphermill._sessions import Sessions
from ciphermill._transport import AwaitingLink, BlockingLink


@publish
class Client(Sessions, BlockingLink, Remote):
    """A connection to a Ciphermill service."""

    upload = blocking(_objects.upload)
    upload_once = blocking(_objects.upload_once)
    upload_many = blocking(_objects.upload_many)
    download = blocking(_objects.download)
    download_to = blocking(_objects.download_to)
    download_many = blocking(_objects.download_many)
    delete = blocking(_objects.delete)
    info = blocking(_objects.info)
    objects = blocking(_objects.list_objects)

    submit = blocking(_jobs.submit)
    wait = blocking(_jobs.wait)
    run = blocking(_jobs.run)
    submit_batch = blocking(_jobs.submit_batch)
    run_batch = blocking(_jobs.run_batch)
    job = blocking(_jobs.get)
    jobs = blocking(_jobs.list_jobs)
    cancel = blocking(_jobs.cancel)
    backends = blocking(_jobs.backends)

    encrypt_bits = blocking(_bits.encrypt_bits)
    evaluate_bits = blocking(_bits.evaluate_bits)
    multiply_integers = blocking(_bits.multiply_integers)
    multiply_polynomials = blocking(_polynomials.multiply_polynomials)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self.close()


@publish
class AsyncClient(AwaitingLink, Remote):
    """`Client` for asyncio: the same methods, to be awaited."""

    upload = awaitable(_objects.upload)
    upload_once = awaitable(_objects.upload_once)
    upload_many = awaitable(_objects.upload_many)
    download = awaitable(_objects.download)
    download_to = awaitable(_objects.download_to)
    download_many = awaitable(_objects.download_many)
    delete = awaitable(_objects.delete)
    info = awaitable(_objects.info)
    objects = awaitable(_objects.list_objects)

    submit = awaitable(_jobs.submit)
    wait = awaitable(_jobs.wait)
    run = awaitable(_jobs.run)
    submit_batch = awaitable(_jobs.submit_batch)
    run_batch = awaitable(_jobs.run_batch)
    job = awaitable(_jobs.get)
    jobs = awaitable(_jobs.list_jobs)
    cancel = awaitable(_jobs.cancel)
    backends = awaitable(_jobs.backends)

    encrypt_bits = awaitable(_bits.encrypt_bits)
    evaluate_bits = awaitable(_bits.evaluate_bits)
    multiply_integers = awaitable(_bits.multiply_integers)
    multiply_polynomials = awaitable(_polynomials.multiply_polynomials)

    def fv(
        self,
        context: Any,
        relin_keys: Any = None,
        galois_keys: Any = None,
        *,
        backend: str = "auto",
        profile: str | None = None,
    ) -> AsyncFvSession:
        """As `Client.fv`. It sends nothing yet, so it is not awaited."""
        return AsyncFvSession(self, context, relin_keys, galois_keys, backend, profile)

    def bgv(
        self,
        context: Any,
        relin_keys: Any = None,
        galois_keys: Any = None,
        *,
        backend: str = "auto",
        profile: str | None = None,
    ) -> AsyncBgvSession:
        """As `Client.bgv`. It is not awaited."""
        return AsyncBgvSession(self, context, relin_keys, galois_keys, backend, profile)

    def ckks(
        self,
        context: Any,
        relin_keys: Any = None,
        galois_keys: Any = None,
        *,
        backend: str = "auto",
        profile: str | None = None,
        exact_scale: bool = True,
    ) -> AsyncCkksSession:
        """As `Client.ckks`. It is not awaited."""
        return AsyncCkksSession(
            self, context, relin_keys, galois_keys, backend, profile, exact_scale
        )

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(
        self, *_: type[BaseException] | BaseException | TracebackType | None
    ) -> None:
        await self.close()
