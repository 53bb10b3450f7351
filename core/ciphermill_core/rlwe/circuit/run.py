"""Runs a plan, freeing each value after its last use."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ciphermill_core.backends.ring_engine import Handle
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.rlwe import slots
from ciphermill_core.rlwe.circuit.nodes import CircuitPlan, Node, Plain
from ciphermill_core.rlwe.circuit.schedule import stages
from ciphermill_core.rlwe.circuit.steps import Constant
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.rlwe.scheme import Ciphertext, Factor, Scheme


class Operands(Protocol):
    """Where a run gets its keys, and its inputs by name. An input is read when first needed."""

    @property
    def relin_key(self) -> Handle | None: ...

    @property
    def galois_keys(self) -> Mapping[int, Handle]: ...

    def ciphertexts(self, names: Sequence[str]) -> Sequence[Ciphertext]: ...

    def plaintext(self, name: str) -> Words: ...

    def factor(self, name: str, level: int) -> Factor: ...


@dataclass(frozen=True)
class LoadedOperands:
    """Operands that are all at hand. Ciphertexts count as fresh, and factors stay loaded."""

    scheme: Scheme
    arrays: Mapping[str, Words]
    relin_key: Handle | None
    galois_keys: Mapping[int, Handle]
    _factors: dict[tuple[str, int], Factor] = field(default_factory=dict)

    def ciphertexts(self, names: Sequence[str]) -> Sequence[Ciphertext]:
        return [self.scheme.load(self.arrays[name], None) for name in names]

    def plaintext(self, name: str) -> Words:
        return self.arrays[name]

    def factor(self, name: str, level: int) -> Factor:
        if (name, level) not in self._factors:
            self._factors[name, level] = self.scheme.load_factor(self.arrays[name], level)
        return self._factors[name, level]


def run_plan(
    scheme: Scheme, plan: CircuitPlan, operands: Operands, control: Control
) -> Iterator[tuple[Words, float]]:
    """Each output's coefficients and estimated noise budget, in order, as soon as it is known.

    Advances `control` by `plan.work` in all.
    """
    values: dict[Node, Ciphertext] = {}
    for inputs, batch, outputs, freed in plan.stages or stages(plan, scheme.params, control):
        control.check()
        if inputs:
            names = [node.name for node in inputs]
            values.update(zip(inputs, operands.ciphertexts(names), strict=True))
        if batch:
            values.update(
                zip(batch, _compute(scheme, batch, values, operands, control), strict=True)
            )
        for node in outputs:
            yield scheme.store(values[node])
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
            return scheme.multiply(sums, operands.relin_key if first.parts == 2 else None, control)
        case "relinearize":
            assert operands.relin_key is not None
            return scheme.relinearize(args, operands.relin_key, control)
        case "galois":
            key = operands.galois_keys[first.element]
            return scheme.apply_galois(args, first.element, key, control)
        case "dot":
            rows = [
                [_factor(scheme, plain, node.level, operands) for plain in node.plains]
                for node in batch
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
    [plain] = first.plains
    words = operands.plaintext(plain) if isinstance(plain, str) else encode(plain, scheme.params)
    control.advance()
    return [scheme.load_addend(words, first.level)]


def _factor(scheme: Scheme, plain: Plain, level: int, operands: Operands) -> Factor:
    if isinstance(plain, str):
        return operands.factor(plain, level)
    return scheme.load_factor(encode(plain, scheme.params), level)


def encode(constant: Constant, params: RlweParams) -> Words:
    if constant.in_slots:
        return slots.encode(params, constant.values)
    plain = np.zeros(params.n, np.uint64)
    plain[: len(constant.values)] = [value % params.t for value in constant.values]
    return plain
