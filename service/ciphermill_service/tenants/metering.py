"""Charges the API's time to the tenant who uses it, and shares that time among tenants.

An API process has one interpreter, and on SQLite one writer. So long work is done in slices of a
few milliseconds, and each is charged. Between slices, a tenant who has had more than its share
gives way to busy tenants who have used less, and work stops if its caller has gone.

The request that is being served is a context variable. Outside one, nothing is charged.
"""

import asyncio
import math
import subprocess
import threading
import time
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import ExitStack, asynccontextmanager, nullcontext, suppress
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

from ciphermill_service.problems import ProblemError

P = ParamSpec("P")
T = TypeVar("T")
Receive = Callable[[], Awaitable[Mapping[str, Any]]]

#: What one tenant may have at once in an API process. Past the first it is refused; else it waits.
MAX_OPEN_REQUESTS = 4096
MAX_LARGE_REQUESTS = 2
MAX_THREADS = 8

# A tenant keeps this much of the time while it gives way.
_SHARE = 1 / 3
# Time used longer ago than this is forgotten, so it is also the longest wait.
_MOST_DEBT_S = 1.0
# Nobody waits over less than this, so tenants who use about the same do not hold each other up.
_SMALL_DEBT_S = 0.01
# The charge for a request's own way through the event loop.
_REQUEST_S = 0.001
# A tenant is busy while a request of its is open, for this long after it was last charged.
_BUSY_S = 0.1
# A tenant has the process to itself once no other has been charged for this long.
_ALONE_S = 60
_SLICE_S = 0.001
_SLICE_ROWS = 100
_SLICE_ROWS_ALONE = 2000
_POLL_S = 0.002
_PROCESS_POLL_S = 0.05


class CallerGoneError(ProblemError):
    """Only the log and the metrics see it, under the status that proxies use for this."""

    def __init__(self) -> None:
        super().__init__(499, "caller-gone", "the connection closed before the reply")


class Meters:
    """The accounts of all tenants in one API process."""

    def __init__(self) -> None:
        self._accounts: dict[str, _Account] = {}
        self.open: set[_Account] = set()  # those with an open request
        self.shared_at = -math.inf  # when a request last followed one of another tenant
        self._latest: _Account | None = None

    async def admit(self, tenant: str) -> None:
        """Charge the request that is being served to this tenant, from now on."""
        if (account := self._accounts.get(tenant)) is None:
            account = self._accounts[tenant] = _Account(self)
        if account.requests >= MAX_OPEN_REQUESTS:
            detail = f"the limit is {MAX_OPEN_REQUESTS:,} requests at once"
            raise ProblemError(429, "rate-limited", detail, retry_after=1)
        if account is not self._latest:
            if self._latest is not None:
                self.shared_at = time.monotonic()
            self._latest = account
        request = _current.get()
        request.account = account
        account.requests += 1
        self.open.add(account)
        if len(self.open) > 1:
            await account.take_turn()
        account.charge(_REQUEST_S)


class _Account:
    """Each second of work moves `paid_until` on by 1/_SHARE. Until then, the tenant is in debt."""

    def __init__(self, meters: Meters) -> None:
        self.meters = meters
        self.requests = 0
        self.large_requests = asyncio.Semaphore(MAX_LARGE_REQUESTS)
        self.threads = asyncio.Semaphore(MAX_THREADS)
        self.process = threading.Lock()
        self._waiting = asyncio.Lock()
        self._paid_until = self._charged_at = -math.inf

    def charge(self, seconds: float) -> None:
        now = self._charged_at = time.monotonic()
        start = max(self._paid_until, now - seconds)
        self._paid_until = min(start + seconds / _SHARE, now + _MOST_DEBT_S)

    def must_give_way(self) -> bool:
        now, debt_ends = time.monotonic(), self._paid_until - _SMALL_DEBT_S
        return now < debt_ends and any(
            other._paid_until < debt_ends and now - other._charged_at < _BUSY_S
            for other in tuple(self.meters.open)  # a copy, since threads ask too
        )

    async def take_turn(self) -> None:
        if self.must_give_way():
            async with self._waiting:  # so that only the first in line polls
                while self.must_give_way():
                    await asyncio.sleep(_POLL_S)


