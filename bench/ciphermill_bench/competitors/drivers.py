"""Lattigo, OpenFHE and fhe.rs, each in a process that makes its own keys and keeps its own time.

A driver's arguments are n, t, the bits of a special prime, and the bits of each prime of q. It
prints the bits that q came to have and its library's version. Then it answers each line `run` with
the seconds that one product took, and each line `check` with `true` if the last one is right.
"""

import os
import subprocess
from functools import partial

from ciphermill_bench.cases import Contender, Sample
from ciphermill_bench.competitors import install
from ciphermill_bench.context import Bench
from ciphermill_core.fv.params import FvParams
from ciphermill_core.ring.params import MAX_PRIME_BITS

_ONE_THREAD = {"GOMAXPROCS": "1", "OMP_NUM_THREADS": "1"}


def multiply(bench: Bench, params: FvParams) -> list[Contender]:
    return [
        contender
        for name in install.LIBRARIES
        for contender in bench.optional(name, partial(_start, bench, name, params))
    ]


def prime_sizes(params: FvParams) -> list[int]:
    """The bits of q in as few primes as hold them, since each library's time goes by the prime."""
    bits = params.modulus(params.top_level).bit_length()
    count = -(-bits // MAX_PRIME_BITS)
    return [(bits + index) // count for index in range(count)]


def _start(bench: Bench, name: str, params: FvParams) -> Contender:
    sizes = prime_sizes(params)
    numbers = (params.n, params.t, params.key_primes[-1].bit_length(), *sizes)
    process = subprocess.Popen(
        [*install.command(name), *map(str, numbers)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | _ONE_THREAD,
        text=True,
    )
    bench.cleanup.enter_context(process)
    bench.cleanup.callback(process.kill)

    def ask(request: str | None) -> str:
        assert process.stdout
        if request:
            print(request, file=process.stdin, flush=True)
        if answer := process.stdout.readline().strip():
            return str(answer)
        raise RuntimeError(f"{name}'s driver exited with status {process.wait()}")

    bits, _, bench.versions[name] = ask(None).partition(" ")
    return Contender(
        name,
        lambda: Sample(seconds=float(ask("run"))),
        lambda _: ask("check") == "true",
        note=f"q of {bits} bits in {len(sizes)} primes",
    )
