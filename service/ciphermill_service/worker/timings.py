"""Times each unit of work once on a kind of host: gmpy2 for the baseline, the rest for `auto`."""

import logging
import platform
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from math import nan
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache, TTLCache

from ciphermill_core.backends.names import BASELINE, BackendName
from ciphermill_core.evaluator.operation import Unit
from ciphermill_service.compute.messages import Order
from ciphermill_service.fleet import repository
from ciphermill_service.jobs.admission import unit_key
from ciphermill_service.jobs.tasks import Claim
from ciphermill_service.queue.calls import WaitingCall
from ciphermill_service.runtime import Runtime
from ciphermill_service.worker.child import Child, CrashError

log = logging.getLogger(__name__)

_MOST_WANTED = 1024
_MOST_KNOWN = 65_536
_RETRY_S = 60
# A later backend goes first only if it took at most this share of the time, which is past noise.
_CLEARLY_FASTER = 0.7
_CPU_INFO = Path("/proc/cpuinfo")
# A virtual machine's "model name" may cover several generations, which the numbers tell apart.
_CPU_FIELDS = ("model name", "cpu family", "model", "CPU implementer", "CPU part")


class Wanted(NamedTuple):
    key: str
    backend: BackendName


def host_kind(board: str | None = None) -> str:
    """Times hold for one kind of processor, overlay and software, whatever the host is called."""
    lines = _CPU_INFO.read_text().splitlines() if _CPU_INFO.exists() else []
    fields = (map(str.strip, line.partition(":")[::2]) for line in lines)
    processor = dict.fromkeys(value for name, value in fields if name in _CPU_FIELDS)
    software = (f"{name} {version(name)}" for name in ("ciphermill", "gmpy2", "numpy"))
    python = "Python {}.{}".format(*platform.python_version_tuple())
    parts = [platform.machine(), *(processor or [platform.processor()]), board, *software, python]
    return ", ".join(filter(None, parts))


class Timings:
    def __init__(self, runtime: Runtime, host: str) -> None:
        self._ledger = runtime.ledger
        self._threads = runtime.settings.threads
        self._host = host
        self._known = LRUCache[str, dict[str, float]](_MOST_KNOWN)
        self._wanted: dict[Wanted, Order] = {}
        self._failed: TTLCache[Wanted, bool] = TTLCache(_MOST_WANTED, _RETRY_S)

    async def fastest_first(
        self, claim: Claim | WaitingCall, units: Iterable[Unit], backends: Sequence[BackendName]
    ) -> list[BackendName]:
        """Order these backends for some of the claim's work, and note what has yet to be timed."""
        totals: dict[BackendName, float] = dict.fromkeys(backends, 0)
        for unit in units:
            key = unit_key(claim.op, unit)
            if key not in self._known:
                self._known[key] = await self._ledger.read(
                    repository.measurements_of, self._host, key
                )
            for name in (BASELINE, *backends) if len(backends) > 1 else (BASELINE,):
                if self._label(name) not in self._known[key]:
                    self._want(Wanted(key, name), claim, unit)
            for name in backends:
                totals[name] += unit.count * self._known[key].get(self._label(name), nan)
        best = backends[0]
        for name in backends[1:]:
            if totals[name] < _CLEARLY_FASTER * totals[best]:  # false if either is not timed yet
                best = name
        return [best, *(name for name in backends if name != best)]

    def next_wanted(self, backends: Sequence[BackendName]) -> Wanted | None:
        """Baselines first, since jobs are waiting to show them."""
        possible = (wanted for wanted in self._wanted if wanted.backend in backends)
        return min(possible, key=lambda wanted: wanted.backend != BASELINE, default=None)

    async def measure(self, wanted: Wanted, child: Child) -> None:
        """If it fails, say because its key has been deleted, a later job asks for it again."""
        try:
            reply = await child.carry_out(self._wanted[wanted])
        except CrashError as error:
            log.warning("a measurement crashed", extra={"error": str(error)})
        else:
            if reply.outcome == "cancelled":
                return
            if reply.seconds is not None:
                label = self._label(wanted.backend)
                await self._ledger.write(
                    repository.store_measurement, self._host, wanted.key, label, reply.seconds
                )
                self._known.pop(wanted.key, None)
            if reply.seconds is not None or (reply.problem and reply.problem.object):
                del self._wanted[wanted]
                return
        self._failed[wanted] = True
        del self._wanted[wanted]

    def _want(self, wanted: Wanted, claim: Claim | WaitingCall, unit: Unit) -> None:
        if len(self._wanted) < _MOST_WANTED and wanted not in self._failed:
            objects = {object_id: claim.objects[object_id] for object_id in unit.objects}
            order = Order(
                action="time", op=claim.op, backends=[wanted.backend], objects=objects, unit=unit
            )
            self._wanted[wanted] = order

    def _label(self, name: BackendName) -> str:
        return f"native×{self._threads}" if name == "native" else name
