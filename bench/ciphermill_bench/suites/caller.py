"""What a caller waits, with keys loaded and one thread of arithmetic."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from ciphermill_bench.cases import Case
from ciphermill_bench.competitors import require
from ciphermill_bench.contenders import Contender, Sample
from ciphermill_bench.context import Bench
from ciphermill_bench.driver import Driver
from ciphermill_bench.environment import isolated_environment
from ciphermill_bench.fv_inputs import fv_inputs
from ciphermill_bench.fv_jobs import FvJobs
from ciphermill_bench.release import OTHER
from ciphermill_bench.stack import Stack
from ciphermill_bench.suites import fleet, fv, service
from ciphermill_bench.targets import Of, Target, faster
from ciphermill_core.rlwe.named import named_params
from ciphermill_core.rlwe.params import RlweParams

_DRIVER = Path(__file__).parents[1] / "caller_driver.py"
_KERNEL, _COPY = "kernel", "saving and loading"
_MANY, _STORED = 20, 512


def _program(
    bench: Bench, name: str, who: str, params: RlweParams, pairs: int, stack: Stack | None = None
) -> Driver:
    """A user's program, on the same release as its service if it has one."""
    require(bench, "SEAL", "seal", "seal-python")
    python, variables = (stack.python, stack.client_variables) if stack else (sys.executable, {})
    command = [python, "-I", _DRIVER, who, pairs, params.n, params.t, *params.key_primes]
    driver = Driver(bench, name, command, isolated_environment() | variables)
    if stack:
        stack.wait_until_idle()
    return driver


def _seal(bench: Bench, params: RlweParams, pairs: int) -> list[Contender]:
    note = "seal-python's own steps, on ciphertexts in memory"
    return bench.optional(
        "SEAL", lambda: _program(bench, "SEAL", "SEAL", params, pairs).contender(note)
    )


def _local(size: str, bench: Bench) -> list[Contender]:
    inputs = fv_inputs(size)
    return through_local(bench, inputs.params, fv.products(inputs, 1, bench.backend("native")))


def through_local(bench: Bench, params: RlweParams, kernel: Contender) -> list[Contender]:
    """One product through `Local`, beside its parts and beside SEAL."""
    local = _program(bench, "Local", "Local", params, 1)
    # In Local's process, since what malloc does with a large block depends on a process's past.
    copy = local.contender("seal-python saves two ciphertexts and loads one", "copy")
    return [
        local.contender("from seal-python's ciphertexts to seal-python's"),
        replace(kernel, name=_KERNEL, note="native's arithmetic alone"),
        replace(copy, name=_COPY),
        *_seal(bench, params, 1),
    ]


def _client(size: str, pairs: int, bench: Bench) -> list[Contender]:
    params = named_params(size)

    def make(name: str) -> Contender:
        program = _program(
            bench, name, "Client", params, pairs, Stack(bench, 1, other=name == OTHER)
        )
        return program.contender("from seal-python's ciphertexts to seal-python's, on loopback")

    theirs = partial(make, OTHER)
    return [make("Client"), *bench.optional(OTHER, theirs), *_seal(bench, params, pairs)]


def _shared(bench: Bench) -> list[Contender]:
    def make(name: str, workers: int) -> Contender:
        jobs = FvJobs(Stack(bench, 1, workers), fv_inputs("seal-16384"), _STORED)

        def run() -> Sample:
            return replace(jobs.one(_STORED), readings=())

        note = "one job, on Redis; each worker has one thread, and the results stay stored"
        return Contender(name, run, partial(jobs.are_right, _STORED), note=note)

    return [
        contender
        for name, workers in ((fleet.ONE, 1), (fleet.TWO, 2))
        for contender in bench.optional(fleet.REDIS, partial(make, name, workers))
    ]


_ADDED = Target(
    "Local, less seal-python's saving and loading, over the kernel",
    [Of("Local"), Of(_COPY), Of(_KERNEL)],
    "at most",
    1.3,
    formula=lambda local, copy, kernel: (local - copy) / kernel,
)


def _local_case(size: str) -> Case:
    targets = [faster("SEAL", 5, ours="Local"), _ADDED]
    return Case("fv.multiply", size, partial(_local, size), "through Local", targets, effort=2)


def _client_case(size: str, pairs: int, goal: float) -> Case:
    variant = "through Client" if pairs == 1 else f"{pairs} pairs through Client"
    targets = [faster("SEAL", goal, ours="Client")]
    return Case("fv.multiply", size, partial(_client, size, pairs), variant, targets, effort=3)


CASES = [
    *map(_local_case, ("seal-4096", "seal-8192", "seal-16384")),
    _client_case("seal-8192", 1, 1.5),
    _client_case("seal-16384", 1, 3),
    _client_case("seal-8192", _MANY, 3),
    service.ONE_PAIR,
    fleet.ONE_PAIR_JOBS,
    Case(
        "fv.multiply",
        "seal-16384",
        _shared,
        f"{_STORED} stored pairs in one call",
        [fleet.second_worker(1.6)],
        effort=15,
    ),
]
