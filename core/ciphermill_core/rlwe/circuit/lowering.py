"""Turns each step into nodes. As it stands this is FV's; the other schemes add their scales."""

import math
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, ClassVar, Literal

from ciphermill_core.errors import BadInputError
from ciphermill_core.rlwe import slots
from ciphermill_core.rlwe.circuit.builder import Sum
from ciphermill_core.rlwe.circuit.nodes import Given, Node
from ciphermill_core.rlwe.circuit.steps import Constant, Step, invalid, required
from ciphermill_core.rlwe.circuit.switching import KeySwitching
from ciphermill_core.rlwe.linear import steps as maps

MOVES_SLOTS = (
    "rotate_rows",
    "rotate_columns",
    "rotate_vector",
    "complex_conjugate",
    "apply_galois",
    "sum_slots",
    "expand",
)
NEEDS_GALOIS_KEYS = (*MOVES_SLOTS, *maps.MAPS)
_UNARY = (
    "negate",
    "relinearize",
    "mod_switch_to_next",
    "mod_switch_to",
    "rescale_to_next",
    *MOVES_SLOTS,
)
_OPTIONS = {
    "steps": ("rotate_rows", "rotate_vector"),
    "element": ("apply_galois",),
    "level": ("mod_switch_to",),
    "length": ("sum_slots", "expand"),
    "scale": ("multiply", "multiply_plain", "dot_plain", *maps.MAPS),
    "index": ("expand",),
}
_options_of = attrgetter(*_OPTIONS)
_NO_OPTIONS = (None,) * len(_OPTIONS)


