"""The cycle counts in docs/overlay.md: `python -m ciphermill_overlay.figures [PATTERN ...]`.

A simulated case runs on the HDL and has its answer checked. Every case also runs on the cycle
model. The host's share sets this machine's processor time beside the device's projected time.
"""

import argparse
import fnmatch
import random
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
from gmpy2 import mpz

from ciphermill_core.backends.gmp import GmpBackend
from ciphermill_core.backends.integer_engine import SeededIntegers
from ciphermill_core.control import Control
from ciphermill_core.errors import BackendFaultError
from ciphermill_core.fv.secret import SecretKey
from ciphermill_core.integer import cnt, keygen
from ciphermill_core.integer.params import CNT, CntParams
from ciphermill_core.ring import limbs, samples
from ciphermill_core.rlwe.named import named_params
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_overlay import polynomials
from ciphermill_overlay.backend import SimulatedBackend
from ciphermill_overlay.fv_engine import OverlayFvEngine
from ciphermill_overlay.integer_engine import OverlayIntegerEngine
from ciphermill_overlay.profiles import PROFILES
from ciphermill_overlay.routine import DeviceWords
from ciphermill_overlay.runner import Runner
from ciphermill_overlay.timing import Estimator

# What to count, and a test of its result.
Work: TypeAlias = tuple[Callable[[], Any], Callable[[Any], bool]]

# Shorter work runs twice, so that the host's share leaves out the allocation of buffers.
_WARM_UP_CYCLES = 5_000_000


@dataclass(frozen=True)
class Case:
    name: str
    profile: str
    setup: Callable[[Runner], Work]
    # How many results the work gives.
    results: int = 1
    simulated: bool = True
    target: int | None = None


def _multiply(name: str, runner: Runner) -> Work:
    return fv_product(named_params(name), runner)


def fv_product(params: RlweParams, runner: Runner) -> Work:
    engine, secret = OverlayFvEngine(runner, params), SecretKey.generate(params)
    x = np.random.default_rng(0).integers(0, params.t, params.n, np.uint64)
    one = np.eye(1, params.n, dtype=np.uint64)[0]
    a, b, key = secret.encrypt(x), secret.encrypt(one), engine.load_key(secret.relin_key())
    return (
        lambda: engine.multiply([[(a, b)]], key, Control())[0],
        lambda product: np.array_equal(secret.decrypt(product), x),
    )


def _rotate(name: str, runner: Runner) -> Work:
    params, rng = named_params(name), np.random.default_rng(0)
    a, words = (
        samples.random_ciphertext(params, params.top_level, rng),
        samples.random_key(params, rng),
    )
    engine, reference = OverlayFvEngine(runner, params), GmpBackend().fv(params)
    key = engine.load_key(words)
    return (
        lambda: engine.apply_galois([a], 3, key, Control()),
        lambda got: np.array_equal(
            got, reference.apply_galois([a], 3, reference.load_key(words), Control())
        ),
    )


def _encrypt(name: str, count: int, runner: Runner) -> Work:
    return cnt_bits(CNT[name], count, runner)


def cnt_bits(params: CntParams, count: int, runner: Runner) -> Work:
    secret, public = keygen.unsafe_keys_for_timing(params, GmpBackend().integers())
    bits = [index % 2 for index in range(1, count + 1)]
    return (
        lambda: list(cnt.encrypt(OverlayIntegerEngine(runner), public, bits, Control())),
        lambda got: list(map(secret.decrypt, got)) == bits,
    )


def _sums(name: str, count: int, terms: int, runner: Runner) -> Work:
    """An encryption without its corrections and its reduction, over the key's first `terms`."""
    params, rng = CNT[name], random.Random(0)
    chis = SeededIntegers(rng.randbytes(16), params.gamma, 0, terms)
    rows = [[rng.getrandbits(params.alpha) for _ in range(terms)] for _ in range(count)]
    return (
        lambda: OverlayIntegerEngine(runner).seeded_sums(chis, rows, Control()),
        lambda got: bool(got == GmpBackend().integers().seeded_sums(chis, rows, Control())),
    )


def _product(bits: int, runner: Runner) -> Work:
    ones = mpz((1 << bits) - 1)
    return (
        lambda: OverlayIntegerEngine(runner).product(ones, ones, Control()),
        lambda got: bool(got == ones * ones),
    )


def _ring(n: int, bits: int, runner: Runner) -> Work:
    q, rng = 2**bits - 5, random.Random(0)
    a, b = (limbs.from_integers([rng.randrange(q) for _ in range(n)], q) for _ in range(2))
    return (
        lambda: polynomials.ring_product(runner, a, b, n, q, Control()),
        lambda got: np.array_equal(got, GmpBackend().ring_product(a, b, n, q, Control())),
    )


