"""Big-integer arithmetic on the Rust kernels."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import gmpy2
import numpy as np
from gmpy2 import mpz
from numpy.typing import NDArray

from ciphermill_core.backends.integer_engine import (
    Factors,
    IntegerEngine,
    ItemT,
    Pairs,
    ResultT,
    SeededIntegers,
    Table,
)
from ciphermill_core.backends.native import _kernels
from ciphermill_core.backends.native._kernels import Transform
from ciphermill_core.bigint import limbs
from ciphermill_core.bigint.limbs import Blank, Bytes
from ciphermill_core.control import Control
from ciphermill_core.errors import UnsupportedError

# GMP is quicker than a transform when either factor is shorter than this.
_SHORTEST_FACTOR_BITS = 1 << 14
_SHORTEST_RESIDUE_BITS = 1 << 17
# `divide_each` takes this many sums at once, if their quotients have a length in this range.
_DIVIDED_TOGETHER = 8
_QUOTIENT_BITS = range(1024, 8192)
# `seeded_residues` folds this many χ_i at once, in pieces this much longer than the modulus.
_FOLDED_TOGETHER = 256
_PIECE_RATIO = 16


class NativeIntegerEngine(IntegerEngine):
    def __init__(self, threads: int, simd: str) -> None:
        self._kernels = _kernels.IntegerKernels(threads, simd)
        self._threads = threads
        # Without fused multiply-adds, GMP's long products are the quicker ones.
        self.divides = not self._kernels.is_fused
        self._helpers = ThreadPoolExecutor(threads, "ciphermill-gmp", _release_the_gil)

    def seeded_sums(
        self, terms: SeededIntegers, rows: Sequence[Sequence[int]], control: Control
    ) -> list[mpz]:
        width = limbs.byte_length(max((b.bit_length() for row in rows for b in row), default=0))
        multipliers = np.empty((len(rows), terms.count, max(width, 1)), np.uint8)
        for packed, row in zip(multipliers, rows, strict=True):
            packed[:] = limbs.to_rows(list(row), max(width, 1))
        sums = self._sums(terms, None, multipliers, control)
        assert sums is not None
        return sums

    def corrected_sums(
        self, terms: SeededIntegers, corrections: Bytes, multipliers: Bytes, control: Control
    ) -> list[mpz]:
        sums = self._sums(terms, np.ascontiguousarray(corrections), multipliers, control)
        if sums is None:
            return super().corrected_sums(terms, corrections, multipliers, control)
        return sums

    def divide_each(
        self, sums: list[mpz], factor: int, modulus: mpz, control: Control
    ) -> list[tuple[mpz, mpz]]:
        longest = max((total.bit_length() for total in sums), default=0) + factor.bit_length()
        quotient_bits = longest - modulus.bit_length() + 1
        dropped = modulus.bit_length() - quotient_bits - 64
        if len(sums) < _DIVIDED_TOGETHER or quotient_bits not in _QUOTIENT_BITS or dropped < 0:
            return super().divide_each(sums, factor, modulus, control)
        top = (modulus >> dropped) + mpz(1)

        def settle(work: tuple[int, mpz, Blank]) -> tuple[mpz, mpz]:
            row, quotient, multiple = work
            total, sums[row] = sums[row], mpz(0)
            rest = total * mpz(factor) - multiple.finish()
            if 0 <= rest < modulus:
                return quotient, rest
            more, rest = gmpy2.f_divmod(rest, modulus)
            return quotient + more, rest

        divided: list[tuple[mpz, mpz]] = []
        for start in range(0, len(sums), _DIVIDED_TOGETHER):
            rows = range(start, min(len(sums), start + _DIVIDED_TOGETHER))
            # The tops alone give nearly every quotient, and the modulus is transformed once.
            quotients = [max(mpz(0), (sums[row] >> dropped) * mpz(factor) // top) for row in rows]
            packed = limbs.to_rows(quotients, limbs.byte_length(quotient_bits))[:, np.newaxis]
            blanks = _blank_sums(modulus.bit_length(), packed)
            outs = list(map(_words, blanks))
            self._kernels.multiples(limbs.to_bytes(modulus), packed, outs, control)
            divided += self.each(settle, list(zip(rows, quotients, blanks, strict=True)))
        return divided

    def table_bytes(self, count: int, bits: int, width: int) -> int | None:
        return self._kernels.table_bytes(count, bits, width)

    def table(self, terms: Sequence[mpz], bits: int, width: int, control: Control) -> Table:
        kept = self._kernels.table(list(map(limbs.to_bytes, terms)), bits, width, control)
        return self._as_table(kept, bits)

    def seeded_table(
        self, terms: SeededIntegers, corrections: Bytes, width: int, control: Control
    ) -> Table | None:
        kept = self._kernels.seeded_table(terms, np.ascontiguousarray(corrections), width, control)
        return self._as_table(kept, terms.bits) if kept else None

    def factors_bytes(self, count: int, bits: int, value_bits: int) -> int | None:
        return None if self.divides else count * _whole(value_bits, bits, count).spectra_bytes

    def factors(
        self, numbers: Sequence[mpz], bits: int, value_bits: int, control: Control
    ) -> Factors:
        transform = _whole(value_bits, bits, len(numbers))
        kept = [self._kernels.spectra(transform, limbs.to_bytes(x), control) for x in numbers]

        def total(values: Sequence[mpz], control: Control) -> mpz:
            blank = _blank(bits + value_bits + len(kept).bit_length())
            pairs = list(zip(map(limbs.to_bytes, values), kept, strict=True))
            self._kernels.products([(transform, pairs, _words(blank))], control)
            return blank.finish()

        return Factors(total, len(kept) * transform.spectra_bytes)

    def seeded_residues(self, terms: SeededIntegers, modulus: mpz, control: Control) -> list[mpz]:
        width = limbs.byte_length(modulus.bit_length())
        _require_short(width)
        room = 2 * (width // 16 + 2)
        piece_words = _PIECE_RATIO * room
        shift = gmpy2.powmod(2, 64 * piece_words, modulus)
        powers = [mpz(1)]
        while len(powers) * 64 * piece_words < terms.bits:
            powers.append(powers[-1] * shift % modulus)
        table = limbs.to_rows(powers, width)[np.newaxis]
        residues: list[mpz] = []
        for start in range(0, terms.count, _FOLDED_TOGETHER):
            count = min(_FOLDED_TOGETHER, terms.count - start)
            folded = np.empty((count, piece_words + room), np.uint64)
            some = replace(terms, first=terms.first + start, count=count)
            self._kernels.fold(some, piece_words, table, folded.reshape(-1), control)
            residues += (limbs.from_bytes(row) % modulus for row in folded.view(np.uint8))
        return residues

    def seeded_dots(
        self, terms: SeededIntegers, weights: NDArray[np.uint64], control: Control
    ) -> NDArray[np.uint64]:
        dots = np.empty((terms.count, len(weights)), np.uint64)
        self._kernels.dots(terms, np.ascontiguousarray(weights), dots.reshape(-1), control)
        return dots

    def products(self, pairs: Pairs, control: Control) -> list[mpz]:
        return self.product_sums([[pair] for pair in pairs], control)

    def product_sums(self, sums: Sequence[Pairs], control: Control) -> list[mpz]:
        parts: list[list[mpz]] = [[] for _ in sums]
        tasks: list[tuple[Transform, Pairs, Blank]] = []
        owners: list[list[mpz]] = []
        for own, pairs in zip(parts, sums, strict=True):
            long = []
            for a, b in pairs:
                if self._worth_a_transform(a, b):
                    long.append((a, b))
                    continue
                control.check()
                own.append(a * b)
                control.advance()
            if not long:
                continue
            a_bits, b_bits = (max(x.bit_length() for x in side) for side in zip(*long, strict=True))
            blank = _blank(a_bits + b_bits + len(long).bit_length())
            tasks.append((_whole(a_bits, b_bits, len(long)), long, blank))
            owners.append(own)
        self._multiply(tasks, control)
        for own, (_, _, blank) in zip(owners, tasks, strict=True):
            own.append(blank.finish())
        return list(map(limbs.total, parts))

    def residue(self, value: mpz, prime: int) -> int:
        if value.bit_length() < _SHORTEST_RESIDUE_BITS or prime >> _kernels.MAX_MODULUS_BITS:
            return super().residue(value, prime)
        return gmpy2.sign(value) * _kernels.residue(limbs.to_bytes(value), prime) % prime

    def sum_residues(
        self, weights: NDArray[np.uint64], multipliers: Bytes, prime: int
    ) -> list[int]:
        if not multipliers.size or prime >> _kernels.MAX_MODULUS_BITS:
            return super().sum_residues(weights, multipliers, prime)
        # A key's residues may lie at any address of its file.
        return _kernels.sum_residues(weights.copy(), np.ascontiguousarray(multipliers), prime)

    def short_differences(
        self, triples: Sequence[tuple[mpz, mpz, mpz]], bits: int, control: Control
    ) -> list[mpz]:
        if not all(self._worth_a_transform(a, b) for _, a, b in triples):
            return super().short_differences(triples, bits, control)
        # Modulo 2^wrap + 1 the transform may wrap around, and so be up to half the size.
        tasks: list[tuple[Transform, Pairs, Blank]] = []
        for _, a, b in triples:
            transform = Transform.wrapping(_length(a), _length(b), bits + 2)
            tasks.append((transform, [(a, b)], _blank(transform.bits + 64)))
        self._multiply(tasks, control)
        differences = []
        for (x, _, _), (transform, _, blank) in zip(triples, tasks, strict=True):
            overflow = mpz(int(_words(blank).view(np.int64)[-1]))
            _words(blank)[-1] = 0
            differences.append(_centred(x - (blank.finish() - overflow), transform.bits))
        return differences

    def each(self, work: Callable[[ItemT], ResultT], items: Sequence[ItemT]) -> list[ResultT]:
        if min(self._threads, len(items)) < 2:
            return super().each(work, items)
        return list(self._helpers.map(work, items))

    def _worth_a_transform(self, a: mpz, b: mpz) -> bool:
        return not self.divides and min(a.bit_length(), b.bit_length()) >= _SHORTEST_FACTOR_BITS

    def _as_table(self, kept: "_kernels.Table", bits: int) -> Table:
        def sums(multipliers: Bytes, control: Control) -> list[mpz]:
            blanks, packed = _blank_sums(bits, multipliers), np.ascontiguousarray(multipliers)
            self._kernels.table_sums(kept, packed, list(map(_words, blanks)), control)
            return [blank.finish() for blank in blanks]

        return Table(sums, kept.nbytes)

    def _multiply(self, tasks: list[tuple[Transform, Pairs, Blank]], control: Control) -> None:
        sums = [
            (transform, [(limbs.to_bytes(a), limbs.to_bytes(b)) for a, b in pairs], _words(blank))
            for transform, pairs, blank in tasks
        ]
        self._kernels.products(sums, control)

    def _sums(
        self, terms: SeededIntegers, corrections: Bytes | None, multipliers: Bytes, control: Control
    ) -> list[mpz] | None:
        rows, count, width = multipliers.shape
        _require_short(width)
        if count == 0:
            return [mpz(0)] * rows
        blanks, packed = _blank_sums(terms.bits, multipliers), np.ascontiguousarray(multipliers)
        if not self._kernels.sums(terms, corrections, packed, list(map(_words, blanks)), control):
            return None
        return [blank.finish() for blank in blanks]


def _release_the_gil() -> None:
    gmpy2.get_context().allow_release_gil = True


def _require_short(width: int) -> None:
    if width > _kernels.MAX_MULTIPLIER_BYTES:
        raise UnsupportedError(
            f"native takes short factors of up to {_kernels.MAX_MULTIPLIER_BYTES} bytes, "
            f"not {width}"
        )


def _length(value: mpz) -> int:
    return limbs.byte_length(value.bit_length())


def _whole(a_bits: int, b_bits: int, terms: int) -> Transform:
    return Transform.whole(limbs.byte_length(a_bits), limbs.byte_length(b_bits), terms)


def _blank(bits: int) -> Blank:
    return Blank(8 * -(-bits // 64))


def _blank_sums(bits: int, multipliers: Bytes) -> list[Blank]:
    rows, count, width = multipliers.shape
    return [_blank(bits + 8 * width + count.bit_length()) for _ in range(rows)]


def _words(blank: Blank) -> NDArray[np.uint64]:
    return blank.bytes.view(np.uint64)


def _centred(value: mpz, bits: int) -> mpz:
    """The number of least magnitude that is congruent to `value` modulo 2^bits + 1."""
    while value.bit_length() > bits:
        value = gmpy2.t_mod_2exp(value, bits) - gmpy2.t_div_2exp(value, bits)
    if value.bit_length() < bits:
        return value
    return value - mpz(gmpy2.sign(value)) * ((mpz(1) << bits) + mpz(1))
