"""What cases are prepared with: the backends, and a record of what is here and what is not."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ciphermill_bench.contenders import Contender, Reading, Sample
from ciphermill_bench.release import OTHER, Release
from ciphermill_core.backends.interface import Backend
from ciphermill_core.backends.names import BACKENDS, BackendName
from ciphermill_core.errors import UnavailableError, UnsupportedError
from ciphermill_core.evaluator.backends import Backends

_GMPY2 = "Ciphermill's reference backend, in Python on GMP: the same arithmetic, inputs in memory"


class Bench:
    """One for a run. What a case enters into `cleanup` is closed when that case ends."""

    def __init__(self, skip: Collection[str] = (), other: Release | None = None) -> None:
        self.versions: dict[str, str] = {}
        self.missing: dict[str, str] = {}
        self.cleanup = ExitStack()
        self._skip = {name.lower() for name in skip}
        self._other = other
        self._backends: dict[int, Backends] = {}

    def backend(self, name: BackendName, threads: int = 1) -> Backend:
        """Raises `UnavailableError`."""
        if threads not in self._backends:
            self._backends[threads] = Backends(BACKENDS, (), threads)
        backend = self._backends[threads].get(name)
        self.versions.setdefault(name, backend.describe())
        return backend

    def other_python(self) -> str:
        """The other release's. Raises `UnavailableError`."""
        if self._other is None:
            raise UnavailableError("give `--against` its `ciphermill` command or its Python")
        self.versions[OTHER] = f"ciphermill {self._other.version}"
        return self._other.python

    def optional(self, name: str, make: Callable[[], Contender]) -> list[Contender]:
        """The contender, unless it is skipped, missing from this host, or unfit for the work."""
        if name.lower() not in self._skip:
            try:
                with suppress(UnsupportedError):
                    return [make()]
            except UnavailableError as error:
                self.missing[name] = str(error)
        return []

    def on_backends(
        self,
        make: Callable[[Backend], Contender],
        names: Iterable[BackendName] = ("native", "gmpy2", "fpga"),
        threads: Sequence[int] = (1,),
    ) -> list[Contender]:
        """A contender for each backend that takes the work; on `native`, for each thread count."""
        return [
            contender
            for name in names
            for count in (threads if name == "native" else (1,))
            for contender in self.optional(name, partial(self._on, make, name, count))
        ]

    def _on(
        self, make: Callable[[Backend], Contender], name: BackendName, threads: int
    ) -> Contender:
        backend = self.backend(name, threads)
        contender = replace(make(backend), threads=threads)
        if name == "gmpy2":
            contender = replace(contender, note="; ".join(filter(None, (_GMPY2, contender.note))))
        if name == "fpga-sim":
            contender = replace(contender, basis="simulated", note="the simulator's own time")
        if name in ("fpga", "fpga-sim"):
            contender = replace(contender, run=partial(_counting_cycles, backend, contender))
        return contender


def _counting_cycles(backend: Backend, contender: Contender) -> Any:
    backend.take_usage()
    result = contender.run()
    usage = backend.take_usage()
    if usage is None:
        return result
    cycles = usage.cycles / contender.operations
    readings = [Reading("cycles", cycles, "cycles", "simulated" if usage.simulated else "measured")]
    if usage.simulated:
        at_clock = cycles / (usage.clock_mhz * 1e6)
        readings.append(Reading(f"time at {usage.clock_mhz:g} MHz", at_clock, "s", "projected"))
    sample = result if isinstance(result, Sample) else Sample(result)
    return replace(sample, readings=[*sample.readings, *readings])