def cases() -> Iterator[Case]:
    yield Case("multiply-overlay-4096", "narrow16", partial(_multiply, "overlay-4096"))
    yield Case("multiply-heat", "narrow16", partial(_multiply, "heat"), target=435_000)
    yield Case("rotate-heat", "narrow16", partial(_rotate, "heat"))
    for n in (4096, 8192, 16384, 32768):
        yield Case(f"multiply-seal-{n}", "wide16", partial(_multiply, f"seal-{n}"))
        yield Case(f"rotate-seal-{n}", "wide16", partial(_rotate, f"seal-{n}"))
    for n, most in ((4096, 350_000), (8192, 1_600_000), (16384, None)):
        label = f"seal-{n}"
        yield Case(f"wide8-multiply-{label}", "wide8", partial(_multiply, label), target=most)
        yield Case(f"wide8-rotate-{label}", "wide8", partial(_rotate, label))
    yield Case("multiply-hepcloud", "narrow32", partial(_multiply, "hepcloud"), target=200_000_000)
    targets = {"toy": (1_200_000, 230_000), "small": (21_000_000, 5_400_000)}
    for name in CNT:
        for count, target in zip((1, 16), targets.get(name, (None, None)), strict=True):
            label = f"cnt-{name}-x{count}"
            if target:
                yield Case(label, "narrow16", partial(_encrypt, name, count), count, target=target)
            else:
                part, whole = (partial(_sums, name, count, terms) for terms in (16, CNT[name].tau))
                if (name, count) != ("large", 16):
                    yield Case(f"{label}-16-terms", "narrow16", part, count)
                yield Case(label, "narrow16", whole, count, simulated=False)
    sums = partial(_sums, "toy", 16, CNT["toy"].tau)
    yield Case("cnt-toy-x16-sums-alone", "narrow16", sums, 16, target=230_000)
    yield Case("narrow8-multiply-overlay-4096", "narrow8", partial(_multiply, "overlay-4096"))
    for name in ("narrow8", "wide8"):
        for count in (1, 16):
            yield Case(f"{name}-cnt-toy-x{count}", name, partial(_encrypt, "toy", count), count)
    yield Case("int-1000000", "narrow16", partial(_product, 10**6))
    for n, bits in ((4096, 32), (8192, 64), (16384, 128)):
        yield Case(f"poly-{n}-{bits}", "narrow16", partial(_ring, n, bits))


@dataclass(frozen=True)
class Figures:
    """For each result. Those that need a simulation are None without one."""

    modelled: int
    simulated: int | None = None
    host_share: float | None = None


class _Switch:
    """Lets one engine, and so one set of routines, run on the cycle model and then on the HDL."""

    def __init__(self, runner: Runner) -> None:
        self.profile, self.runner = runner.profile, runner

    def run(self, *arguments: Any, **options: Any) -> DeviceWords:
        return self.runner.run(*arguments, **options)


def measure(case: Case, simulate: bool = True) -> Figures:
    profile = PROFILES[case.profile]
    driver = _backend(case.profile).driver if simulate and case.simulated else None
    switch = _Switch(driver or Estimator(profile))
    work, is_right = case.setup(switch)
    switch.runner = estimator = Estimator(profile)
    # The cycle model's answers are zeros, which an encryption notices once it has them all.
    with suppress(BackendFaultError):
        work()
    modelled = estimator.cycles // case.results
    if driver is None:
        return Figures(modelled)

    switch.runner = driver
    if estimator.cycles < _WARM_UP_CYCLES:
        work()
    driver.take_counters()
    began = time.thread_time()
    result = work()
    counted = driver.take_counters()
    host = time.thread_time() - began - counted.waiting_seconds
    if not is_right(result):
        raise SystemExit(f"{case.name} gave a wrong answer")
    device = counted.cycles / profile.clock_mhz / 1e6
    return Figures(modelled, counted.cycles // case.results, host / (host + device))


@cache
def _backend(profile: str) -> SimulatedBackend:
    return SimulatedBackend(profile)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'cnt-toy-*'")
    parser.add_argument("--model", action="store_true", help="run only the cycle model")
    options = parser.parse_args()
    chosen = [
        case
        for case in cases()
        if any(fnmatch.fnmatch(case.name, pattern) for pattern in options.patterns)
    ]
    if not chosen:
        parser.error(f"the cases are {', '.join(case.name for case in cases())}")
    print("| Case | Profile | Simulated cycles | Modelled cycles | Target | Host's share |")
    print("|---|---|--:|--:|--:|--:|")
    missed = []
    for case in chosen:
        found = measure(case, simulate=not options.model)
        cells = [f"{x:,}" if x else "" for x in (found.simulated, found.modelled, case.target)]
        share = f"{found.host_share:.0%}" if found.host_share else ""
        print(f"| {case.name} | {case.profile} | {' | '.join(cells)} | {share} |", flush=True)
        if case.target and (found.simulated or found.modelled) > case.target:
            missed.append(case.name)
    if missed:
        raise SystemExit(f"over target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