class Lowering(KeySwitching):
    _NO_LOWER_LEVEL: ClassVar[str] = "invalid-step"
    """The code of the error for a switch below the lowest level."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.values: dict[str, Node | Sum] = {
            name: self.builder.emit(
                Node("input", shape.level, shape.parts, name=name, scale=shape.scale)
            )
            for name, shape in self.inputs.items()
            if shape.parts and shape.level
        }

    def take(self, step: Step, shared: bool) -> None:
        """Lower a step whose arguments have been. It is `shared` if it is read more than once."""
        result = self._lower(step, *self._sorted_arguments(step))
        # A sum may grow only while one step reads it. Others need its value.
        is_final = shared or result.is_computed
        self.values[step.out] = self.builder.force(result) if is_final else result

    def output(self, name: str) -> Node:
        return self.node(name)

    def is_ciphertext(self, name: str) -> bool:
        return name not in self.inputs or name in self.values

    def _sorted_arguments(self, step: Step) -> tuple[list[str], list[Given]]:
        """The step's ciphertexts and its plaintexts, once its options and constants are checked."""
        if _options_of(step) != _NO_OPTIONS:
            for option, ops in _OPTIONS.items():
                if getattr(step, option) is not None and step.op not in ops:
                    raise invalid(f"only {' or '.join(ops)} takes `{option}`")
        if step.map_options:
            maps.check_options(step.op, step.map_options)
        ciphertexts: list[str] = []
        plains: list[Given] = []
        for arg in step.args:
            if isinstance(arg, Constant):
                self._check_constant(arg)
                plains.append(arg)
            elif self.is_ciphertext(arg):
                ciphertexts.append(arg)
            else:
                if (shape := self.inputs[arg].shape) and step.op not in maps.MAPS:
                    slots.require(self.params, math.prod(shape))
                plains.append(arg)
        return ciphertexts, plains

    def _lower(self, step: Step, ciphertexts: Sequence[str], plains: Sequence[Given]) -> Sum:
        match meaning(step, len(ciphertexts), len(plains)):
            case "add":
                return self._linear("add", step.args, ciphertexts)
            case "sub":
                return self._linear("sub", step.args, ciphertexts)
            case "product":
                return self._product(ciphertexts[0], ciphertexts[-1])
            case "dot":
                return self._dot(step, ciphertexts, plains)
            case "map":
                return self._map(step, ciphertexts, plains)
            case "switch like":
                return self._switch(ciphertexts[0], self.node(ciphertexts[1]).level)
        return self._unary(step, ciphertexts[0])

    def node(self, name: str) -> Node:
        value = self.values[name]
        return value if isinstance(value, Node) else self.builder.force(value)

    def _sum(self, name: str) -> Sum:
        value = self.values[name]
        return Sum.of(value) if isinstance(value, Node) else value

    def _unary(self, step: Step, name: str) -> Sum:
        match step.op:
            case "negate":
                total = self._sum(name)
                return self.builder.merge("sub", Sum(total.level, scale=total.scale), total)
            case "relinearize":
                total = self._sum(name)
                if total.needs_relinearization:
                    return total
                return Sum.of(self._two_parts(self.node(name)))
            case "mod_switch_to_next":
                return self._switch(name, self.values[name].level - 1)
            case "mod_switch_to":
                return self._switch(name, required(step.level, "level"))
        return Sum.of(self._move_slots(step, self.node(name)))

    def _linear(
        self, op: Literal["add", "sub"], args: Sequence[Given], ciphertexts: Sequence[str]
    ) -> Sum:
        level, total = self._sum_level(args, ciphertexts), None
        for arg in args:
            if isinstance(arg, str) and arg in self.values:
                term = self._sum(arg)
            else:
                like = total or self.values[ciphertexts[0]]
                term = self._addend(arg, level, self._scale_at(like, level))
            total = term if total is None else self._merge(op, total, term)
        assert total is not None
        return total

    def _merge(self, op: Literal["add", "sub"], a: Sum, b: Sum) -> Sum:
        """a ± b, at the lower of their levels."""
        if a.level > b.level:
            a = Sum.of(self._at(self.builder.force(a), b.level))
        elif b.level > a.level:
            b = Sum.of(self._at(self.builder.force(b), a.level))
        if a.scale != b.scale:
            a, b = self._with_one_scale(a, b)
        return self.builder.merge(op, a, b)

    def _product(self, left: str, right: str) -> Sum:
        # Where no key can exist, the product stays in three parts, as it does in SEAL.
        relinearizes = self.params.switches_keys
        if relinearizes:
            self._require_relin_key()
        a = self._two_parts(self.node(left))
        b = a if left == right else self._two_parts(self.node(right))
        level = self._product_level(a, b)
        a, b = self._at(a, level), self._at(b, level)
        scale = self._product_scale(a.scale, b.scale)
        return Sum(level, products=[(a, b)], needs_relinearization=relinearizes, scale=scale)

    def _dot(self, step: Step, ciphertexts: Sequence[str], plains: Sequence[Given]) -> Sum:
        nodes = [self.node(name) for name in ciphertexts]
        level, total = self._plain_level(plains, min(node.level for node in nodes)), None
        for node, plain in zip(nodes, plains, strict=True):
            term = self._times_plain(self._at(node, level), plain, step.scale)
            total = term if total is None else self._merge("add", total, term)
        assert total is not None
        return total

    def _plain_level(self, plains: Sequence[Given], level: int) -> int:
        """The lowest of `level` and the levels of those plaintexts that are in NTT form."""
        return min([level, *(self.inputs[p].level or level for p in plains if isinstance(p, str))])

    def _switch(self, name: str, level: int) -> Sum:
        node = self.node(name)
        self._check_switch(node.level, level)
        return Sum.of(self._at(node, level))

    def _check_switch(self, level: int, target: int) -> None:
        if not self.params.lowest_level <= target <= level:
            code = self._NO_LOWER_LEVEL if target < level else "invalid-step"
            fault = f"a ciphertext at level {level} has no level {target} to switch to"
            raise BadInputError(code, fault)

    def _at(self, node: Node, level: int) -> Node:
        if node.level == level:
            return node
        scale = self._scale_at(node, level)
        return self.builder.emit(Node("switch", level, node.parts, (node,), scale=scale))

    # What a scheme with scales does differently.

    def _sum_level(self, args: Sequence[Given], ciphertexts: Sequence[str]) -> int:
        return min([self.values[name].level for name in ciphertexts])

    def _scale_at(self, value: Node | Sum, level: int) -> float:
        """The scale that a value has once it is switched to this level."""
        return value.scale

    def _with_one_scale(self, a: Sum, b: Sum) -> tuple[Sum, Sum]:
        """Two terms of a sum, given that their scales differ."""
        raise NotImplementedError

    def _addend(self, plain: Given, level: int, scale: float) -> Sum:
        """A plaintext, to be added to a ciphertext of this level and scale."""
        return Sum.of(self.builder.emit(Node("plain", level, 1, plains=(plain,))))

    def _times_plain(self, node: Node, plain: Given, scale: float | None) -> Sum:
        """`scale` is the step's option."""
        return Sum(node.level, dots=[(node, plain)], scale=node.scale)

    def _product_level(self, a: Node, b: Node) -> int:
        return min(a.level, b.level)

    def _product_scale(self, a: float, b: float) -> float:
        return a * b

    def _map_scale(self, operand: Node, scale: float | None) -> float:
        """The scale of a linear map's result. `scale` is the step's option."""
        return operand.scale

    def _map(self, step: Step, ciphertexts: Sequence[str], plains: Sequence[Given]) -> Sum:
        nodes = [self.node(name) for name in ciphertexts]
        level = min(node.level for node in nodes)
        nodes = [self._at(node, level) for node in nodes]
        # Under CKKS the first of two stages would need a rescaling, which only a step may ask for.
        for part, array in self._stages(step, len(nodes), plains, two_allowed=bool(self.params.t)):
            nodes = [self._mapped(part, array, nodes, self._map_scale(nodes[0], step.scale))]
        return Sum.of(nodes[0])

    def _check_constant(self, plain: Constant) -> None:
        if plain.in_slots:
            slots.require(self.params, len(plain.values))
        elif len(plain.values) > self.params.n:
            raise invalid(f"{len(plain.values)} coefficients exceed n = {self.params.n}")


def meaning(
    step: Step, ciphertexts: int, plaintexts: int
) -> Literal["add", "sub", "product", "dot", "map", "switch like", "unary"]:
    """What a step does with so many arguments of each kind."""
    match step.op, ciphertexts, plaintexts:
        case ("add_plain", 1, 1):
            return "add"
        case ("add", _, _) if ciphertexts >= 1 and ciphertexts + plaintexts >= 2:
            return "add"
        case ("sub", 2, 0) | ("sub" | "sub_plain", 1, 1):
            return "sub"
        case ("multiply", 2, 0) | ("square", 1, 0):
            return "product"
        case ("multiply" | "multiply_plain", 1, 1):
            return "dot"
        case ("dot_plain", _, _) if ciphertexts == plaintexts:
            return "dot"
        case ("matmul" | "conv2d", _, 1) | ("scatter", _, 0) if ciphertexts:
            return "map"
        case ("mod_switch_to", 2, 0) if step.level is None:
            return "switch like"
        case (op, 1, 0) if op in _UNARY:
            return "unary"
    raise invalid(f"it cannot take {ciphertexts} ciphertexts and {plaintexts} plaintexts")


def scalar(plain: Given) -> Any:
    """The number that an inline plaintext has in every slot, or None if it is not of that kind."""
    match plain:
        case Constant((number,), False):
            return number
    return None
