"""The big-integer operations that a backend offers."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import numpy as np
from gmpy2 import f_divmod, f_mod_2exp, mpz, powmod
from numpy.typing import NDArray

from ciphermill_core.bigint import limbs, residues, stream
from ciphermill_core.bigint.limbs import Bytes
from ciphermill_core.control import Control

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")
Pairs: TypeAlias = Sequence[tuple[mpz, mpz]]


@dataclass(frozen=True)
class SeededIntegers:
    """The integers χ_first … χ_(first + count − 1), each of `bits` bits, drawn from a seed.

    χ_i is the AES-128-CTR key stream under `seed`, read lowest byte first and cut to `bits`.
    Its j-th counter block is i then j, each a big-endian 64-bit number.
    """

    seed: bytes
    bits: int
    first: int
    count: int

    def expand(self, i: int) -> mpz:
        """χ_(first + i)."""
        return stream.expand(self.seed, self.first + i, self.bits)


@dataclass(frozen=True)
class Table:
    """Long terms that an engine keeps in a form of its own, in which their sums are quick."""

    #: As `corrected_sums`, given its multipliers and its control.
    sums: Callable[[Bytes, Control], list[mpz]]
    nbytes: int


@dataclass(frozen=True)
class Factors:
    """Long factors that an engine keeps in a form of its own, in which their products are quick."""

    #: The sum of each times its own value. Advances the control by one a product.
    sum: Callable[[Sequence[mpz], Control], mpz]
    nbytes: int


class IntegerEngine(ABC):
    """Exact arithmetic on non-negative integers. All backends agree bit for bit.

    A backend needs only the two abstract methods, and overrides the others where it can do better.
    """

    #: Whether its products are GMP's own, so that GMP's long division is no slower than Barrett's.
    divides = False

    @abstractmethod
    def seeded_sums(
        self, terms: SeededIntegers, rows: Sequence[Sequence[int]], control: Control
    ) -> list[mpz]:
        """For each row of `terms.count` short multipliers, Σ row[i]·χ_(first + i), unreduced.

        The χ_i are never all held at once. Advances `control` by `terms.count` in all.
        """

    @abstractmethod
    def products(self, pairs: Sequence[tuple[mpz, mpz]], control: Control) -> list[mpz]:
        """a·b for each pair. Advances `control` by one a pair."""

    def corrected_sums(
        self, terms: SeededIntegers, corrections: Bytes, multipliers: Bytes, control: Control
    ) -> list[mpz]:
        """`seeded_sums` over χ_i − δ_i, with the short numbers as little-endian bytes.

        `corrections` has shape (count, bytes) and `multipliers` (rows, count, bytes).
        """
        rows = [limbs.from_rows(row) for row in multipliers]
        deltas = [mpz(delta) for delta in limbs.from_rows(corrections)]
        sums = self.seeded_sums(terms, rows, control)
        for index, row in enumerate(rows):
            sums[index] -= sum(map(operator.mul, row, deltas), mpz(0))
        return sums

    def divided_sums(
        self,
        terms: SeededIntegers,
        corrections: Bytes,
        multipliers: Bytes,
        factor: int,
        modulus: mpz,
        control: Control,
    ) -> list[tuple[mpz, mpz]]:
        """The quotient and the remainder of `factor` times each of the `corrected_sums`."""
        sums = self.corrected_sums(terms, corrections, multipliers, control)
        return self.divide_each(sums, factor, modulus, control)

    def divide_each(
        self, sums: list[mpz], factor: int, modulus: mpz, control: Control
    ) -> list[tuple[mpz, mpz]]:
        """The short quotient and the remainder of `factor` times each sum. It empties the sums."""

        def divide(row: int) -> tuple[mpz, mpz]:
            control.check()
            total, sums[row] = sums[row], mpz(0)
            return f_divmod(total * mpz(factor), modulus)

        return self.each(divide, range(len(sums)))

    def table_bytes(self, count: int, bits: int, width: int) -> int | None:
        """The size of a table of `count` terms of `bits` bits, for multipliers of `width` bytes.

        None if this engine has no such table. It is then never asked to make one.
        """
        return None

    def table(self, terms: Sequence[mpz], bits: int, width: int, control: Control) -> Table:
        raise NotImplementedError

    def seeded_table(
        self, terms: SeededIntegers, corrections: Bytes, width: int, control: Control
    ) -> Table | None:
        """A table of the χ_i − δ_i, or None if a χ_i is too short for its δ_i."""
        raise NotImplementedError

    def factors_bytes(self, count: int, bits: int, value_bits: int) -> int | None:
        """The size of `count` `Factors` of `bits` bits, for values of up to `value_bits`.

        None if this engine keeps none. It is then never asked to.
        """
        return None

    def factors(
        self, numbers: Sequence[mpz], bits: int, value_bits: int, control: Control
    ) -> Factors:
        raise NotImplementedError

    def seeded_residues(self, terms: SeededIntegers, modulus: mpz, control: Control) -> list[mpz]:
        """Each χ_i modulo a short number. Advances `control` by `terms.count` in all."""
        # Folding the top half down, again and again, takes half the time of a long division.
        cuts = [
            terms.bits >> k for k in range(1, (terms.bits // modulus.bit_length()).bit_length())
        ]
        folds = [(cut, powmod(2, cut, modulus)) for cut in cuts]
        found = []
        for i in range(terms.count):
            control.check()
            value = terms.expand(i)
            for cut, power in folds:
                value = (value >> cut) * power + f_mod_2exp(value, cut)
            found.append(value % modulus)
            control.advance()
        return found

    def seeded_dots(
        self, terms: SeededIntegers, weights: NDArray[np.uint64], control: Control
    ) -> NDArray[np.uint64]:
        """For each χ_i and each row of `weights`, Σ_j row[j]·(32-bit word j of χ_i) mod 2^64.

        A row has a weight for each word, and `terms.bits` is whole words. The result is indexed by
        term and row. Advances `control` by `terms.count` in all.
        """
        dots = np.empty((terms.count, len(weights)), np.uint64)
        words = np.empty(weights.shape[1], np.uint32)
        for i in range(terms.count):
            control.check()
            stream.fill(words.view(np.uint8), terms.seed, terms.first + i)
            dots[i] = np.einsum("rj,j->r", weights, words.astype(np.uint64))
            control.advance()
        return dots

    def product_sums(self, sums: Sequence[Pairs], control: Control) -> list[mpz]:
        """Σ a·b over each list of pairs. Advances `control` by one a pair."""
        products = self.products([pair for pairs in sums for pair in pairs], control)[::-1]
        return [limbs.total([products.pop() for _ in pairs]) for pairs in sums]

    def residue(self, value: mpz, prime: int) -> int:
        """Any integer modulo a check prime. It shares no code with the products that it checks."""
        return int(value % prime)

    def sum_residues(
        self, weights: NDArray[np.uint64], multipliers: Bytes, prime: int
    ) -> list[int]:
        """Σ row[i]·weights[i] modulo a check prime, for each row. It too shares no code."""
        return residues.of_sums(weights, multipliers, prime)

    def short_differences(
        self, triples: Sequence[tuple[mpz, mpz, mpz]], bits: int, control: Control
    ) -> list[mpz]:
        """x − a·b for each (x, a, b), where that is known to be of magnitude below 2^bits.

        Advances `control` by one a triple.
        """
        products = self.products([(a, b) for _, a, b in triples], control)
        return [x - product for (x, _, _), product in zip(triples, products, strict=True)]

    def each(self, work: Callable[[ItemT], ResultT], items: Sequence[ItemT]) -> list[ResultT]:
        """Do independent pieces of the host's own work, on this engine's threads.

        `work` may call only `residue` of the engine.
        """
        return [work(item) for item in items]
