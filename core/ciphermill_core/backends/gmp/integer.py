"""Big-integer arithmetic on gmpy2."""

from collections.abc import Sequence

from gmpy2 import mpz, xmpz

from ciphermill_core.backends.integer_engine import IntegerEngine, SeededIntegers
from ciphermill_core.control import Control


class GmpIntegerEngine(IntegerEngine):
    divides = True

    def seeded_sums(
        self, terms: SeededIntegers, rows: Sequence[Sequence[int]], control: Control
    ) -> list[mpz]:
        sums = [xmpz() for _ in rows]
        for i in range(terms.count):
            chi = terms.expand(i)
            for index, row in enumerate(rows):
                control.check()
                if row[i]:
                    sums[index] += chi if row[i] == 1 else chi * mpz(row[i])
            control.advance()
        return [total.make_mpz() for total in sums]

    def products(self, pairs: Sequence[tuple[mpz, mpz]], control: Control) -> list[mpz]:
        results = []
        for a, b in pairs:
            control.check()
            results.append(a * b)
            control.advance()
        return results
