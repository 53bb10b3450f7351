"""CKKS's and BGV's products and rotations, in the kernel and through `Local`."""

from functools import partial

from ciphermill_bench.cases import Case
from ciphermill_bench.competitors import drivers
from ciphermill_bench.competitors.seal import Seal
from ciphermill_bench.contenders import Contender
from ciphermill_bench.context import Bench
from ciphermill_bench.ntt_inputs import NttInputs, ntt_inputs
from ciphermill_bench.suites import caller
from ciphermill_bench.targets import faster
from ciphermill_core.backends.interface import Backend
from ciphermill_core.backends.names import BackendName
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.rlwe import rotations

_CKKS, _BGV = ("ckks-8192", "ckks-16384"), ("seal-8192", "seal-16384")
_BACKENDS: tuple[BackendName, ...] = ("native", "fpga")


def _our_product(inputs: NttInputs, backend: Backend) -> Contender:
    engine = backend.ring(inputs.params).ntt_form(inputs.params.t or None)
    key = engine.load_key(inputs.relin_key)

    def run() -> Words:
        pair = engine.load(inputs.a), engine.load(inputs.b)
        return engine.store(*engine.multiply([[pair]], key, Control(), inputs.is_ckks))

    return Contender(backend.name, run, inputs.is_product)


def _product(size: str, bench: Bench) -> list[Contender]:
    inputs = ntt_inputs(size)
    return [
        *bench.on_backends(partial(_our_product, inputs), _BACKENDS),
        *bench.optional(
            "SEAL",
            lambda: Seal(bench, inputs, inputs.scale).multiply(
                inputs.a, inputs.b, inputs.is_product
            ),
        ),
        *drivers.in_ntt_form(bench, inputs.params, inputs.params.scheme),
    ]


def _rotation(size: str, bench: Bench) -> list[Contender]:
    inputs = ntt_inputs(size)
    element = rotations.row_element(inputs.params.n, 1)
    words = inputs.secret.galois_key(element)

    def ours(backend: Backend) -> Contender:
        engine = backend.ring(inputs.params).ntt_form()
        key = engine.load_key(words)

        def run() -> Words:
            return engine.store(
                *engine.apply_galois([engine.load(inputs.a)], element, key, Control())
            )

        return Contender(backend.name, run, inputs.is_rotation)

    def seals() -> Contender:
        return Seal(bench, inputs, inputs.scale).rotate(
            inputs.a, element, words, inputs.is_rotation
        )

    return [
        *bench.on_backends(ours, _BACKENDS),
        *bench.optional("SEAL", seals),
        *drivers.in_ntt_form(bench, inputs.params, "rotate"),
    ]


def _local(size: str, bench: Bench) -> list[Contender]:
    inputs = ntt_inputs(size)
    return caller.through_local(bench, inputs.params, _our_product(inputs, bench.backend("native")))


_PRODUCT, _ROTATION = [faster("SEAL", 5)], [faster("SEAL", 4)]
_LOCAL = [faster("SEAL", 3, ours="Local")]

CASES = [
    *(Case("ckks.evaluate", size, partial(_product, size), "product", _PRODUCT) for size in _CKKS),
    *(
        Case("ckks.evaluate", size, partial(_rotation, size), "rotation", _ROTATION)
        for size in _CKKS
    ),
    *(Case("bgv.evaluate", size, partial(_product, size), "product", _PRODUCT) for size in _BGV),
    *(
        Case("ckks.evaluate", size, partial(_local, size), "product through Local", _LOCAL)
        for size in _CKKS
    ),
]
