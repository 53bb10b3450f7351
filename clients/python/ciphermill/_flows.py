"""SDK calls written once for both clients.

A *flow* is a generator that yields each request it needs and is sent the reply. `Client` runs
flows with blocking I/O and `AsyncClient` on an event loop; `blocking` and `awaitable` turn a flow
into a method of either.
"""

from collections.abc import Callable, Coroutine, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import IO, Any, Concatenate, ParamSpec, Protocol, TypeAlias, TypeVar

import httpx

from ciphermill_core.buffers import Buffer

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Call:
    """One request, which must be safe to repeat.

    `body` is streamed from its buffers. A successful reply goes to `sink`, if there is one.
    `wait` is how long the service may hold the request.
    """

    method: str
    path: str
    params: Mapping[str, str | float | None] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    json: object = None
    body: Sequence[Buffer] | None = None
    sink: IO[bytes] | None = None
    wait: float = 0


Flow: TypeAlias = Generator[Call, httpx.Response, T]


class _Blocking(Protocol):
    def _run(self, flow: Flow[T]) -> T: ...


class _Awaiting(Protocol):
    async def _run(self, flow: Flow[T]) -> T: ...


def blocking(flow: Callable[Concatenate[Any, P], Flow[T]]) -> Callable[Concatenate[Any, P], T]:
    @wraps(flow)
    def method(self: _Blocking, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(flow(self, *args, **kwargs))

    return method


def awaitable(
    flow: Callable[Concatenate[Any, P], Flow[T]],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    @wraps(flow)
    async def method(self: _Awaiting, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(flow(self, *args, **kwargs))

    return method
