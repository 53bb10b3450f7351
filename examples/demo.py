"""Multiply FV ciphertexts and encrypt CNT bits on every backend, and check each by decrypting."""

import secrets
import sys
import time
import warnings
from collections.abc import Callable

from rich.console import Console
from rich.table import Table

import ciphermill

BASELINE_WAIT_S = 60


def multiply(client: ciphermill.Client, keys: ciphermill.FvKeys, backend: str) -> bool:
    x, y = ([secrets.randbelow(keys.t) for _ in range(keys.slots)] for _ in range(2))
    product = client.fv(keys, backend=backend).multiply(keys.encrypt(x), keys.encrypt(y))
    return keys.decrypt(product) == [a * b % keys.t for a, b in zip(x, y, strict=True)]


def encrypt(client: ciphermill.Client, keys: ciphermill.IntegerKeys, backend: str) -> bool:
    bits = [secrets.randbits(1) for _ in range(8)]
    return list(map(keys.decrypt, client.encrypt_bits(keys, bits, backend=backend))) == bits


def metrics_of_last_job(client: ciphermill.Client) -> ciphermill.Metrics:
    """A worker times gmpy2 when it is first idle, so the first speedup takes a moment."""
    job, deadline = client.last_job, time.monotonic() + BASELINE_WAIT_S
    while job and job.metrics and job.metrics.speedup is None and time.monotonic() < deadline:
        time.sleep(0.1)
        job = client.job(job)
    assert job is not None
    assert job.metrics is not None
    return job.metrics


def cells(metrics: ciphermill.Metrics) -> list[str]:
    speedup = "not measured yet" if metrics.speedup is None else f"{metrics.speedup:.3g}×"
    note = ""
    if metrics.projected_s is not None:
        note = (
            f"simulated: {metrics.cycles:,} cycles; projected: {metrics.projected_s * 1e3:.1f} ms "
            f"at {metrics.clock_mhz:g} MHz"
        )
    return [f"{metrics.compute_s * 1e3:,.1f} ms", speedup, note]


def main() -> int:
    # The small sets are chosen to be quick, and say that they are weak each time they are used.
    warnings.simplefilter("ignore", ciphermill.CiphermillWarning)
    console, client = Console(highlight=False), ciphermill.Client()
    console.width = max(console.width, 120) if not console.is_terminal else console.width
    found = {backend.name: backend for backend in client.backends()}
    usable = [name for name in ("native", "gmpy2", "fpga", "fpga-sim") if found[name].available]
    on_cpu = [name for name in usable if not name.startswith("fpga")]

    with console.status("Making keys"):
        fv_small, fv = map(ciphermill.FvKeys.generate, ("overlay-4096", "seal-8192"))
        toy, small = (ciphermill.IntegerKeys.generate("cnt", size) for size in ("toy", "small"))
    jobs: list[tuple[str, list[str], Callable[[str], bool]]] = [
        ("FV product, n = 4096", usable, lambda name: multiply(client, fv_small, name)),
        ("FV product, n = 8192", on_cpu, lambda name: multiply(client, fv, name)),
        ("8 CNT bits, toy", usable, lambda name: encrypt(client, toy, name)),
        ("8 CNT bits, small", on_cpu, lambda name: encrypt(client, small, name)),
    ]

    table = Table("job", "backend", "decrypts", "compute", "over gmpy2", "", box=None)
    wrong = 0
    for title, backends, job in jobs:
        for name in backends:
            patience = " (the first run builds the simulator)" * (name == "fpga-sim")
            with console.status(f"{title} on {name}{patience}"):
                # A worker builds its tables during the first job, so the second is shown.
                right = all(job(name) for _ in range(2 if name in on_cpu else 1))
                row = cells(metrics_of_last_job(client))
            table.add_row(title, name, "right" if right else "[red]WRONG", *row)
            wrong += not right
    console.print(table)
    for backend in found.values():
        if not backend.available:
            console.print(f"{backend.name} did not run: {backend.reason}", markup=False)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
