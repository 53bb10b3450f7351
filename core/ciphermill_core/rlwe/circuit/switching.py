"""The part of lowering that needs keys: rotations, sums of slots, linear maps and expansion."""

from collections.abc import Mapping, Sequence
from functools import partial

from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError
from ciphermill_core.rlwe import expansion, rotations, slots
from ciphermill_core.rlwe.circuit import linear
from ciphermill_core.rlwe.circuit.builder import Builder, Sum
from ciphermill_core.rlwe.circuit.nodes import Given, Node, Plain
from ciphermill_core.rlwe.circuit.steps import Input, Step, invalid, required
from ciphermill_core.rlwe.linear import diagonals
from ciphermill_core.rlwe.linear import steps as maps
from ciphermill_core.rlwe.linear.diagonals import Diagonal, Part, Route
from ciphermill_core.rlwe.params import RlweParams

_MAKE_RELIN_KEYS = (
    "Relinearisation keys are made from the secret key, by `ciphermill keygen`, "
    "`{}Keys.generate` or SEAL's `KeyGenerator.create_relin_keys`"
)
_MAKE_GALOIS_KEYS = (
    "Galois keys are made from the secret key, by `ciphermill keygen`, the `rotations` of "
    "`{}Keys.generate` or SEAL's `KeyGenerator.create_galois_keys`"
)
_NO_KEYS_POSSIBLE = (
    "These parameters have no prime to spare for such keys, so a product stays in three parts and "
    "cannot be multiplied again, and nothing can be rotated. Use parameters with more primes"
)


