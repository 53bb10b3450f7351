"""FV circuits, planned and run as a worker does it, with keys and plaintexts already loaded."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from ciphermill_bench.cases import Case
from ciphermill_bench.competitors.seal import Seal
from ciphermill_bench.contenders import Contender
from ciphermill_bench.context import Bench
from ciphermill_bench.fv_inputs import FvInputs, fv_inputs
from ciphermill_bench.targets import faster
from ciphermill_core.backends.interface import Backend
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.fv.scheme import FvScheme
from ciphermill_core.rlwe import rotations
from ciphermill_core.rlwe.circuit.plan import plan_circuit
from ciphermill_core.rlwe.circuit.run import LoadedOperands, run_plan
from ciphermill_core.rlwe.circuit.steps import Input, Step

_SIZE = "seal-8192"
_SIDE = 32


def _circuit(
    inputs: FvInputs,
    named: Mapping[str, Words],
    steps: Sequence[Step],
    outputs: Sequence[str],
    galois_keys: Mapping[int, Words],
    check: Callable[[list[Words]], bool],
    backend: Backend,
) -> Contender:
    params, engine = inputs.params, backend.ring(inputs.params)
    scheme = FvScheme(params, engine)
    shapes = {name: Input.of(words) for name, words in named.items()}
    keys = {element: engine.load_key(key) for element, key in galois_keys.items()}
    operands = LoadedOperands(scheme, named, engine.load_key(inputs.relin_key), keys)

    def run() -> list[Words]:
        plan = plan_circuit(
            params, shapes, steps, outputs, has_relin_key=True, galois_elements=galois_keys
        )
        return [words for words, _ in run_plan(scheme, plan, operands, Control())]

    return Contender(backend.name, run, check)


def _dot_product(bench: Bench) -> list[Contender]:
    inputs = fv_inputs(_SIZE)
    n, (a, b) = inputs.params.n, inputs.pair
    elements = (rotations.key_element(n, step) for step in rotations.sum_rotations(n, None))
    keys = {element: inputs.secret.galois_key(element) for element in elements}
    is_sum = partial(inputs.holds, values=np.full(n, a.values @ b.values))
    steps = [Step("product", "multiply", ["a", "b"]), Step("sum", "sum_slots", ["product"])]
    named = {"a": a.words, "b": b.words}
    ours = partial(_circuit, inputs, named, steps, ["sum"], keys, lambda found: is_sum(found[0]))
    return bench.on_backends(ours, ["native", "fpga"]) + bench.optional(
        "SEAL", lambda: Seal(bench, inputs).dot(a.words, b.words, keys, is_sum)
    )


def _lookup(bench: Bench) -> list[Contender]:
    inputs, side = fv_inputs(_SIZE), range(_SIDE)
    query = [inputs.encrypted() for _ in side]
    values = [[inputs.vector() for _ in side] for _ in side]
    table = [list(map(inputs.encode, row)) for row in values]
    sums = [np.sum([c.values * v for c, v in zip(query, row, strict=True)], 0) for row in values]

    def check(found: list[Words]) -> bool:
        return len(found) == _SIDE and all(map(inputs.holds, found, sums))

    ciphertexts = {f"c{j}": query[j].words for j in side}
    named = ciphertexts | {f"p{i},{j}": table[i][j] for i in side for j in side}
    steps = [Step(f"r{i}", "dot_plain", [*ciphertexts, *(f"p{i},{j}" for j in side)]) for i in side]
    ours = partial(_circuit, inputs, named, steps, [step.out for step in steps], {}, check)
    return bench.on_backends(ours, ["native", "fpga"]) + bench.optional(
        "SEAL", lambda: Seal(bench, inputs).dot_plain(list(ciphertexts.values()), table, check)
    )


CASES = [
    Case("fv.evaluate", _SIZE, _dot_product, "dot product", [faster("SEAL", 3)], effort=2),
    Case("fv.evaluate", _SIZE, _lookup, "dot_plain, 32 × 32", [faster("SEAL", 2)], effort=2),
]
