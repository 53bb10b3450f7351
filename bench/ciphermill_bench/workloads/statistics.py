"""The 65 sums behind the means, variances and covariances of 10 columns of 442 rows, in FV.

Each column is a ciphertext, and the reply is one. No time depends on the values, so they are
random, and as large as those of examples/covariance.py.
"""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import seal

import ciphermill
from ciphermill_bench.workloads.in_seal import N, Seal, fv_parameters
from ciphermill_bench.workloads.program import Array, Program, Where, Workload

# A prime of 38 bits that allows batching.
_T, _ROWS, _COLUMNS, _LARGEST = 274877562881, 442, 10, 20000
_SUMS = _COLUMNS + _COLUMNS * (_COLUMNS + 1) // 2
# The fewest primes at which the reply decrypts.
_REPLY_PRIMES = 2


def _in_the_clear(columns: Array) -> Array:
    return np.concatenate([columns.sum(axis=1), (columns @ columns.T)[np.triu_indices(_COLUMNS)]])


WORKLOAD = Workload(lambda rng: rng.integers(0, _LARGEST, (_COLUMNS, _ROWS)), _in_the_clear)


def ours(where: Where) -> Program:
    keys = ciphermill.FvKeys.generate("seal-8192", t=_T)
    fv = where.fv(keys)

    def encrypt(columns: Array) -> list[ciphermill.Ciphertext]:
        return list(map(keys.encrypt, columns))

    def sums(encrypted: list[ciphermill.Ciphertext]) -> list[Any]:
        columns = list(map(fv.input, encrypted))
        pairs = combinations_with_replacement(columns, 2)
        return [x.sum() for x in columns] + [x @ y for x, y in pairs]

    packed: Any = np.concatenate(sums(encrypt(np.zeros((_COLUMNS, _ROWS), int))))
    keys.add_rotations(packed.rotations())
    return Program(
        encrypt, lambda columns: fv.evaluate_packed(sums(columns), shrink=True), keys.decrypt
    )


def in_seal() -> Program:
    doublings = [1 << bit for bit in range((_ROWS - 1).bit_length())]
    fv = Seal(fv_parameters(_T), [*doublings, -1])
    evaluator, encoder = fv.evaluator, seal.BatchEncoder(fv.context)
    first_slot = encoder.encode(np.eye(1, N, dtype=np.int64)[0])
    evaluator.transform_to_ntt_inplace(first_slot, fv.context.first_parms_id())

    def product(x: Any, y: Any) -> Any:
        result = evaluator.square(x) if x is y else evaluator.multiply(x, y)
        evaluator.relinearize_inplace(result, fv.relin_keys)
        return result

    def total(x: Any) -> Any:
        """In the first slot, with zero in the others."""
        for step in doublings:
            x = evaluator.add(x, evaluator.rotate_rows(x, step, fv.galois_keys))
        evaluator.multiply_plain_inplace(x, first_slot)
        return x

    def compute(columns: list[Any]) -> Any:
        products = [product(x, y) for x, y in combinations_with_replacement(columns, 2)]
        *others, packed = map(total, columns + products)
        for other in reversed(others):
            evaluator.rotate_rows_inplace(packed, -1, fv.galois_keys)
            evaluator.add_inplace(packed, other)
        return fv.switch_down(packed, _REPLY_PRIMES)

    return Program(
        lambda columns: [fv.encrypt(encoder.encode(column)) for column in columns],
        compute,
        lambda packed: encoder.decode_uint64(fv.decrypt(packed))[:_SUMS].astype(np.int64),
    )
