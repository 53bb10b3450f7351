"""Lattigo, OpenFHE and fhe.rs, each in a process that makes its own keys and keeps its own time.

A driver's arguments are n, t, the bits of a special prime, and the bits of each prime of q. Its
first line has the bits that q came to have and its library's version. Each run is one FV product.

Lattigo and OpenFHE also take another work before the numbers: `bgv` or `ckks` for that product, or
`rotate` for CKKS's rotation. CKKS's t is 0, and its product is rescaled.
"""

import os
from functools import partial

from ciphermill_bench.competitors import install
from ciphermill_bench.contenders import Contender
from ciphermill_bench.context import Bench
from ciphermill_bench.driver import Driver
from ciphermill_core.ring.params import MAX_PRIME_BITS
from ciphermill_core.rlwe.params import RlweParams

_ONE_THREAD = {"GOMAXPROCS": "1", "OMP_NUM_THREADS": "1"}


def multiply(bench: Bench, params: RlweParams) -> list[Contender]:
    return [
        contender
        for name in install.LIBRARIES
        for contender in bench.optional(
            name, partial(_start, bench, name, params, prime_sizes(params))
        )
    ]


def in_ntt_form(bench: Bench, params: RlweParams, work: str) -> list[Contender]:
    """Each prime is a level of these schemes, so the libraries get primes of SEAL's sizes."""
    sizes = [prime.bit_length() for prime in params.primes]
    return [
        contender
        for name in ("Lattigo", "OpenFHE")
        for contender in bench.optional(name, partial(_start, bench, name, params, sizes, work))
    ]


def prime_sizes(params: RlweParams) -> list[int]:
    """The bits of q in as few primes as hold them, since each library's time goes by the prime."""
    bits = params.modulus(params.top_level).bit_length()
    count = -(-bits // MAX_PRIME_BITS)
    return [(bits + index) // count for index in range(count)]


def _start(bench: Bench, name: str, params: RlweParams, sizes: list[int], *work: str) -> Contender:
    numbers = (params.n, params.t, params.key_primes[-1].bit_length(), *sizes)
    driver = Driver(
        bench, name, [*install.command(name), *work, *numbers], os.environ | _ONE_THREAD
    )
    bits, _, bench.versions[name] = driver.greeting.partition(" ")
    return driver.contender(f"its arithmetic alone, with a q of {bits} bits in {len(sizes)} primes")
