"""Whole workloads by the caller's clock, on one thread, beside SEAL and TenSEAL."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ciphermill_bench.cases import Case
from ciphermill_bench.competitors import require
from ciphermill_bench.contenders import Contender, Reading, Sample
from ciphermill_bench.context import Bench
from ciphermill_bench.driver import Driver
from ciphermill_bench.environment import isolated_environment
from ciphermill_bench.stack import Stack
from ciphermill_bench.targets import Of, Target, faster

_REPLY = "reply"
# NumPy's idle threads would spin, and count as processor time.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def _start(
    bench: Bench, name: str, workload: str, *arguments: str, stack: Stack | None = None
) -> Driver:
    require(bench, "SEAL", "seal", "seal-python")
    if name == "TenSEAL":
        require(bench, name, "tenseal", "tenseal")
    command = [sys.executable, "-I", "-m", "ciphermill_bench.workloads", workload, *arguments]
    variables = _ONE_THREAD | (stack.client_variables if stack else {})
    return Driver(bench, name, command, isolated_environment() | variables)


def through_local(bench: Bench, workload: str) -> Contender:
    bench.backend("native")
    driver = _start(bench, "Local", workload, "ours", "Local")
    contender = driver.contender("from ciphertexts as bytes to one as bytes")
    contender.run()  # This loads its keys and encodes its plaintexts.

    def run() -> Sample:
        sample: Sample = contender.run()
        return replace(sample, readings=[Reading(_REPLY, int(driver.ask("size")), "bytes")])

    return replace(contender, run=run)


def _through_client(bench: Bench, workload: str) -> Contender:
    stack = Stack(bench, 1)
    driver = _start(bench, "Client", workload, "ours", "Client", stack=stack)
    contender = driver.contender("the same, through a service on loopback")
    contender.run()
    stack.wait_until_idle()
    return contender


def _warm(workload: str, others: dict[str, str], bench: Bench) -> list[Contender]:
    """`others` has a note for each library."""

    def other(name: str) -> Contender:
        contender = _start(bench, name, workload, f"in_{name.lower()}").contender(others[name])
        if name == "SEAL":
            contender.run()  # This encodes its plaintexts.
        return contender

    return [
        through_local(bench, workload),
        _through_client(bench, workload),
        *(each for name in others for each in bench.optional(name, partial(other, name))),
    ]


def _cold(bench: Bench, name: str, note: str, *arguments: str) -> Contender:
    """The network's first call, in a new process each time."""

    def run() -> Sample:
        driver = _start(bench, name, "network", *arguments)
        once = driver.contender(note, "cold")
        sample: Sample = once.run()
        is_right = driver.ask("check") == "true"
        driver.stop()
        return replace(sample, result=is_right)

    return Contender(name, run, bool, note=f"processor time; {note}")


def _first_call(bench: Bench) -> list[Contender]:
    bench.backend("native")
    require(bench, "SEAL", "seal", "seal-python")
    ours = "it loads its keys, plans, and encodes NumPy's arrays"
    arrays = "it has run other weights, and only encodes the arrays"
    seals = "it encodes its diagonals, with its keys in memory"
    return [
        _cold(bench, "Local", ours, "ours_from_arrays", "Local"),
        _cold(bench, "Local, keys loaded", arrays, "ours_from_new_arrays", "Local"),
        *bench.optional("SEAL", partial(_cold, bench, "SEAL", seals, "in_seal")),
    ]


def _case(
    workload: str, size: str, variant: str, others: dict[str, str], targets: Sequence[Target]
) -> Case:
    operation = "ckks.evaluate" if size.startswith("ckks") else "fv.evaluate"
    return Case(operation, size, partial(_warm, workload, others), variant, targets, effort=4)


_faster = partial(faster, ours="Local")
_STEPS = "baby steps and giant steps, with a key for each and the diagonals encoded beforehand"
_NETWORK_SIZE = "ckks-8192-deep"

CASES = [
    _case(
        "matrix",
        "ckks-8192",
        "256 × 64 matrix",
        {"SEAL": _STEPS, "TenSEAL": "`mm`"},
        [_faster("TenSEAL", 30), _faster("SEAL", 4)],
    ),
    _case(
        "new_matrix",
        "ckks-8192",
        "a new matrix in each call",
        {"SEAL": "baby steps and giant steps, with the diagonals encoded in the call"},
        [_faster("SEAL", 1)],
    ),
    _case(
        "network",
        _NETWORK_SIZE,
        "network",
        {"SEAL": _STEPS, "TenSEAL": "`conv2d_im2col`, `pack_vectors` and `mm`"},
        [_faster("TenSEAL", 10)],
    ),
    Case(
        "ckks.evaluate",
        _NETWORK_SIZE,
        _first_call,
        "network's first call",
        [Target("Local's processor time over SEAL's", (Of("Local"), Of("SEAL")), "at most", 1)],
        effort=10,
    ),
    _case(
        "statistics",
        "seal-8192",
        "covariances",
        {"SEAL": "the same method, with its masks encoded beforehand"},
        [
            _faster("SEAL", 5),
            Target("the reply", [Of("Local", 1, _REPLY)], "at most", 300e3, "bytes", float),
        ],
    ),
    _case(
        "lookup",
        "seal-8192",
        "private lookup",
        {"SEAL": "the same method, with its table in NTT form"},
        [_faster("SEAL", 5)],
    ),
]