class KeySwitching:
    def __init__(
        self,
        params: RlweParams,
        inputs: Mapping[str, Input],
        has_relin_key: bool,
        elements: frozenset[int],
        control: Control,
    ) -> None:
        self.params, self.inputs = params, inputs
        self.has_relin_key, self.elements = has_relin_key, elements
        self.builder = Builder(control)
        self.warnings: dict[str, str] = {}

    def _map_factor(self, node: Node, diagonal: Diagonal, scale: complex) -> Plain:
        """The diagonal, scaled so that its product with the node has this scale."""
        return diagonal

    def _stages(
        self, step: Step, ciphertexts: int, plains: Sequence[Given], two_allowed: bool
    ) -> list[tuple[Part, str | None]]:
        """The maps to apply in turn, each with the name of its array."""
        array, shape = None, None
        for plain in plains:
            if not (isinstance(plain, str) and (shape := self.inputs[plain].shape)):
                raise invalid("its plain operand must be an input of the kind `array`")
            array = plain
        options, on_the_left = step.map_options or maps.MapOptions(), step.args[0] == array
        if array is not None and not on_the_left and step.args[-1] != array:
            raise invalid("its array must come before or after all its ciphertexts")
        whole = maps.part_of(step.op, options, shape or (), on_the_left, ciphertexts, self.params)
        *first, last = maps.in_stages(whole) if two_allowed else [whole]
        return [*((part, None) for part in first), (last, array)]

    def _route(self, part: Part) -> Route:
        if (route := diagonals.route(part, self.elements)) is None:
            fault = (
                "the Galois keys cannot make" if self.elements else "`galois_keys` is needed for"
            )
            best = sorted(diagonals.best_rotations(part))
            raise self._missing_key(f"{fault} its rotations, such as {best}", _MAKE_GALOIS_KEYS)
        return route

    def _mapped(
        self,
        part: Part,
        array: str | None,
        nodes: Sequence[Node],
        scale: float,
        number: complex = 1,
    ) -> Node:
        """The nodes have one level. The result has this scale, and under CKKS is times a number."""
        route, factor = self._route(part), partial(self._map_factor, scale=scale * number)
        layout = route.layout
        if part.copies and not layout.has_copies:
            self.warnings["no-copies"] = (
                f"a result of {part.length} values could not be repeated along the slots. It "
                "decrypts rightly, but TenSEAL's own `mm` and `pack_vectors` would misread it"
            )
        operand = {chunk: self._two_parts(nodes[chunk]) for chunk in route.babies}
        node = linear.sum_of_diagonals(self.builder, part, route, operand, array, factor, scale)
        node = self._window(node, layout.folds, layout.period)
        return (
            self.builder.combine("add", node, self._swap_rows(node)) if layout.folds_rows else node
        )

    def _move_slots(self, step: Step, node: Node) -> Node:
        if not self.params.negacyclic:
            raise invalid("slots move only in rings x^n + 1")
        node, n = self._two_parts(node), self.params.n
        match step.op:
            case "rotate_rows" | "rotate_vector":
                return self._rotate(node, required(step.steps, "steps"))
            case "rotate_columns" | "complex_conjugate":
                return self._swap_rows(node)
            case "apply_galois":
                element = required(step.element, "element")
                rotations.check_element(n, element)
                return self._galois(node, element, f"element {element}")
            case "expand":
                return self._expand(node, required(step.length, "length"), step.index)
        return self._sum_slots(node, step.length)

    def _expand(self, node: Node, length: int, index: int | None) -> Node:
        """The steps for a query's other indices find most of these nodes made already."""
        n, builder, index = self.params.n, self.builder, required(index, "index")
        if not 0 <= index < length <= n:
            raise invalid(f"index {index} and length {length} are not 0 ≤ index < length ≤ {n}")

        def times(node: Node, factor: expansion.Monomial) -> Node:
            return builder.force(Sum(node.level, dots=[(node, factor)], scale=node.scale))

        rounds = expansion.elements(n, length)
        node = times(node, expansion.Monomial(halvings=len(rounds))) if rounds else node
        for bit, element in enumerate(rounds):
            moved = self._galois(node, element, f"element {element}")
            if index >> bit & 1:
                node = times(builder.combine("sub", node, moved), expansion.Monomial(1 << bit))
            else:
                node = builder.combine("add", node, moved)
        return node

    def _sum_slots(self, node: Node, length: int | None) -> Node:
        n = self.params.n
        most = slots.count(self.params) or n
        length = most if length is None else length
        if not 1 <= length <= most:
            raise invalid(f"length {length} is not from 1 to {most}")
        if length <= n // 2:
            return self._window(node, length)
        # The second row's sum shares its doublings with the first's.
        second_row = self._swap_rows(self._window(node, length - n // 2))
        return self.builder.combine("add", self._window(node, n // 2), second_row)

    def _window(self, node: Node, length: int, apart: int = 1) -> Node:
        """In each slot, the sum of `length` slots along its row, by rotations of apart·2^i."""
        total = None
        for bit in range(length.bit_length()):
            if bit:
                node = self.builder.combine("add", node, self._rotate(node, apart << bit - 1))
            if length >> bit & 1:
                moved = None if total is None else self._rotate(total, apart << bit)
                total = self.builder.combine("add", moved, node)
        assert total is not None
        return total

    def _rotate(self, node: Node, steps: int) -> Node:
        element = rotations.row_element(self.params.n, steps)
        as_seal = rotations.as_seal_splits(self.params.n, steps)
        return self._galois(node, element, f"a rotation by {steps}", as_seal)

    def _swap_rows(self, node: Node) -> Node:
        element = rotations.column_element(self.params.n)
        what = "conjugation" if self.params.scheme == "ckks" else "the swap of rows"
        return self._galois(node, element, f"{what} (rotation 0 in SEAL)")

    def _galois(self, node: Node, element: int, what: str, as_seal: Sequence[int] = ()) -> Node:
        """`as_seal` are the factors that give SEAL's bytes, for use unless fewer will do."""
        factors = rotations.compose(self.params.n, element, self.elements)
        if factors is None:
            fault = (
                "the Galois keys cannot make" if self.elements else "`galois_keys` is needed for"
            )
            raise self._missing_key(f"{fault} {what}", _MAKE_GALOIS_KEYS)
        like_seal = len(as_seal) == len(factors) and self.elements.issuperset(as_seal)
        for factor in as_seal if like_seal else factors:
            node = self.builder.galois(node, factor)
        return node

    def _two_parts(self, node: Node) -> Node:
        if node.parts > 2:
            self._require_relin_key()
        return self.builder.relinearize(node)

    def _require_relin_key(self) -> None:
        if not self.has_relin_key:
            raise self._missing_key("`relin_keys` is needed", _MAKE_RELIN_KEYS)

    def _missing_key(self, fault: str, remedy: str) -> BadInputError:
        remedy = remedy.format(self.params.scheme.capitalize())
        remedy = remedy if self.params.switches_keys else _NO_KEYS_POSSIBLE
        return BadInputError("missing-key", f"{fault}. {remedy}")
