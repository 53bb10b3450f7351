"""Circuits run in this process on SEAL's ciphertexts, and the same circuits on plain integers."""

import functools

import numpy as np

from ciphermill_core.control import Control
from ciphermill_core.fv.scheme import FvScheme
from ciphermill_core.rlwe import formats
from ciphermill_core.rlwe.circuit.plan import plan_circuit
from ciphermill_core.rlwe.circuit.run import LoadedOperands, run_plan
from ciphermill_core.rlwe.circuit.steps import Constant, Input
from tests.support.backends import backend
from tests.support.seal import SealSession


class Bench:
    """SEAL makes the keys and the inputs, and decrypts the results."""

    def __init__(self, backend_name, n, bits, t):
        self.seal = SealSession(n, bits, t)
        self.params = formats.load_params(self.seal.params_bytes)
        self.engine = backend(backend_name).ring(self.params)
        self.scheme = FvScheme(self.params, self.engine)
        self.relin = self.engine.load_key(
            formats.load_relin_key(self.seal.relin_bytes, self.params)
        )
        self.galois_keys = self.seal.galois_keys()
        keys = formats.load_galois_keys(self.galois_keys.to_string(), self.params)
        self.galois = {element: self.engine.load_key(key) for element, key in keys.items()}

    def run(self, steps, outputs, ciphertexts, plaintexts=None, control=None):
        """Each output's bytes and estimated budget. Inputs are SEAL's bytes, by name."""
        params, steps, control = self.params, list(steps), control or Control()
        words = {n: formats.load_ciphertext(data, params) for n, data in ciphertexts.items()}
        words |= {n: formats.load_plaintext(data, params) for n, data in (plaintexts or {}).items()}
        shapes = {name: Input.of(value) for name, value in words.items()}
        plan = plan_circuit(
            params, shapes, steps, outputs, has_relin_key=True, galois_elements=self.galois
        )
        operands = LoadedOperands(self.scheme, words, self.relin, self.galois)
        control.begin(plan.work)
        return [
            (b"".join(formats.save_ciphertext(words, params)), budget)
            for words, budget in run_plan(self.scheme, plan, operands, control)
        ]


@functools.cache
def bench(backend_name="native", n=1024, bits=(45, 45, 45, 45, 45, 46), t=12289):
    return Bench(backend_name, n, bits, t)


def in_the_clear(steps, values, t):
    """Every value of a circuit whose steps are in order, slot by slot."""
    values = {name: np.array(v, object) for name, v in values.items()}
    n = len(next(iter(values.values())))

    def argument(arg):
        if not isinstance(arg, Constant):
            return values[arg]
        given = [*arg.values, *[0] * n][:n] if arg.in_slots else [arg.values[0]] * n
        return np.array(given, object)

    for step in steps:
        x, *rest = args = list(map(argument, step.args))
        match step.op.removesuffix("_plain"):
            case "add":
                result = sum(args)
            case "sub":
                result = x - rest[0]
            case "negate":
                result = -x
            case "multiply" | "square":
                result = x * args[-1]
            case "dot":
                result = sum(a * b for a, b in zip(args[::2], args[1::2], strict=True))
            case "rotate_rows":
                result = np.roll(x.reshape(2, -1), -step.steps, axis=1).ravel()
            case "rotate_columns":
                result = np.roll(x, n // 2)
            case "sum_slots":
                result = np.full(n, x.sum(), object)
            case "relinearize" | "mod_switch_to_next" | "mod_switch_to":
                result = x
        values[step.out] = result % t
    return {name: value.tolist() for name, value in values.items()}
