"""Runs a plan, freeing each value after its last use."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ciphermill_core.backends.ring_engine import Handle
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.rlwe.circuit.nodes import CircuitPlan, Node, Plain, Scaled
from ciphermill_core.rlwe.circuit.schedule import stages
from ciphermill_core.rlwe.scheme import Ciphertext, Factor, NttScheme, Plaintext, Scheme


class Operands(Protocol):
    """Where a run gets its keys, and its inputs by name. An input is read when first needed."""

    @property
    def relin_key(self) -> Handle | None: ...

    @property
    def galois_keys(self) -> Mapping[int, Handle]: ...

    def ciphertexts(self, names: Sequence[str]) -> Sequence[Ciphertext]: ...

    def plaintext(self, name: str) -> Words: ...

    def factor(self, name: str, level: int, times: complex | None = None) -> Factor:
        """What `load_factor` gives for the input, which may be kept for later."""


@dataclass(frozen=True)
class LoadedOperands:
    """Operands that are all at hand. Ciphertexts count as fresh, and factors stay loaded."""

    scheme: Scheme
    arrays: Mapping[str, Words]
    relin_key: Handle | None
    galois_keys: Mapping[int, Handle]
    _factors: dict[tuple[str, int, complex | None], Factor] = field(default_factory=dict)

    def ciphertexts(self, names: Sequence[str]) -> Sequence[Ciphertext]:
        return [self.scheme.load(self.arrays[name], None) for name in names]

    def plaintext(self, name: str) -> Words:
        return self.arrays[name]

    def factor(self, name: str, level: int, times: complex | None = None) -> Factor:
        if (key := (name, level, times)) not in self._factors:
            self._factors[key] = load_factor(self.scheme, self.arrays[name], level, times)
        return self._factors[key]


def run_plan(
    scheme: Scheme, plan: CircuitPlan, operands: Operands, control: Control
) -> Iterator[tuple[Words, float]]:
    """Each output's words and estimated noise budget, in order, as soon as it is known.

    Advances `control` by `plan.work` in all.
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
        case "rescale":
            return [_in_ntt_form(scheme).divide(args[0], first.level)]
        case "times":
            return [_in_ntt_form(scheme).multiply_constant(args[0], first.constant)]
        case "plus":
            return [_in_ntt_form(scheme).add_constant(args[0], first.constant)]
    plain = _plaintext(scheme, first.plains[0], operands)
    control.advance()
    return [scheme.load_addend(plain, first.level)]


def load_factor(scheme: Scheme, plain: Words, level: int, times: complex | None) -> Factor:
    """A plaintext from a file as a factor, and multiplied by a number first if there is one."""
    scaled = plain if times is None else _in_ntt_form(scheme).scaled([plain], times)
    return scheme.load_factor(scaled, level)


def _factor(scheme: Scheme, plain: Plain, level: int, operands: Operands) -> Factor:
    match plain:
        case str():
            return operands.factor(plain, level)
        case Scaled((str() as name,), times):
            return operands.factor(name, level, times)
    return scheme.load_factor(_plaintext(scheme, plain, operands), level)


def _plaintext(scheme: Scheme, plain: Plain, operands: Operands) -> Plaintext:
    if isinstance(plain, Scaled):
        sources = [_plaintext(scheme, source, operands) for source in plain.sources]
        return _in_ntt_form(scheme).scaled(sources, plain.times)
    return operands.plaintext(plain) if isinstance(plain, str) else scheme.encode(*plain)


def _in_ntt_form(scheme: Scheme) -> NttScheme:
    """Only such a scheme's plans have the nodes that come here."""
    assert isinstance(scheme, NttScheme)
    return scheme