class MeteredRequest:
    """Makes a request the one that is being served, for the length of a `with` block."""

    account: _Account | None = None
    gone = large = False
    receive: Receive | None = None
    _watcher: asyncio.Task[None] | None = None

    def __enter__(self) -> None:
        self._token = _current.set(self)

    def __exit__(self, error_type: type | None, *_: object) -> None:
        _current.reset(self._token)
        if error_type is asyncio.CancelledError:  # the service is stopping, and so must threads
            self.gone = True
        if self._watcher is not None:
            self._watcher.cancel()
        if account := self.account:
            self.account = None
            account.requests -= 1
            if not account.requests:
                account.meters.open.discard(account)

    async def take_turn(self) -> None:
        if self.account:
            if self._watcher is None and self.receive is not None:
                self._watcher = asyncio.create_task(self._watch(self.receive))
            await self.account.take_turn()
            self.check_caller()

    def check_caller(self) -> None:
        if self.gone:
            raise CallerGoneError

    async def _watch(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self.gone = True


class _ThreadMeter:
    """Charges one thread's processor time, and not its waiting, to a request."""

    def __init__(self, request: MeteredRequest, account: _Account) -> None:
        self.request, self.account = request, account
        self.due = time.monotonic() + _SLICE_S
        self._used = time.thread_time()

    def charge(self) -> None:
        before, self._used = self._used, time.thread_time()
        self.account.charge(self._used - before)

    def end_slice(self) -> None:
        self.charge()
        while self.account.must_give_way():
            time.sleep(_POLL_S)
        self.request.check_caller()
        self._used, self.due = time.thread_time(), time.monotonic() + _SLICE_S


_NO_REQUEST = MeteredRequest()
_current: ContextVar[MeteredRequest] = ContextVar("request", default=_NO_REQUEST)
_thread: ContextVar[_ThreadMeter | None] = ContextVar("thread", default=None)


def body_ended(receive: Receive) -> None:
    """Say that ASGI's `receive` has nothing left to tell but that the caller has gone."""
    _current.get().receive = receive


@asynccontextmanager
async def large_request() -> AsyncIterator[None]:
    """Hold this while a request takes much memory. A tenant has few such at once."""
    request = _current.get()
    if request.account is None or request.large:
        yield
        return
    async with request.account.large_requests:
        request.large = True
        try:
            yield
        finally:
            request.large = False


async def run(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Like `asyncio.to_thread`, on one of the tenant's threads and in its turn."""
    request = _current.get()
    if (account := request.account) is None:
        return await asyncio.to_thread(function, *args, **kwargs)

    def metered() -> T:
        _thread.set(meter := _ThreadMeter(request, account))
        try:
            return function(*args, **kwargs)
        finally:
            meter.charge()

    async with account.threads:
        await request.take_turn()
        return await asyncio.to_thread(metered)


def checkpoint() -> None:
    """Call this often in a long loop under `run`. It may wait, or raise `CallerGoneError`."""
    if (meter := _thread.get()) and time.monotonic() >= meter.due:
        meter.end_slice()


def checkpoints(items: Iterable[T]) -> Iterator[T]:
    """The items, with a `checkpoint` before each."""
    for item in items:
        checkpoint()
        yield item


async def slices(rows: Sequence[T], weight: int = 1) -> AsyncIterator[Sequence[T]]:
    """The rows, a few at a time, and fewer if each has the `weight` of several.

    The time of the loop's body is charged, unless the rows are few. It may raise
    `CallerGoneError` between slices.
    """
    request, done = _current.get(), 0
    while done < len(rows):
        account, start = request.account, time.monotonic()
        alone = account and start - account.meters.shared_at > _ALONE_S
        some = rows[done : done + (_SLICE_ROWS_ALONE if alone else _SLICE_ROWS) // weight]
        yield some
        done += len(some)
        if account and len(rows) > _SLICE_ROWS:
            account.charge(time.monotonic() - start)
        if done < len(rows):
            await asyncio.sleep(0)
            await request.take_turn()


def fits_one_slice(rows: Sequence[object]) -> bool:
    return len(rows) <= _SLICE_ROWS


def run_process(command: Sequence[str]) -> bytes:
    """The output of a command, for work under `run` that cannot be cut into slices.

    A tenant has one such process at a time, which is killed if its caller goes.
    """
    meter = _thread.get()
    check_caller = (meter.request if meter else _NO_REQUEST).check_caller
    with meter.account.process if meter else nullcontext(), ExitStack() as stack:
        check_caller()
        # Python looks for modules in its working directory, which may hold anything.
        process = subprocess.Popen(command, cwd="/", stdout=subprocess.PIPE)
        stack.enter_context(process)
        stack.callback(process.kill)
        while True:
            with suppress(subprocess.TimeoutExpired):
                output, _ = process.communicate(timeout=_PROCESS_POLL_S)
                break
            check_caller()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return output
