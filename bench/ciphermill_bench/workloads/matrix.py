"""A CKKS vector times a 256 × 64 matrix."""

import numpy as np

import ciphermill
from ciphermill_bench.workloads.in_seal import Ckks, Layer, tenseal_context
from ciphermill_bench.workloads.program import Program, Where, Workload

# Those of `ckks-8192`.
PRIME_BITS, SCALE = (60, 40, 40, 60), 2.0**40
HEIGHT, WIDTH = 256, 64
_MATRIX = np.random.default_rng(0).uniform(-1, 1, (HEIGHT, WIDTH))

WORKLOAD = Workload(lambda rng: rng.uniform(-1, 1, HEIGHT), lambda x: x @ _MATRIX, 1e-4)


def ours(where: Where) -> Program:
    keys = ciphermill.CkksKeys.generate("ckks-8192")
    ckks = where.ckks(keys)
    [matrix] = ckks.store_plain([_MATRIX])
    keys.add_rotations((ckks.input(keys.encrypt(np.zeros(HEIGHT))) @ matrix).rotations())
    return Program(keys.encrypt, lambda x: ckks.evaluate(ckks.input(x) @ matrix), keys.decrypt)


def in_seal() -> Program:
    layer = Layer(_MATRIX)
    ckks = Ckks(PRIME_BITS, layer.steps)
    return Program(
        lambda x: ckks.encrypt(ckks.encode(x, SCALE)),
        lambda x: layer(ckks, x),
        lambda y: ckks.values(y)[:WIDTH],
    )


def in_tenseal() -> Program:
    import tenseal

    context, matrix = tenseal_context(PRIME_BITS, SCALE), tenseal.plain_tensor(_MATRIX)
    return Program(
        lambda x: tenseal.ckks_vector(context, x),
        lambda x: x.mm(matrix),
        lambda y: y.decrypt(),
    )
