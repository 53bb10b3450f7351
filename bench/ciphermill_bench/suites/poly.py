"""Polynomial products at the block multiplier's sizes. Each is checked against gmpy2's."""

import random
from functools import partial

import gmpy2
import numpy as np

from ciphermill_bench.cases import Case
from ciphermill_bench.competitors import flint
from ciphermill_bench.contenders import Contender
from ciphermill_bench.context import Bench
from ciphermill_bench.targets import faster
from ciphermill_core.backends.interface import Backend
from ciphermill_core.control import Control
from ciphermill_core.poly.multiply import multiply
from ciphermill_core.ring import limbs


def _prepare(n: int, bits: int, dense: bool, bench: Bench) -> list[Contender]:
    q, rng = int(gmpy2.prev_prime(1 << bits)), random.Random(0)
    first, second, tail = ([rng.randrange(q) for _ in range(n)] for _ in range(3))
    operands = [first, second, [*(tail if dense else [1] + [0] * (n - 1)), 1]]
    a, b, f = (limbs.from_integers(values, q) for values in operands)
    expected = multiply(bench.backend("gmpy2"), a, b, f, q, Control())

    def make(backend: Backend) -> Contender:
        run = partial(multiply, backend, a, b, f, q, Control())
        return Contender(backend.name, run, partial(np.array_equal, expected))

    theirs = partial(flint.multiply, bench, operands, q, not dense, limbs.to_integers(expected))
    return bench.on_backends(make) + bench.optional("FLINT", theirs)


CASES = [
    Case(
        "poly.multiply",
        f"{n}x{bits}",
        partial(_prepare, n, bits, dense),
        "dense f" if dense else "x^n + 1",
        [faster("FLINT", 1)],
        effort=0.5,
    )
    for n, bits in ((4096, 32), (8192, 64), (16384, 128))
    for dense in (False, True)
]
