"""Jobs a second, with the clients on the same cores as the service."""

from functools import partial

from ciphermill_bench.cases import Case
from ciphermill_bench.contenders import Contender
from ciphermill_bench.context import Bench
from ciphermill_bench.fv_inputs import fv_inputs
from ciphermill_bench.fv_jobs import FvJobs
from ciphermill_bench.release import OTHER
from ciphermill_bench.stack import Stack
from ciphermill_bench.targets import Of, Target
from ciphermill_bench.wording import plural

_EMBEDDED = "embedded"
REDIS, ONE, TWO = "Redis", "one worker", "two workers"


def _load(
    bench: Bench, name: str, size: str, workers: int, *, pairs: int, clients: int, each: int
) -> list[Contender]:
    """Embedded, it has two threads; on Redis, each worker has one."""
    threads = 1 if workers else 2

    def make() -> Contender:
        jobs = FvJobs(Stack(bench, threads, workers, other=name == OTHER), fv_inputs(size), pairs)
        run, check = partial(jobs.many, pairs, clients, each), partial(jobs.are_right, pairs)
        note = f"times are for each job, with {clients} clients"
        note += f" and {plural(workers, 'one-thread worker')}" if workers else ""
        return Contender(name, run, check, threads, note=note)

    if workers:
        return bench.optional(REDIS, make)
    return bench.optional(OTHER, make) if name == OTHER else [make()]


def _short_jobs(bench: Bench) -> list[Contender]:
    load = partial(_load, bench, size="seal-4096", pairs=1, clients=16, each=16)
    return load(_EMBEDDED, workers=0) + load(OTHER, workers=0) + load(REDIS, workers=2)


def _long_jobs(pairs: int, each: int, bench: Bench) -> list[Contender]:
    """Many to a run, since one worker idles at its end while the other finishes."""
    load = partial(_load, bench, size="seal-16384", pairs=pairs, clients=4, each=each)
    return load(ONE, workers=1) + load(TWO, workers=2)


def _rate(name: str, threads: int, goal: float) -> Target:
    return Target(name, [Of(name, threads, "throughput")], "at least", goal, "jobs/s", float)


def second_worker(goal: float) -> Target:
    return Target("two workers against one, 1 thread each", [Of(ONE), Of(TWO)], "at least", goal)


def _jobs_case(variant: str, *, pairs: int, each: int) -> Case:
    prepare = partial(_long_jobs, pairs, each)
    return Case("fv.multiply", "seal-16384", prepare, variant, [second_worker(1.7)], effort=20)


_TWICE = Target(
    "embedded against the other release, 2 threads each",
    [Of(name, 2, "throughput") for name in (_EMBEDDED, OTHER)],
    "at least",
    2,
)
_RATES = [_rate(_EMBEDDED, 2, 150), _rate(REDIS, 1, 100), _TWICE]

ONE_PAIR_JOBS = Case("fv.multiply", "seal-4096", _short_jobs, "one-pair jobs", _RATES, effort=5)
CASES = [
    ONE_PAIR_JOBS,
    _jobs_case("eight-pair jobs", pairs=8, each=12),
    _jobs_case("24-pair jobs", pairs=24, each=4),
]
