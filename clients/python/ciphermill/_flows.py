"""SDK calls written once for both clients and `Local`.

A *flow* is a generator that yields each request it needs and is sent the reply. `Client` runs
flows with blocking I/O and `AsyncClient` on an event loop; `blocking` and `awaitable` turn a flow
into a method of either. Under `Local` a flow needs no request, and ends at its first step.
"""

import inspect
from collections.abc import Callable, Coroutine, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, Protocol, TypeAlias, TypeVar, get_args

import httpx

from ciphermill_core.buffers import Buffer

P = ParamSpec("P")
T = TypeVar("T")


class Sink(Protocol):
    def restart(self) -> None:
        """Forget what an earlier try has written."""

    def write(self, chunk: bytes) -> None: ...


@dataclass(frozen=True)
class Call:
    """One request, which must be safe to repeat.

    `body` is streamed from its buffers. A 200 reply goes to `sink`, if there is one.
    `wait` is how long the service may hold the request.
    """

    method: str
    path: str
    params: Mapping[str, str | float | None] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    json: object = None
    body: Sequence[Buffer] | None = None
    sink: Sink | None = None
    wait: float = 0


Flow: TypeAlias = Generator[Call, httpx.Response, T]


def finished(result: T) -> Flow[T]:
    """A flow that has nothing to ask."""
    yield from ()
    return result


class Blocking(Protocol):
    def _run(self, flow: Flow[T]) -> T: ...


class Awaiting(Protocol):
    async def _run(self, flow: Flow[T]) -> T: ...


def blocking(flow: Callable[Concatenate[Any, P], Flow[T]]) -> Callable[Concatenate[Any, P], T]:
    def method(self: Blocking, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(flow(self, *args, **kwargs))

    _describe(method, flow)
    return method


def awaitable(
    flow: Callable[Concatenate[Any, P], Flow[T]],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    async def method(self: Awaiting, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(flow(self, *args, **kwargs))

    _describe(method, flow)
    return method


def publish(kind: type[T]) -> type[T]:
    """Name a class's methods after their places in it, and not after their flows, for `help`."""
    for name, member in vars(kind).items():
        if inspect.isfunction(member):
            member.__name__, member.__qualname__ = name, f"{kind.__name__}.{name}"
    return kind


def _describe(method: Any, flow: Callable[..., object]) -> None:
    """Give a method its flow's documentation and arguments, and the type of the flow's result."""
    signature = inspect.signature(flow)
    first, *others = signature.parameters.values()
    method.__doc__ = flow.__doc__
    method.__signature__ = signature.replace(
        parameters=[first.replace(name="self", annotation=first.empty), *others],
        return_annotation=get_args(signature.return_annotation)[-1],
    )
