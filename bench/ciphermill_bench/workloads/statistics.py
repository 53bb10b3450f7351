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
    """Operands are laid eight to a row and summed together. Masks then bring each sum to its slot.

    Sum k of group g starts in slot 512k and belongs in slot 8g + k. A baby step moves the group 8g
    to the right, and k giant steps of 511 to the left do the rest.
    """
    doublings = [1 << bit for bit in range((_ROWS - 1).bit_length())]
    block = 2 * doublings[-1]
    in_a_row = N // 2 // block
    starts = range(0, _SUMS, in_a_row)
    fv = Seal(fv_parameters(_T), [*doublings, -block, block - 1, *(-s for s in starts[1:])])
    evaluator, encoder = fv.evaluator, seal.BatchEncoder(fv.context)

    def mask(slot: int) -> Any:
        plain = encoder.encode(np.eye(1, N, slot, np.int64)[0])
        evaluator.transform_to_ntt_inplace(plain, fv.context.first_parms_id())
        return plain

    masks = [[mask(block * k + s) for s in starts if s + k < _SUMS] for k in range(in_a_row)]

    def product(x: Any, y: Any) -> Any:
        result = evaluator.square(x) if x is y else evaluator.multiply(x, y)
        evaluator.relinearize_inplace(result, fv.relin_keys)
        return result

    def horner(terms: list[Any], step: int) -> Any:
        """The sum of each term, rotated by the step as many times as its index."""
        total = terms[-1]
        for term in reversed(terms[:-1]):
            total = evaluator.rotate_rows(total, step, fv.galois_keys)
            evaluator.add_inplace(total, term)
        return total

    def summed(operands: list[Any], start: int) -> Any:
        group = horner(operands[start : start + in_a_row], -block)
        for step in doublings:
            evaluator.add_inplace(group, evaluator.rotate_rows(group, step, fv.galois_keys))
        evaluator.rotate_rows_inplace(group, -start, fv.galois_keys)
        evaluator.transform_to_ntt_inplace(group)
        return group

    def compute(columns: list[Any]) -> Any:
        operands = columns + [product(x, y) for x, y in combinations_with_replacement(columns, 2)]
        groups = [summed(operands, start) for start in starts]
        picked = [fv.total(map(evaluator.multiply_plain, groups, each)) for each in masks]
        for each in picked:
            evaluator.transform_from_ntt_inplace(each)
        return fv.switch_down(horner(picked, block - 1), _REPLY_PRIMES)

    return Program(
        lambda columns: [fv.encrypt(encoder.encode(column)) for column in columns],
        compute,
        lambda packed: encoder.decode_uint64(fv.decrypt(packed))[:_SUMS].astype(np.int64),
    )
