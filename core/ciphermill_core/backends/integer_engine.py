"""The big-integer operations that a backend offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from gmpy2 import mpz

from ciphermill_core.control import Control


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


class IntegerEngine(ABC):
    """Exact arithmetic on non-negative integers. All backends agree bit for bit."""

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
