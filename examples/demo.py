"""Multiply FV ciphertexts and encrypt CNT bits, here and on a service, and check by decrypting."""

import secrets
import sys
import time
import warnings
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from rich.console import Console
from rich.table import Table

import ciphermill

BASELINE_WAIT_S = 60
CAPTION = (
    "The caller waits for the whole call; compute is its arithmetic. A speedup sets that, on the "
    "threads shown, against the same arithmetic in gmpy2 on one thread of the same machine."
)

Where: TypeAlias = ciphermill.Local | ciphermill.Client


class Job(NamedTuple):
    call: Callable[[], object]
    is_right: Callable[..., bool]


def product(where: Where, keys: ciphermill.FvKeys, backend: str) -> Job:
    x, y = ([secrets.randbelow(keys.t) for _ in range(keys.slots)] for _ in range(2))
    fv, a, b = where.fv(keys, backend=backend), keys.encrypt(x), keys.encrypt(y)
    expected = [p * q % keys.t for p, q in zip(x, y, strict=True)]
    return Job(lambda: fv.multiply(a, b), lambda result: keys.decrypt(result) == expected)


def encryption(where: Where, keys: ciphermill.IntegerKeys, backend: str) -> Job:
    bits = [secrets.randbits(1) for _ in range(8)]
    return Job(
        lambda: where.encrypt_bits(keys, bits, backend=backend),
        lambda result: list(map(keys.decrypt, result)) == bits,
    )


def measure(where: Where, job: Job, backend: str) -> tuple[bool, list[str]]:
    """Whether the job's results are right, and its figures."""
    right = True
    # The first call builds tables and loads keys, so a processor's second is the one shown.
    for _ in range(1 if backend == "fpga-sim" else 2):
        start = time.perf_counter()
        result = job.call()
        waited_s = time.perf_counter() - start
        right &= job.is_right(result)
    metrics = last_metrics(where, with_speedup=backend in ("native", "fpga"))
    if metrics.projected_s is not None:
        projected = f"{metrics.projected_s * 1e3:.1f} ms at {metrics.clock_mhz:g} MHz"
        return right, ["", "", "", f"simulated: {metrics.cycles:,} cycles; projected: {projected}"]
    speedup = "not measured yet" if metrics.speedup is None else f"{metrics.speedup:.3g}×"
    times = [f"{seconds * 1e3:,.1f} ms" for seconds in (waited_s, metrics.compute_s)]
    return right, [*times, str(metrics.threads), "the baseline" if backend == "gmpy2" else speedup]


def last_metrics(where: Where, *, with_speedup: bool) -> ciphermill.Metrics:
    """A worker times gmpy2 when it is first idle, so the first speedup takes a moment."""
    job, deadline = where.last_job, time.monotonic() + BASELINE_WAIT_S
    assert job is not None
    while with_speedup and job.metrics and not job.metrics.speedup and time.monotonic() < deadline:
        time.sleep(0.1)
        job = where.job(job)
    assert job.metrics is not None
    return job.metrics


def main() -> int:
    # The small sets are chosen to be quick, and say that they are weak each time they are used.
    warnings.simplefilter("ignore", ciphermill.CiphermillWarning)
    console, local, client = Console(highlight=False), ciphermill.Local(), ciphermill.Client()
    console.width = max(console.width, 150) if not console.is_terminal else console.width
    found = {backend.name: backend for backend in client.backends()}
    usable = [name for name in ("native", "gmpy2", "fpga", "fpga-sim") if found[name].available]
    on_cpu = [name for name in usable if not name.startswith("fpga")]

    with console.status("Making keys"):
        fv_small, fv = map(ciphermill.FvKeys.generate, ("overlay-4096", "seal-8192"))
        toy, small = (ciphermill.IntegerKeys.generate("cnt", size) for size in ("toy", "small"))
    jobs: list[tuple[str, list[str], Callable[[Where, str], Job]]] = [
        ("FV product, n = 4096", usable, lambda where, name: product(where, fv_small, name)),
        ("FV product, n = 8192", on_cpu, lambda where, name: product(where, fv, name)),
        ("8 CNT bits, toy", usable, lambda where, name: encryption(where, toy, name)),
        ("8 CNT bits, small", on_cpu, lambda where, name: encryption(where, small, name)),
    ]

    headings = ("decrypts", "caller waits", "compute", "threads", "speedup")
    table = Table("job", "where", "backend", *headings, box=None)
    wrong = 0
    for title, backends, make in jobs:
        runs: list[tuple[str, Where, str]] = [("service", client, name) for name in backends]
        for place, where, name in [("in process", local, on_cpu[0]), *runs]:
            patience = " (the first run builds the simulator)" * (name == "fpga-sim")
            with console.status(f"{title}, {place}, on {name}{patience}"):
                right, figures = measure(where, make(where, name), name)
            table.add_row(title, place, name, "right" if right else "[red]WRONG", *figures)
            wrong += not right
    console.print(table, CAPTION)
    for backend in found.values():
        if not backend.available:
            console.print(f"{backend.name} did not run: {backend.reason}", markup=False)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
