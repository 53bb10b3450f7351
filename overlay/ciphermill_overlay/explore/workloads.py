"""The designs, and the work that they are compared on. Every answer is checked."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ciphermill_core.backends.gmp import GmpBackend
from ciphermill_core.control import Control
from ciphermill_core.integer.params import CNT
from ciphermill_core.ring import limbs
from ciphermill_overlay import figures, isa
from ciphermill_overlay.designs import blocks, low_weight, transforms
from ciphermill_overlay.figures import Work
from ciphermill_overlay.profiles import DESIGNS, PROFILES, Profile
from ciphermill_overlay.runner import Runner


@dataclass(frozen=True)
class Design:
    name: str
    profile: Profile
    setup: Callable[[Runner], Work]
    # Whether this is how `fpga` runs the work, rather than a published design's own program.
    serves_jobs: bool = False


@dataclass(frozen=True)
class Workload:
    title: str
    designs: tuple[Design, ...]


def _cnt_sum(weight: int | None, runner: Runner) -> Work:
    params, rng = CNT["toy"], random.Random(0)
    longs = [rng.getrandbits(params.gamma) for _ in range(params.tau)]
    shorts = [
        sum(1 << bit for bit in rng.sample(range(params.alpha), weight))
        if weight
        else rng.getrandbits(params.alpha)
        for _ in longs
    ]
    design = low_weight if runner.profile.block_bits else transforms
    return (
        lambda: design.sum_of_products(runner, longs, shorts),
        lambda got: bool(got == sum(x * b for x, b in zip(longs, shorts, strict=True))),
    )


def _block_product(runner: Runner) -> Work:
    n, q, rng = 4096, 2**32 - 5, random.Random(0)
    a, b = (limbs.from_integers([rng.randrange(q) for _ in range(n)], q) for _ in range(2))
    return (
        lambda: blocks.BlockBackend(runner).ring_product(a, b, n, q, Control()),
        lambda got: np.array_equal(got, GmpBackend().ring_product(a, b, n, q, Control())),
    )


def _served(case: str) -> tuple[Design, ...]:
    setup = next(found.setup for found in figures.cases() if found.name == case)
    return tuple(Design(name, profile, setup, True) for name, profile in PROFILES.items())


def _published(weight: int | None) -> tuple[Design, ...]:
    return tuple(
        Design(name, profile, partial(_cnt_sum, weight))
        for name, profile in DESIGNS.items()
        if bool(profile.block_bits) == bool(weight)
    )


_BLOCKS = tuple(
    Design(f"{name}-blocks", PROFILES[name], _block_product) for name in ("narrow16", "narrow32")
)
WORKLOADS = {
    "cnt": Workload("One CNT encryption at toy", _served("cnt-toy-x1") + _published(None)),
    "cnt-low-weight": Workload(
        "One low-weight CNT encryption at toy", _served("cnt-toy-x1") + _published(isa.TAPS)
    ),
    "poly": Workload(
        "One product modulo x^4096 + 1 and a 32-bit q", _served("poly-4096-32") + _BLOCKS
    ),
    "fv": Workload(
        "One FV multiplication with relinearisation, n = 4096, six 30-bit primes",
        _served("multiply-heat"),
    ),
}
