"""Runs a plan, freeing each value after its last use."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ciphermill_core.backends.ring_engine import Handle
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.rlwe.arrays import Array
from ciphermill_core.rlwe.circuit.nodes import CircuitPlan, Lasting, Node, Plain, Scaled, lasting
from ciphermill_core.rlwe.circuit.schedule import stages
from ciphermill_core.rlwe.expansion import Monomial
from ciphermill_core.rlwe.linear.diagonals import Diagonal
from ciphermill_core.rlwe.linear.maps import LinearMap
from ciphermill_core.rlwe.scheme import Ciphertext, Factor, NttScheme, Plaintext, Scheme


class Operands(Protocol):
    """Where a run gets its keys, and its inputs by name. An input is read when first needed."""

    @property
    def relin_key(self) -> Handle | None: ...

    @property
    def galois_keys(self) -> Mapping[int, Handle]: ...

    def ciphertexts(self, names: Sequence[str]) -> Sequence[Ciphertext]: ...

    def plaintext(self, name: str) -> Plaintext: ...

    def array(self, name: str) -> Array:
        """What `arrays.load` gives."""

    def norm(self, name: str | None, linear_map: LinearMap) -> float:
        """The map's `largest_norm` with this array."""

    def factor(self, plain: Lasting, level: int, times: complex | None) -> Factor:
        """What `load_factor` gives, which may be kept for later."""


@dataclass(frozen=True)
class LoadedOperands:
    """Operands that are all at hand. Ciphertexts count as fresh, and factors stay loaded."""

    scheme: Scheme
    arrays: Mapping[str, Words]
    relin_key: Handle | None
    galois_keys: Mapping[int, Handle]
    _factors: dict[tuple[Lasting, int, complex | None], Factor] = field(default_factory=dict)

    def ciphertexts(self, names: Sequence[str]) -> Sequence[Ciphertext]:
        return [self.scheme.load(self.arrays[name], None) for name in names]

    def plaintext(self, name: str) -> Words:
        return self.arrays[name]

    def array(self, name: str) -> Array:
        return self.arrays[name]

    def norm(self, name: str | None, linear_map: LinearMap) -> float:
        return linear_map.largest_norm(None if name is None else self.arrays[name])

    def factor(self, plain: Lasting, level: int, times: complex | None) -> Factor:
        if (key := (plain, level, times)) not in self._factors:
            self._factors[key] = load_factor(self.scheme, self, plain, level, times)
        return self._factors[key]


def run_plan(
    scheme: Scheme, plan: CircuitPlan, operands: Operands, control: Control, shrink: bool = False
) -> Iterator[tuple[Words, float]]:
    """Each output's words and estimated noise budget, in order, as soon as it is known.

    With `shrink`, an output is at the lowest level that still decrypts. Advances `control` by
    `plan.work` in all.
    """
    values: dict[Node, Ciphertext] = {}
    has_scales = scheme.params.scheme == "ckks"
    for inputs, batch, outputs, freed in plan.stages or stages(plan, scheme.params, control):
        control.check()
        if inputs:
            names = [node.name for node in inputs]
            values.update(zip(inputs, operands.ciphertexts(names), strict=True))
        if batch:
            values.update(
                zip(batch, _compute(scheme, batch, values, operands, control), strict=True)
            )
            for node in batch if has_scales else ():
                values[node] = values[node]._replace(scale=node.scale)
        for node in outputs:
            yield scheme.store(scheme.shrunk(values[node]) if shrink else values[node])
        for node in freed:
            del values[node]


def _compute(
    scheme: Scheme,
    batch: Sequence[Node],
    values: Mapping[Node, Ciphertext],
    operands: Operands,
    control: Control,
) -> list[Ciphertext]:
    first, args = batch[0], [values[arg] for node in batch for arg in node.args]
    match first.op:
        case "products":
            each = iter(args)
            sums = [[(next(each), next(each)) for _ in node.args[::2]] for node in batch]
            key = operands.relin_key if first.parts == 2 else None
            if first.rescales:
                return _in_ntt_form(scheme).multiply(sums, key, control, rescale=True)
            return scheme.multiply(sums, key, control)
        case "relinearize":
            assert operands.relin_key is not None
            return scheme.relinearize(args, operands.relin_key, control)
        case "galois":
            key = operands.galois_keys[first.element]
            return scheme.apply_galois(args, first.element, key, control)
        case "shared galois":
            keys = [(node.element, operands.galois_keys[node.element]) for node in batch]
            return scheme.apply_galois_many(args[0], keys, control)
        case "dot":
            steps = first.plains[0].shift if isinstance(first.plains[0], Monomial) else 0
            if steps and len(batch) == 1 and (shifted := scheme.shift(args[0], steps)):
                control.advance()
                return [shifted]
            rows = [
                [_factor(scheme, plain, node.level, operands) for plain in node.plains]
                for node in control.checking(batch)
            ]
            return scheme.dot(args[: len(first.args)], rows, control)
        case "add":
            return [scheme.add(*args)]
        case "sub":
            return [scheme.subtract(*args)]
        case "negate":
            return [scheme.negate(*args)]
        case "switch":
            return [scheme.switch_down(args[0], first.level)]
        case "rescale":
            return [_in_ntt_form(scheme).divide(args[0], first.level)]
        case "times":
            return [_in_ntt_form(scheme).multiply_constant(args[0], first.constant)]
        case "plus":
            return [_in_ntt_form(scheme).add_constant(args[0], first.constant)]
    plain = _plaintext(scheme, first.plains[0], operands)
    control.advance()
    return [scheme.load_addend(plain, first.level)]


def load_factor(
    scheme: Scheme, operands: Operands, plain: Lasting, level: int, times: complex | None
) -> Factor:
    """A plaintext as a factor, and multiplied by a number first if there is one."""
    if isinstance(plain, Monomial):
        value = scheme.engine.load_factor(plain.words(level, scheme.params), scheme.params.t, level)
        return Factor(value, -plain.halvings)
    scaled = plain if times is None else Scaled((plain,), times)
    factor = scheme.load_factor(_plaintext(scheme, scaled, operands), level)
    if isinstance(plain, Diagonal) and scheme.params.scheme == "ckks":
        # Errors in different slots are independent, so the worst target's grows by the norm of its
        # weights. Each term that the run adds up takes an equal share of that.
        norm = operands.norm(plain.array, plain.part.map) * abs(times or 1)
        return factor._replace(growth=math.log2(max(1.0, norm / math.sqrt(plain.terms))))
    return factor


def _factor(scheme: Scheme, plain: Plain, level: int, operands: Operands) -> Factor:
    if kept := lasting(plain):
        return operands.factor(kept[0], level, kept[1])
    return scheme.load_factor(_plaintext(scheme, plain, operands), level)


def _plaintext(scheme: Scheme, plain: Plain, operands: Operands) -> Plaintext:
    if isinstance(plain, Scaled):
        sources = [_plaintext(scheme, source, operands) for source in plain.sources]
        return _in_ntt_form(scheme).scaled(sources, plain.times)
    if isinstance(plain, Diagonal):
        array = None if plain.array is None else operands.array(plain.array)
        return scheme.encode(plain.values(array), in_slots=True)
    assert not isinstance(plain, Monomial)
    return operands.plaintext(plain) if isinstance(plain, str) else scheme.encode(*plain)


def _in_ntt_form(scheme: Scheme) -> NttScheme:
    """Only such a scheme's plans have the nodes that come here."""
    assert isinstance(scheme, NttScheme)
    return scheme
