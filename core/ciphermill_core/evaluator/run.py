"""One attempt at some work on one backend."""

import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from pydantic import BaseModel, JsonValue

from ciphermill_core.backends.interface import Backend
from ciphermill_core.buffers import Buffer
from ciphermill_core.control import Control
from ciphermill_core.evaluator.cache import Cache
from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.outputs import Outputs
from ciphermill_core.summary import Summary

T = TypeVar("T")

_MOST_TIMED_RUNS = 5
_ENOUGH_TIMED_S = 0.3


class JobWarning(BaseModel):
    """Something that the job's owner should know, though it does not stop the job."""

    code: str
    detail: str


class Run:
    """What an operation works with. Time outside `computing` and `emit` counts as loading."""

    def __init__(
        self, backend: Backend, control: Control, inputs: Inputs, cache: Cache, outputs: Outputs
    ) -> None:
        self.backend = backend
        self.control = control
        self.inputs = inputs
        #: The operation's own entries in the job's metrics, and its own warnings.
        self.metrics: dict[str, JsonValue] = {}
        self.warnings: list[JobWarning] = []
        self.compute_s = 0.0
        #: The part of `compute_s` in which an overlay's host was busy.
        self.host_s = 0.0
        self.store_s = 0.0
        self._computing = False
        self._cache = cache
        self._outputs = outputs

    def cached(self, key: Hashable, build: Callable[[], T]) -> T:
        """Keep something of this backend's between jobs. It is sized by its `nbytes`."""
        return self._cache.get((self.backend.name, self.backend.profile, key), build)

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Counts towards `compute_s`, less any `emit` inside it."""
        self._computing = True
        start, host = time.perf_counter(), self.backend.host_seconds()
        yield
        self.count_since(start, host)
        self._computing = False

    def computed(self, results: Iterable[T]) -> Iterator[T]:
        """The results of a generator, whose own time counts towards `compute_s`."""
        start, host = time.perf_counter(), self.backend.host_seconds()
        for result in results:
            self.count_since(start, host)
            yield result
            start, host = time.perf_counter(), self.backend.host_seconds()
        self.count_since(start, host)

    def count_since(self, start: float, host: float, sign: int = 1) -> None:
        """Add to `compute_s` and `host_s`, or take from them, what passed since these readings."""
        self.host_s += sign * (self.backend.host_seconds() - host)
        self.compute_s += sign * (time.perf_counter() - start)

    def emit(self, pieces: Sequence[Buffer], summary: Summary) -> None:
        """Hand over the next output, which is these pieces end to end."""
        self.control.check()
        start, host = time.perf_counter(), self.backend.host_seconds()
        self._outputs.add(pieces, summary)
        if self._computing:
            self.count_since(start, host, -1)
        self.store_s += time.perf_counter() - start

    def least_time(self, work: Callable[[], object]) -> float:
        """The best of a few runs. On the CPU it leaves out time lost to other processes."""
        times: list[float] = []
        self.backend.finish()
        while len(times) < _MOST_TIMED_RUNS and sum(times) < _ENOUGH_TIMED_S:
            self.control.check()
            wall, processor = time.perf_counter(), time.process_time()
            work()
            self.backend.finish()
            wall, processor = time.perf_counter() - wall, time.process_time() - processor
            times.append(wall if self.backend.take_usage() else min(wall, processor))
        return min(times)
