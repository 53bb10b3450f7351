"""One of 65,536 records of 288 bytes, in FV, from a query of one ciphertext.

The table's plaintexts form a grid. The query expands, as in SealPIR, into a ciphertext for each
column and each row. Plain products pick the column, and ciphertext products pick the row.
"""

from functools import cache, reduce
from operator import add, mul
from typing import Any

import numpy as np
import seal

import ciphermill
from ciphermill_bench.workloads.in_seal import N, Seal, fv_parameters
from ciphermill_bench.workloads.program import Array, Program, Where, Workload

# A coefficient holds four bytes, and seal-python makes Galois keys only if t allows batching.
_T, _RECORDS, _WORDS = 4295049217, 65536, 288 // 4
_IN_A_PLAINTEXT = N // _WORDS
# A row costs a product of ciphertexts, so there are fewer rows than columns.
_ROWS, _COLUMNS = 12, 49
_PICKS = _COLUMNS + _ROWS
_ROUNDS = (_PICKS - 1).bit_length()
# The fewest primes at which the reply decrypts.
_REPLY_PRIMES = 1


@cache
def _plaintexts() -> Array:
    """Each one's coefficients, all random, those past the last record too."""
    return np.random.default_rng(0).integers(0, 2**32, (_ROWS * _COLUMNS, N), np.int64)


# The reply is the whole plaintext that holds the record.
WORKLOAD = Workload(
    lambda rng: int(rng.integers(_RECORDS)),
    lambda index: _plaintexts()[index // _IN_A_PLAINTEXT],
)


def _picks(index: int) -> list[int]:
    row, column = divmod(index // _IN_A_PLAINTEXT, _COLUMNS)
    return [int(i in (column, _COLUMNS + row)) for i in range(_PICKS)]


def _rows(plaintexts: list[Any]) -> list[list[Any]]:
    return [plaintexts[start : start + _COLUMNS] for start in range(0, len(plaintexts), _COLUMNS)]


def ours(where: Where) -> Program:
    keys = ciphermill.FvKeys.generate("seal-8192", t=_T)
    fv = where.fv(keys)
    rows = _rows(fv.store_plain(_plaintexts(), coefficients=True))

    def encrypt(index: int) -> ciphermill.Ciphertext:
        return keys.encrypt(_picks(index), coefficients=True)

    def reply(query: ciphermill.Ciphertext) -> ciphermill.Encrypted:
        picks = fv.input(query).expand(_PICKS)
        column = [reduce(add, map(mul, picks[:_COLUMNS], row)) for row in rows]
        picked: ciphermill.Encrypted = reduce(add, map(mul, picks[_COLUMNS:], column))
        return picked

    keys.add_galois_elements(reply(encrypt(0)).galois_elements())
    return Program(
        encrypt,
        lambda query: fv.evaluate(reply(query), shrink=True),
        keys.decrypt,
    )


def _plaintext(coefficients: list[int]) -> Any:
    """seal-python reads and writes coefficients only as text: in hexadecimal, highest first."""
    terms = [f"{value:X}x^{degree}" for degree, value in enumerate(coefficients) if value]
    return seal.Plaintext(" + ".join(reversed(terms)).removesuffix("x^0"))


def _coefficients(plaintext: Any) -> list[int]:
    found = [0] * N
    for term in plaintext.to_string().split(" + "):
        value, _, degree = term.partition("x^")
        found[int(degree or 0)] = int(value, 16)
    return found


def _step(element: int) -> int:
    """The rotation with this Galois element, since seal-python makes keys only by rotation."""
    return next(step for step in range(1, N // 2) if pow(3, step, 2 * N) == element)


def in_seal() -> Program:
    elements = [N // 2**i + 1 for i in range(_ROUNDS)]
    fv = Seal(fv_parameters(_T), map(_step, elements))
    evaluator = fv.evaluator
    rows = _rows([_plaintext(plain.tolist()) for plain in _plaintexts()])
    for row in rows:
        for plain in row:
            evaluator.transform_to_ntt_inplace(plain, fv.context.first_parms_id())
    # Each is −x^(−2^i). SEAL multiplies by a monomial without a transform.
    shifts = [seal.Plaintext(f"1x^{N - 2**i}") for i in range(_ROUNDS)]

    def encrypt(index: int) -> Any:
        """Each round doubles the picks, which the client undoes beforehand."""
        return fv.encrypt(_plaintext([pick * pow(2, -_ROUNDS, _T) for pick in _picks(index)]))

    def expand(query: Any) -> list[Any]:
        """One key switch splits a ciphertext into its even and its odd coefficients."""
        picks = [query]
        for element, shift in zip(elements, shifts, strict=True):
            for pick in picks[:]:
                moved = evaluator.apply_galois(pick, element, fv.galois_keys)
                if len(picks) < _PICKS:
                    picks.append(evaluator.sub(moved, pick))
                    evaluator.multiply_plain_inplace(picks[-1], shift)
                evaluator.add_inplace(pick, moved)
        return picks

    def compute(query: Any) -> Any:
        picks = expand(query)
        for pick in picks[:_COLUMNS]:
            evaluator.transform_to_ntt_inplace(pick)
        column = [fv.total(map(evaluator.multiply_plain, picks, row)) for row in rows]
        for entry, pick in zip(column, picks[_COLUMNS:], strict=True):
            evaluator.transform_from_ntt_inplace(entry)
            evaluator.multiply_inplace(entry, pick)
        picked = fv.total(column)
        evaluator.relinearize_inplace(picked, fv.relin_keys)
        return fv.switch_down(picked, _REPLY_PRIMES)

    return Program(
        encrypt,
        compute,
        lambda answer: _coefficients(fv.decrypt(answer)),
    )
