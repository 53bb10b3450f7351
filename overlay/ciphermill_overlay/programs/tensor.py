"""FV's product before relinearisation: round(t·a·b / Q).

It follows Halevi, Polyakov and Shoup, in the form of Kim, Polyakov and Zucca that first scales b
from Q to an auxiliary modulus P. Then b′ = round(P·b / Q), the product a·b′ is needed only modulo
P·Q, and round(t·a·b′ / P) comes out modulo Q. Every constant factor is folded into a conversion.
"""

from collections.abc import Sequence
from typing import TypeAlias

from ciphermill_overlay.isa import Space
from ciphermill_overlay.programs import conversion, tables
from ciphermill_overlay.programs.conversion import Basis
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.programs.places import Tile, Vector, across
from ciphermill_overlay.programs.products import Ring, storing

# One vector for each prime.
Polynomial: TypeAlias = Sequence[Vector]

# Rounding b′ adds the noise of a modulus switch times Q/P. This makes that a small share of it.
_MARGIN = 16


class Tensor:
    """The product of polynomials of `rows` rows, in transforms of `wide` rows."""

    def __init__(self, m: Machine, primes: Sequence[int], t: int, rows: int, wide: int) -> None:
        self._m, self._t, self._rows, self._wide = m, t, rows, wide
        self._size = wide * m.profile.lanes
        self.q = q = Basis(primes)
        self.p = p = Basis(tables.basis(m.profile, self._size, _MARGIN * q.product, q.primes))
        # With r the centred P·b mod Q, b′ = (P·b − r) / Q, which is −r/Q modulo P.
        self._to_remainder = q.to_cofactor_form(p.product)
        over_q = zip(p.to_cofactor_form(-1), p.primes, strict=True)
        self._to_p = q.matrix(p, [factor * pow(q.product, -1, prime) for factor, prime in over_q])
        # From b′ to t·b′/P, ready for a product by transforms.
        factors = [self._undo_transforms(x) * pow(p.product, -1, x) for x in q.primes]
        self.to_q = p.matrix(q, factors)
        # From a product x modulo P to −x/P.
        self.over_p = p.matrix(q, [-pow(p.product, -1, prime) for prime in q.primes])

    def workspace(self, count: int) -> list[Vector]:
        """For each prime, room for four operands and then for the three parts that replace them."""
        return self._m.vectors(Space.WORK, count, max(4 * self._rows, 3 * self._wide))

    def parts(self, slots: Sequence[Vector]) -> list[Polynomial]:
        return [[slot.cut(k * self._wide, self._wide) for slot in slots] for k in range(3)]

    def run(
        self,
        a: Sequence[Polynomial],
        b: Sequence[Polynomial],
        slots: Sequence[Vector],
        results: Sequence[Polynomial],
    ) -> None:
        """`slots` is a workspace for the primes of Q; `results` may be its parts."""
        m, q, p = self._m, self.q, self.p
        with m.scope():
            extra = self.workspace(len(p))
            *a_p, b0_p, b1_p = self._operands(extra)
            b_p, b_q = [b0_p, b1_p], self._operands(slots)[2:]
            self.extend(a, a_p)
            self._rescale(b, b_p, b_q)
            x_q, x_p = self.parts(slots), self.parts(extra)
            for basis, left, right, x in ((q, a, b_q, x_q), (p, a_p, b_p, x_p)):
                for i, prime in enumerate(basis.primes):
                    term = [part[i] for part in left], [part[i] for part in right]
                    finish = storing(m, [part[i] for part in x])
                    Ring(m, prime, self._wide).sum_products([term], finish)
            # The last part first, since relinearisation starts with it.
            for k in reversed(range(3)):
                self._divide(x_q[k], x_p[k], results[k], centred=k == 2)

    def _operands(self, slots: Sequence[Vector]) -> list[Polynomial]:
        return [[slot.cut(k * self._rows, self._rows) for slot in slots] for k in range(4)]

    def _undo_transforms(self, prime: int) -> int:
        """t, times what makes up for a product by transforms."""
        return self._t * self._m.profile.radix * pow(self._size, -1, prime)

    def extend(self, a: Sequence[Polynomial], a_p: Sequence[Polynomial]) -> None:
        """t·a modulo P."""
        m, q, p = self._m, self.q, self.p
        cofactors = q.to_cofactor_form()
        matrix = q.matrix(p, [self._undo_transforms(prime) for prime in p.primes])
        for source, target in zip(a, a_p, strict=True):
            for window in conversion.windows(m, self._rows, max(len(q) + 1, len(p))):
                y = conversion.load_planes(m, source, window)
                conversion.scale_planes(m, y, q, cofactors)
                out = m.factors.take(len(p) * window.rows, 1)
                conversion.convert(m, out.split(len(p)), y, (q, p), matrix)
                conversion.store_planes(m, out, target, window)
                m.data.free(y)
                m.factors.free(out)

    def rescale_planes(self, b: Tile, targets: Sequence[Tile]) -> None:
        """b′ in cofactor form modulo P, from the planes of b, which are overwritten."""
        q, p = self.q, self.p
        # Uncentred, b′ is off by up to one for each prime, rather than by a half.
        centred = p.product < 2 * len(q) * _MARGIN * q.product
        conversion.scale_planes(self._m, b, q, self._to_remainder)
        conversion.convert(self._m, targets, b, (q, p), self._to_p, centred=centred)

    def _rescale(
        self, b: Sequence[Polynomial], b_p: Sequence[Polynomial], b_q: Sequence[Polynomial]
    ) -> None:
        """b′ in cofactor form modulo P, and t·b′/P modulo Q."""
        m, q, p = self._m, self.q, self.p
        for source, target_p, target_q in zip(b, b_p, b_q, strict=True):
            for window in conversion.windows(m, self._rows, len(q) + len(p) + 2):
                y = conversion.load_planes(m, source, window)
                z = m.data.take((len(p) + 1) * window.rows, 1)
                self.rescale_planes(y, z.split(len(p) + 1)[:-1])
                conversion.store_planes(m, z, target_p, window)
                out = m.factors.take(len(q) * window.rows, 1)
                conversion.convert(m, out.split(len(q)), z, (p, q), self.to_q)
                conversion.store_planes(m, out, target_q, window)
                m.data.free(y, z)
                m.factors.free(out)

    def _divide(self, x_q: Polynomial, x_p: Polynomial, result: Polynomial, centred: bool) -> None:
        """(x − r) / P modulo Q, with r congruent to x modulo P. `x_q` is already x/P.

        Uncentred, it is off by up to one for each prime of P. That is far below a product's noise,
        except in the last part, where the square of the secret multiplies it.
        """
        m, q, p = self._m, self.q, self.p
        for window in conversion.windows(m, self._wide, max(len(p) + 1, len(q))):
            y = conversion.load_planes(m, x_p, window)
            out = m.load(m.factors.take(len(q) * window.rows, 1), *across(x_q, window))
            conversion.convert(m, out.split(len(q)), y, (p, q), self.over_p, True, centred)
            conversion.store_planes(m, out, result, window)
            m.data.free(y)
            m.factors.free(out)
