"""FV's multiplication with relinearisation, and its rotation."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ciphermill_bench.cases import Case
from ciphermill_bench.competitors import drivers
from ciphermill_bench.competitors.seal import Seal
from ciphermill_bench.contenders import Contender
from ciphermill_bench.context import Bench
from ciphermill_bench.fv_inputs import WIDE, FvInputs, fv_inputs
from ciphermill_bench.targets import Of, Target, faster, two_threads
from ciphermill_core.backends.interface import Backend
from ciphermill_core.backends.names import BackendName
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.rlwe import rotations

_BATCH = 64


def products(inputs: FvInputs, count: int, backend: Backend) -> Contender:
    engine = backend.fv(inputs.params)
    key = engine.load_key(inputs.relin_key)
    a, b = inputs.pair
    sums = [[(a.words.copy(), b.words.copy())] for _ in range(count)]
    return Contender(
        backend.name,
        lambda: engine.multiply(sums, key, Control()),
        lambda products: len(products) == count and inputs.is_product(products[-1]),
        operations=count,
    )


def _one(
    size: str,
    *targets: Target,
    names: Sequence[BackendName] = ("native", "gmpy2", "fpga"),
    threads: Sequence[int] = (1,),
    libraries: bool = True,
    default: bool = False,
) -> Case:
    def prepare(bench: Bench) -> list[Contender]:
        inputs = fv_inputs(size)
        contenders = bench.on_backends(partial(products, inputs, 1), names, threads)
        if inputs.params.negacyclic:
            a, b = (operand.words for operand in inputs.pair)
            contenders += bench.optional(
                "SEAL", lambda: Seal(bench, inputs).multiply(a, b, inputs.is_product)
            )
        if libraries:
            contenders += drivers.multiply(bench, inputs.params)
        return contenders

    return Case("fv.multiply", size, prepare, targets=targets, default=default)


def _batch(bench: Bench) -> list[Contender]:
    return bench.on_backends(partial(products, fv_inputs("seal-8192"), _BATCH), ["native"], (1, 2))


def _rotation(size: str, bench: Bench) -> list[Contender]:
    inputs = fv_inputs(size)
    x, element = inputs.pair[0], rotations.row_element(inputs.params.n, 1)
    words = inputs.secret.galois_key(element)

    def is_right(moved: Words) -> bool:
        return inputs.holds(moved, np.roll(x.values.reshape(2, -1), -1, axis=1).ravel())

    def ours(backend: Backend) -> Contender:
        engine = backend.fv(inputs.params)
        key = engine.load_key(words)
        return Contender(
            backend.name,
            lambda: engine.apply_galois([x.words], element, key, Control())[0],
            is_right,
        )

    return [
        *bench.on_backends(ours, ["native"]),
        *bench.optional(
            "SEAL", lambda: Seal(bench, inputs).rotate(x.words, element, words, is_right)
        ),
    ]


CASES = [
    _one(
        "overlay-4096", names=("native", "gmpy2", "fpga", "fpga-sim"), libraries=False, default=True
    ),
    _one("heat", names=("native", "gmpy2", "fpga", "fpga-sim"), libraries=False),
    _one("seal-4096", faster("SEAL", 12), default=True),
    _one("seal-8192", faster("SEAL", 12), default=True),
    Case("fv.multiply", "seal-8192", _batch, f"each of {_BATCH}", [two_threads()], effort=8),
    _one(WIDE, faster("SEAL", 9)),
    _one("seal-16384", faster("SEAL", 10)),
    _one("seal-32768", faster("SEAL", 7), two_threads(), threads=(1, 2)),
    _one(
        "hepcloud",
        Target("native on 2 threads", [Of("native", 2)], "at most", 1, "s", float),
        faster("gmpy2", 10, threads=2),
        threads=(1, 2),
        libraries=False,
    ),
    *(
        Case("fv.evaluate", size, partial(_rotation, size), "rotation", [faster("SEAL", 9)])
        for size in ("seal-8192", "seal-16384")
    ),
]
