"""Runs a plan on a backend, freeing each value after its last use."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ciphermill_core.backends.fv_engine import AnyFvEngine, Handle, Words
from ciphermill_core.control import Control
from ciphermill_core.fv import crt, linear, noise, ntt, slots
from ciphermill_core.fv.circuit.nodes import Node, Plain, Plan
from ciphermill_core.fv.circuit.schedule import AHEAD_BYTES, batches
from ciphermill_core.fv.circuit.steps import Constant
from ciphermill_core.fv.params import FvParams

_ON_BACKEND = ("products", "relinearize", "galois", "dot")


@dataclass(frozen=True)
class Value:
    """A ciphertext and its estimated noise."""

    words: Words
    noise: float


@dataclass(frozen=True)
class Factor:
    """A plaintext as a backend multiplies by it, and the bits of noise that this adds."""

    handle: Handle
    growth: float

    @classmethod
    def load(cls, engine: AnyFvEngine, plain: Words, level: int) -> "Factor":
        growth = noise.NoiseModel(engine.params).plain_growth(plain)
        return cls(engine.load_plain(plain if plain.ndim == 1 else plain[:level], level), growth)

    @property
    def nbytes(self) -> int:
        return self.handle.nbytes


@dataclass(frozen=True)
class Operands:
    """Where a run gets its inputs, by name. Each is asked for only when it is needed."""

    ciphertext: Callable[[str], Value]
    plaintext: Callable[[str], Words]
    factor: Callable[[str, int], Factor]
    relin_key: Handle | None
    galois_keys: Mapping[int, Handle]


def run_plan(engine: AnyFvEngine, plan: Plan, operands: Operands, control: Control) -> list[Value]:
    """The outputs, in order. Progress is counted in the nodes that the backend computes."""
    params, values = engine.params, dict[Node, Value]()
    evaluator = _Evaluator(engine, operands, values, control)
    readers = Counter(arg for node in plan.nodes for arg in node.args) + Counter(plan.outputs)
    control.begin(sum(node.op in _ON_BACKEND for node in plan.nodes))

    def read_inputs(nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node not in values:
                values[node] = operands.ciphertext(node.name)

    for batch in batches(plan, ahead=AHEAD_BYTES // (16 * params.top_level * params.n)):
        control.check()
        read_inputs(arg for node in batch for arg in node.args)
        values.update(zip(batch, evaluator.compute(batch), strict=True))
        for arg in (arg for node in batch for arg in node.args):
            readers[arg] -= 1
            if not readers[arg]:
                del values[arg]
    read_inputs(plan.outputs)
    return [values[node] for node in plan.outputs]


class _Evaluator:
    def __init__(
        self,
        engine: AnyFvEngine,
        operands: Operands,
        values: Mapping[Node, Value],
        control: Control,
    ) -> None:
        self._engine, self._operands, self._values = engine, operands, values
        self._control = control
        self._params = engine.params
        self._model = noise.NoiseModel(engine.params)

    def compute(self, batch: Sequence[Node]) -> list[Value]:
        first = batch[0]
        if first.op == "dot":
            return self._dots(batch)
        results = self._keyed(batch) if first.op in _ON_BACKEND else [self._linear(first)]
        return [Value(words, self._noise(node)) for node, words in zip(batch, results, strict=True)]

    def _keyed(self, batch: Sequence[Node]) -> list[Words]:
        first, engine, relin_key = batch[0], self._engine, self._operands.relin_key
        args = [self._args(node) for node in batch]
        if first.op == "products":
            sums = [list(zip(words[::2], words[1::2], strict=True)) for words in args]
            return engine.multiply(sums, relin_key if first.parts == 2 else None, self._control)
        ciphertexts = [words[0] for words in args]
        if first.op == "relinearize":
            return engine.relinearize(ciphertexts, relin_key, self._control)
        key = self._operands.galois_keys[first.element]
        return engine.apply_galois(ciphertexts, first.element, key, self._control)

    def _dots(self, batch: Sequence[Node]) -> list[Value]:
        rows = [[self._factor(plain, node.level) for plain in node.plains] for node in batch]
        handles = [[factor.handle for factor in row] for row in rows]
        results = self._engine.dot_plain(self._args(batch[0]), handles, self._control)
        noises = [self._values[arg].noise for arg in batch[0].args]
        return [
            Value(words, noise.total(v + f.growth for v, f in zip(noises, row, strict=True)))
            for words, row in zip(results, rows, strict=True)
        ]

    def _linear(self, node: Node) -> Words:
        params, args = self._params, self._args(node)
        match node.op:
            case "add":
                return self._engine.add(*args)
            case "sub":
                return self._engine.subtract(*args)
            case "negate":
                return linear.negate(args[0], params)
            case "switch":
                return self._engine.switch_down(args[0], node.level)
        return linear.scale_plain(self._coefficients(node.plains[0]), node.level, params)

    def _noise(self, node: Node) -> float:
        model, level = self._model, node.level
        terms = [self._values[arg].noise for arg in node.args]
        if node.op == "products":
            terms = list(map(model.product, terms[::2], terms[1::2]))
        if node.op in _ON_BACKEND:
            terms.append(model.key_switch(level))
        elif node.op == "switch":
            terms.append(model.rounding(level, node.parts))
        elif node.op == "plain":
            terms.append(model.rounding(level, parts=1))
        return noise.total(terms)

    def _args(self, node: Node) -> list[Words]:
        return [self._values[arg].words for arg in node.args]

    def _factor(self, plain: Plain, level: int) -> Factor:
        if isinstance(plain, str):
            return self._operands.factor(plain, level)
        return Factor.load(self._engine, _encode(plain, self._params), level)

    def _coefficients(self, plain: Plain) -> Words:
        params = self._params
        if isinstance(plain, Constant):
            return _encode(plain, params)
        words = self._operands.plaintext(plain)
        if words.ndim == 1:
            return words
        primes = params.primes[: params.lowest_level]
        lifted, q = (
            crt.compose(ntt.inverse(words[: len(primes)], primes), primes),
            math.prod(primes),
        )
        return np.array([(c - q * (2 * c > q)) % params.t for c in map(int, lifted)], np.uint64)


def _encode(constant: Constant, params: FvParams) -> Words:
    if constant.in_slots:
        return slots.encode(params, constant.values)
    plain = np.zeros(params.n, np.uint64)
    plain[: len(constant.values)] = [value % params.t for value in constant.values]
    return plain
