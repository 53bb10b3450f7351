"""The product of matrix.py with a new matrix in each call, which has to be encoded then."""

import numpy as np

import ciphermill
from ciphermill_bench.workloads.in_seal import Ckks, Layer
from ciphermill_bench.workloads.matrix import HEIGHT, PRIME_BITS, SCALE, WIDTH
from ciphermill_bench.workloads.program import Program, Where, Workload

WORKLOAD = Workload(
    lambda rng: (rng.uniform(-1, 1, HEIGHT), rng.uniform(-1, 1, (HEIGHT, WIDTH))),
    lambda pair: pair[0] @ pair[1],
    1e-4,
)


def ours(where: Where) -> Program:
    keys = ciphermill.CkksKeys.generate("ckks-8192")
    ckks = where.ckks(keys)
    product = ckks.input(keys.encrypt(np.zeros(HEIGHT))) @ np.ones((HEIGHT, WIDTH))
    keys.add_rotations(product.rotations())
    return Program(
        lambda pair: (keys.encrypt(pair[0]), pair[1]),
        lambda pair: ckks.evaluate(ckks.input(pair[0]) @ pair[1]),
        keys.decrypt,
    )


def in_seal() -> Program:
    ckks = Ckks(PRIME_BITS, Layer(np.ones((HEIGHT, WIDTH))).steps)
    return Program(
        lambda pair: (ckks.encrypt(ckks.encode(pair[0], SCALE)), pair[1]),
        lambda pair: Layer(pair[1])(ckks, pair[0]),
        lambda y: ckks.values(y)[:WIDTH],
    )
