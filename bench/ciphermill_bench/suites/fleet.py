"""Jobs a second, with the clients on the same cores as the service."""

from functools import partial

from ciphermill_bench.cases import Case, Contender
from ciphermill_bench.context import Bench
from ciphermill_bench.fv_inputs import fv_inputs
from ciphermill_bench.fv_jobs import FvJobs
from ciphermill_bench.stack import Stack
from ciphermill_bench.targets import Of, Target

_EMBEDDED, _REDIS = "embedded", "Redis"
_ONE, _TWO = "one worker", "two workers"


def _load(
    bench: Bench, name: str, size: str, workers: int, *, pairs: int, clients: int, each: int
) -> list[Contender]:
    """Embedded, it has two threads; on Redis, each worker has one."""
    threads = 1 if workers else 2

    def make() -> Contender:
        jobs = FvJobs(Stack(bench, threads, workers), fv_inputs(size), pairs)
        run, check = partial(jobs.many, pairs, clients, each), partial(jobs.are_right, pairs)
        note = f"times are for each job, with {clients} clients"
        return Contender(name, run, check, threads, note=note)

    return bench.optional(_REDIS, make) if workers else [make()]


def _short_jobs(bench: Bench) -> list[Contender]:
    load = partial(_load, bench, size="seal-4096", pairs=1, clients=16, each=16)
    return load(_EMBEDDED, workers=0) + load(_REDIS, workers=2)


def _long_jobs(pairs: int, each: int, bench: Bench) -> list[Contender]:
    """Many to a run, since one worker idles at its end while the other finishes."""
    load = partial(_load, bench, size="seal-16384", pairs=pairs, clients=4, each=each)
    return load(_ONE, workers=1) + load(_TWO, workers=2)


def _rate(name: str, threads: int, goal: float) -> Target:
    return Target(name, [Of(name, threads, "throughput")], "at least", goal, "jobs/s", float)


_RATES = [_rate(_EMBEDDED, 2, 150), _rate(_REDIS, 1, 100)]
_SECOND = Target("two workers against one", [Of(_ONE), Of(_TWO)], "at least", 1.7)


def _second_worker(variant: str, *, pairs: int, each: int) -> Case:
    prepare = partial(_long_jobs, pairs, each)
    return Case("fv.multiply", "seal-16384", prepare, variant, [_SECOND], effort=20)


CASES = [
    Case("fv.multiply", "seal-4096", _short_jobs, "one-pair jobs", _RATES, effort=3),
    _second_worker("eight-pair jobs", pairs=8, each=12),
    _second_worker("24-pair jobs", pairs=24, each=4),
]
