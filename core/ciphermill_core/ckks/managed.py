"""CKKS's steps as nodes, with the rescalings put in and every sum's scales made equal.

A step only builds an expression. That is computed when it must be, at the level and scale that its
reader needs. A scale is always reached by arithmetic, and never by changing the number recorded.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ciphermill_core.ckks.encoding import LARGEST
from ciphermill_core.ckks.expressions import (
    Algebra,
    Computed,
    Expression,
    Linear,
    Mapped,
    Moved,
    Product,
    Weighted,
    is_whole,
    same_scale,
)
from ciphermill_core.ckks.lowering import CkksLowering
from ciphermill_core.errors import BadInputError
from ciphermill_core.rlwe.circuit.builder import Sum
from ciphermill_core.rlwe.circuit.lowering import meaning, scalar
from ciphermill_core.rlwe.circuit.nodes import Given, Node
from ciphermill_core.rlwe.circuit.steps import Step, invalid, required

# A value that several steps read is computed again for each scale only if it is this small.
_MOST_REPEATED_STEPS = 12
# This bounds the depth of recursion, as the levels do for products.
_MOST_MOVES = 8
# An input is a product that awaits its rescaling if it keeps about a prime's worth after that.
_LEAST_SCALE, _SCALE_SLACK = 2.0**25, 32


@dataclass
class _Terms:
    """A sum on its way to a level and a scale.

    `above` is one level higher, with a scale that is one prime larger. Its terms share one
    relinearisation and one rescaling. `there` has the terms that need neither.
    """

    level: int
    scale: float
    above: Sum | None = None
    there: Sum | None = None


class ManagedCkksLowering(CkksLowering):
    def __init__(self, *arguments: Any, output_scales: Mapping[str, float]) -> None:
        """An output gets its scale in `output_scales` unless that takes a level it has not got."""
        super().__init__(*arguments)
        self._output_scales = output_scales
        self._nodes: dict[tuple[Expression, complex, int, float], Node] = {}
        self._algebra = Algebra(self.params)
        self._largest_output_scale = max(output_scales.values(), default=0)
        inputs = {name: self._rescaled(self.node(name)) for name in self.values}
        self._expressions: dict[str, Expression] = {
            name: self._algebra.computed(node, node.scale) for name, node in inputs.items()
        }

    def take(self, step: Step, shared: bool) -> None:
        value = self._expression(step, *self._sorted_arguments(step))
        if value.level < 1:
            raise BadInputError(
                "out-of-levels",
                "it needs a rescaling, but no prime is left for one. A product with a ciphertext, "
                "a list, a matrix or a fraction takes a prime, and these parameters have "
                f"{self.params.top_level - 1} to spare. Use more primes, or fewer products",
            )
        self._check_scale(value.scale, value.level)
        repeatable = value.free and value.size <= _MOST_REPEATED_STEPS
        if (shared and not repeatable) or value.moves > _MOST_MOVES:
            value = self._algebra.computed(self._own(value), value.nominal)
        self._expressions[step.out] = value

    def output(self, name: str) -> Node:
        value = self._expressions[name]
        scale = self._output_scales.get(name, value.scale)
        level = value.level - (not (value.free or same_scale(scale, value.scale)))
        if level < 1 or not self._fits(scale, level):
            return self._own(value)
        if level == 1 < value.level:
            self.warnings["last-level"] = (
                "reaching the exact scale took a result's last level, so it cannot be multiplied "
                f"again, and holds only values within ±{self.params.primes[0] / 2 / scale:.3g}. "
                "Use one more prime, or `exact_scale=False` to overwrite the scale as TenSEAL does"
            )
        node = self._node(value, 1, level, scale)
        return self.builder.times(node, 1, scale)  # It may have differed by a double's rounding.

    def _check_scale(self, scale: float, level: int) -> None:
        super()._check_scale(scale, level)
        if not self._fits(scale, level):
            raise self._too_large(scale, level)

    def _fits(self, scale: float, level: int) -> bool:
        """Whether there is room for values from −1 to 1."""
        return scale < min(self.params.modulus(level) // 2, LARGEST)

    def _rescaled(self, node: Node) -> Node:
        """An input, rescaled if it is a product that awaits that."""
        prime = self._last_prime(node.level)
        is_product = node.scale / prime >= max(prime / _SCALE_SLACK, _LEAST_SCALE)
        if node.level == 1 or not is_product or node.scale <= self._largest_output_scale:
            return node
        return self.builder.rescale(Sum.of(node), node.scale / prime)

    # From steps to expressions.

    def _expression(self, step: Step, names: Sequence[str], plains: Sequence[Given]) -> Expression:
        if step.scale is not None or step.op == "rescale_to_next":
            raise invalid("with `manage_levels`, rescalings and scales are not yours to give")
        algebra, values = self._algebra, [self._expressions[name] for name in names]
        match meaning(step, len(names), len(plains)):
            case "add":
                return algebra.linear([(1, each) for each in values], [(1, p) for p in plains])
            case "sub" if plains:
                sign = -1 if step.args[0] is plains[0] else 1
                return algebra.linear([(sign, values[0])], [(-sign, plains[0])])
            case "sub":
                return algebra.linear([(1, values[0]), (-1, values[1])])
            case "product":
                if self.params.switches_keys:
                    self._require_relin_key()
                return algebra.product(values[0], values[-1])
            case "dot":
                terms = list(map(self._weighted, values, plains))
                return terms[0] if len(terms) == 1 else algebra.linear([(1, e) for e in terms])
            case "map":
                return self._map_expression(step, values, plains)
            case "switch like":
                return self._switched(values[0], values[1].level)
        return self._unary_expression(step, values[0])

    def _map_expression(
        self, step: Step, values: Sequence[Expression], plains: Sequence[Given]
    ) -> Expression:
        two_allowed = min(value.level for value in values) > 2
        for part, array in self._stages(step, len(values), plains, two_allowed):
            self._route(part)  # So that a missing key is laid to this step.
            values = [self._algebra.mapped(values, part, array, _MOST_REPEATED_STEPS + 1)]
        return values[0]

    def _unary_expression(self, step: Step, value: Expression) -> Expression:
        match step.op:
            case "negate":
                return self._algebra.linear([(-1, value)])
            case "relinearize":
                return self._algebra.computed(self._two_parts(self._own(value)), value.nominal)
            case "mod_switch_to_next":
                return self._switched(value, value.level - 1)
            case "mod_switch_to":
                return self._switched(value, required(step.level, "level"))
        self._move_slots(step, _STAND_IN)  # So that a missing key is laid to this step.
        return self._algebra.moved(
            value, step, _MOST_REPEATED_STEPS if step.op == "sum_slots" else 4
        )

    def _weighted(self, value: Expression, plain: Given) -> Expression:
        if (number := scalar(plain)) is None:
            return self._algebra.weighted(value, plain)
        return self._algebra.linear([(number, value)])

    def _switched(self, value: Expression, level: int) -> Expression:
        self._check_switch(value.level, level)
        scale = value.nominal if value.is_free_at(level) else value.scale
        return self._algebra.computed(self._node(value, 1, level, scale), value.nominal)

    # From expressions to nodes. A value is asked only for what it can give: any number and scale
    # where it is free, and elsewhere a whole number and its own scale.

    def _own(self, value: Expression) -> Node:
        return self._node(value, 1, value.level, value.scale)

    def _node(self, value: Expression, number: complex, level: int, scale: float) -> Node:
        """number·value, at this level and scale."""
        if (key := (value, number, level, scale)) not in self._nodes:
            terms = _Terms(level, scale)
            self._gather(terms, value, number)
            self._nodes[key] = self._finish(terms)
        return self._nodes[key]

    def _finish(self, terms: _Terms) -> Node:
        if terms.above:
            self._put_there(terms, Sum.of(self.builder.rescale(terms.above, terms.scale)))
        assert terms.there
        return self.builder.force(terms.there)

    def _gather(self, terms: _Terms, value: Expression, number: complex) -> None:
        level, scale, rest = terms.level, terms.scale, [(number, value)]
        while rest:
            number, value = rest.pop()
            as_it_is = is_whole(number) and same_scale(value.scale, scale)
            if isinstance(value, Linear) and (value.free or level == value.level):
                rest += [(number * each, term) for each, term in reversed(value.terms)]
                for each, plain in value.plains:
                    addend = self._scaled_addend(plain, number * each * scale, level, scale)
                    self._put_there(terms, addend)
            elif isinstance(value, Weighted):
                self._gather_weighted(terms, self._own(value.inner), value.weights, number)
            elif isinstance(value, Mapped):
                self._gather_mapped(terms, value, number)
            elif level < value.level and not as_it_is:
                self._gather_weighted(terms, self._own(value), (), number)
            elif level < value.level or isinstance(value, Computed):
                node = value.node if isinstance(value, Computed) else self._own(value)
                self._put_there(terms, self._times_whole(Sum.of(self._at(node, level)), number))
            elif isinstance(value, Product):
                self._gather_product(terms, value, number)
            else:
                assert isinstance(value, Moved)
                self._gather_moved(terms, value, number)

    def _gather_weighted(
        self, terms: _Terms, node: Node, weights: Sequence[Given], number: complex
    ) -> None:
        """The plaintext is encoded at whichever scale makes the product's come out right."""
        node, scale = self._at(node, terms.level + 1), self._scale_above(terms)
        self._put_above(
            terms, self._scaled_product(node, weights, number * scale / node.scale, scale)
        )

    def _gather_mapped(self, terms: _Terms, value: Mapped, number: complex) -> None:
        nodes = [self._at(self._own(each), terms.level + 1) for each in value.operand]
        node = self._mapped(value.part, value.array, nodes, self._scale_above(terms), number)
        self._put_above(terms, Sum.of(node))

    def _gather_product(self, terms: _Terms, value: Product, number: complex) -> None:
        level, scale = terms.level + 1, self._scale_above(terms)
        left, right = sorted(
            [value.left, value.right], key=lambda e: (e.level, e.free), reverse=True
        )
        usual, boost = self._algebra.plain_product(left, right, level)
        if not value.free or (is_whole(number) and same_scale(usual, terms.scale)):
            a, b, number = self._own(left), self._own(right), number * boost
        elif left is right:
            negative = not number.imag and number.real < 0
            root = (-number if negative else number) ** 0.5
            a = b = self._node(left, root, level, math.sqrt(scale))
            number = -1 if negative else 1
        else:
            b = self._own(right)
            a, number = self._node(left, number, level, scale / b.scale), 1
        pair = self._at(self._two_parts(a), level), self._at(self._two_parts(b), level)
        product = Sum(level, products=[pair], needs_relinearization=True, scale=scale)
        self._put_above(terms, self._times_whole(product, number))

    def _gather_moved(self, terms: _Terms, value: Moved, number: complex) -> None:
        """Slots move before the rescaling where they can, which then divides the error they add."""
        step, inner = value.step, _Terms(terms.level, terms.scale)
        if number.imag and _conjugates(step):
            number = number.conjugate()
        self._gather(inner, value.inner, number)
        if inner.above and not inner.there:
            self._put_above(terms, Sum.of(self._move_slots(step, self.builder.force(inner.above))))
        else:
            self._put_there(terms, Sum.of(self._move_slots(step, self._finish(inner))))

    def _times_whole(self, total: Sum, number: complex) -> Sum:
        if number == 1:
            return total
        if number == -1:
            return self.builder.merge("sub", Sum(total.level, scale=total.scale), total)
        return self._scaled_product(self.builder.force(total), (), number, total.scale)

    def _scale_above(self, terms: _Terms) -> float:
        return terms.scale * self._last_prime(terms.level + 1)

    def _put_above(self, terms: _Terms, term: Sum) -> None:
        terms.above = self.builder.merge("add", terms.above, term) if terms.above else term

    def _put_there(self, terms: _Terms, term: Sum) -> None:
        terms.there = self.builder.merge("add", terms.there, term) if terms.there else term


_STAND_IN = Node("input", 1, 2)


def _conjugates(step: Step) -> bool:
    """Whether a step conjugates the values that it moves. Rotations are 1 or 3 modulo 8."""
    element = step.element or 1
    return step.op == "complex_conjugate" or element % 8 not in (1, 3)
