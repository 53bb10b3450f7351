"""Jobs through HTTP on the embedded defaults, from request to ended job."""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial

from ciphermill import Job
from ciphermill_bench.cases import Case
from ciphermill_bench.competitors.seal import Seal
from ciphermill_bench.contenders import Contender, Reading, Sample
from ciphermill_bench.context import Bench
from ciphermill_bench.fv_inputs import fv_inputs
from ciphermill_bench.fv_jobs import FvJobs, is_last_product, operand_files
from ciphermill_bench.release import OTHER
from ciphermill_bench.stack import Stack
from ciphermill_bench.targets import Of, Target, faster
from ciphermill_core.integer import formats as integer_formats
from ciphermill_core.integer.keygen import generate_keys
from ciphermill_core.integer.params import CNT

_SIZE = "seal-8192"
_BATCH = 64
_SHORT, _LONG = f"{_BATCH} pairs", f"{10 * _BATCH} pairs"
_ONE_JOB, _MANY_JOBS = f"one job of {_BATCH} bits", f"{_BATCH} jobs of one bit"
_MEMORY_POLL_S = 0.02


def _job(jobs: FvJobs, pairs: int, threads: int, name: str = "service") -> Contender:
    run, check = partial(jobs.one, pairs), partial(jobs.are_right, pairs)
    note = "a durable job on stored operands, from its request to the reply that it has ended"
    return Contender(name, run, check, threads, note=note, latency=True)


def _one_pair(bench: Bench) -> list[Contender]:
    def make(name: str) -> Contender:
        stack = Stack(bench, 1, other=name == OTHER)
        return _job(FvJobs(stack, fv_inputs(_SIZE), 1), pairs=1, threads=1, name=name)

    return [make("service"), *bench.optional(OTHER, partial(make, OTHER))]


def _batch(bench: Bench) -> list[Contender]:
    inputs, stack = fv_inputs(_SIZE), Stack(bench, 2)
    paths = [stack.folder / f"operand-{index}" for index in range(2 * _BATCH)]
    for path, data in zip(paths, operand_files(inputs, _BATCH), strict=True):
        path.write_bytes(data)

    def theirs() -> Contender:
        pairs = list(zip(paths[::2], paths[1::2], strict=True))
        check = partial(is_last_product, inputs, _BATCH)
        return Seal(bench, inputs).multiply_files(pairs, stack.folder, check)

    ours = _job(FvJobs(stack, inputs, _BATCH), _BATCH, threads=2)
    return [ours, *bench.optional("SEAL", theirs)]


def _watched(bench: Bench, name: str, pairs: int) -> Contender:
    """On a service of its own, since a process keeps memory that an earlier job made it take."""
    inputs, stack = fv_inputs(_SIZE), Stack(bench, 2)
    jobs, processes = FvJobs(stack, inputs, pairs), stack.processes()
    pool = bench.cleanup.enter_context(ThreadPoolExecutor(1))
    data = Reading("inputs and outputs", 3 * pairs * inputs.pair[0].words.nbytes, "bytes")

    def run() -> Sample:
        running, peak = pool.submit(jobs.one, pairs), 0
        while not (peak and wait([running], _MEMORY_POLL_S).done):
            peak = max(peak, sum(process.memory_info().rss for process in processes))
        return replace(running.result(), readings=[Reading("memory", peak, "bytes"), data])

    return Contender(name, run, partial(jobs.are_right, pairs), threads=2)


def _ten_times(bench: Bench) -> list[Contender]:
    return [_watched(bench, _SHORT, _BATCH), _watched(bench, _LONG, 10 * _BATCH)]


def _shared_key(bench: Bench) -> list[Contender]:
    client = Stack(bench, 1).client
    secret, public = generate_keys(CNT["small"], bench.backend("native").integers())
    key = client.upload(integer_formats.save_public_key(public))
    bits = "0110" * (_BATCH // 4)

    def run(groups: list[str]) -> Sample:
        common = {"op": "cnt.encrypt", "backend": "native", "public_key": key}
        start = time.perf_counter()
        jobs = client.run_batch([common | {"bits": group} for group in groups])
        return Sample(jobs, time.perf_counter() - start)

    def check(jobs: list[Job]) -> bool:
        files = client.download_many([output for job in jobs for output in job.outputs])
        found = (secret.decrypt(integer_formats.load_ciphertext(data)) for data in files)
        return "".join(map(str, found)) == bits

    return [
        Contender(_ONE_JOB, partial(run, [bits]), check),
        Contender(_MANY_JOBS, partial(run, list(bits)), check),
    ]


_OVERHEAD = Target(
    "time past compute_s", [Of("service", 1, "past compute_s")], "at most", 0.015, "s", float
)
_HALF_OVERHEAD = Target(
    "time past compute_s over the other release's, 1 thread each",
    [Of(name, 1, "past compute_s") for name in ("service", OTHER)],
    "at most",
    0.5,
)
_TIME = Target("time at ten times the batch", [Of(_LONG, 2), Of(_SHORT, 2)], "at most", 11)
_MEMORY = Target(
    "added memory over added inputs and outputs",
    [Of(name, 2, what) for what in ("memory", "inputs and outputs") for name in (_LONG, _SHORT)],
    "at most",
    1,
    formula=lambda long, short, more_data, data: (long - short) / (more_data - data),
)
_MERGED = Target(
    "time of the many jobs over the one", [Of(_MANY_JOBS), Of(_ONE_JOB)], "at most", 1.5
)
_AGAINST_SEAL = faster("SEAL", 4, threads=2, ours="service")

ONE_PAIR = Case(
    "fv.multiply", _SIZE, _one_pair, "one pair by HTTP", [_OVERHEAD, _HALF_OVERHEAD], effort=3
)
CASES = [
    ONE_PAIR,
    Case("fv.multiply", _SIZE, _batch, f"{_BATCH} pairs by HTTP", [_AGAINST_SEAL], effort=3),
    Case("fv.multiply", _SIZE, _ten_times, "ten times the batch", [_TIME, _MEMORY], effort=3),
    Case("cnt.encrypt", "small", _shared_key, "jobs that share a key", [_MERGED], effort=2),
]
