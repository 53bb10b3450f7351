"""What a circuit costs, as counts of a few pieces of work that can each be timed alone."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from ciphermill_core.evaluator.operation import Unit
from ciphermill_core.evaluator.operations import fv_common
from ciphermill_core.evaluator.run import Run
from ciphermill_core.fv import samples
from ciphermill_core.fv.circuit.nodes import Plan
from ciphermill_core.fv.params import FvParams

# Each piece's rough time, as a share of a relinearised product's. A sum of products is one
# `product` and a `term` for each further pair; `dot` and `dot-term` divide a plain sum likewise.
_SHARES = {
    "product": 0.7,
    "term": 0.4,
    "key-switch": 0.3,
    "dot": 0.15,
    "dot-term": 0.01,
    "add": 0.03,
    "drop-prime": 0.2,
}


def units(plan: Plan, params: FvParams) -> list[Unit]:
    pieces = Counter[tuple[str, int]]()
    dotted = set()
    for node in plan.nodes:
        match node.op:
            case "products":
                pieces["product", node.level] += 1
                pieces["term", node.level] += len(node.args) // 2 - 1
                pieces["key-switch", node.level] += node.parts == 2
            case "relinearize" | "galois":
                pieces["key-switch", node.level] += 1
            case "dot":
                # Rows over the same ciphertexts share the work of preparing them.
                pieces["dot", node.level] += 1 if node.args in dotted else len(node.args)
                pieces["dot-term", node.level] += (len(node.args) - 1) * (node.args in dotted)
                dotted.add(node.args)
            case "switch":
                pieces.update(("drop-prime", k + 1) for k in range(node.level, node.args[0].level))
            case "add" | "sub" | "negate" | "plain":
                pieces["add", node.level] += 1
    described = fv_common.params_to_json(params)
    return [
        Unit(args={"params": described, "piece": piece, "level": level}, count=count)
        for (piece, level), count in pieces.items()
        if count
    ]


def rough_seconds(unit: Unit, params: FvParams) -> float:
    product = fv_common.multiply_seconds(params, unit.args["level"])
    return unit.count * _SHARES[unit.args["piece"]] * product


def time_unit(unit: Unit, run: Run) -> float:
    params, level = fv_common.params_from_json(unit.args["params"]), unit.args["level"]
    engine, control = fv_common.engine_for(run, params), run.control
    rng = np.random.default_rng(0)
    a, b = (samples.random_ciphertext(params, level, rng) for _ in range(2))

    def added(work: Callable[[int], object]) -> float:
        """What a second of something takes beyond the first."""
        return max(0.0, run.least_time(lambda: work(2)) - run.least_time(lambda: work(1)))

    match unit.args["piece"]:
        case "product":
            return run.least_time(lambda: engine.multiply([[(a, b)]], None, control))
        case "term":
            pairs = [(a, b), (b.copy(), a.copy())]
            return added(lambda count: engine.multiply([pairs[:count]], None, control))
        case "key-switch":
            key, three = (
                engine.load_key(samples.random_key(params, rng)),
                np.concatenate([a, b[:1]]),
            )
            return run.least_time(lambda: engine.relinearize([three], key, control))
        case "dot" | "dot-term":
            plain = engine.load_plain(rng.integers(0, params.t, params.n, np.uint64), level)
            if unit.args["piece"] == "dot":
                return run.least_time(lambda: engine.dot_plain([a], [[plain]], control))
            return added(lambda rows: engine.dot_plain([a, b], [[plain] * 2] * rows, control)) / 2
        case "drop-prime":
            return run.least_time(lambda: engine.switch_down(a, level - 1))
    return run.least_time(lambda: engine.add(a, b))
