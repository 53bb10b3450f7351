"""What a circuit costs, as counts of a few pieces of work that can each be timed alone."""

import math
from collections import Counter
from collections.abc import Callable, Container

import numpy as np

from ciphermill_core.control import Control
from ciphermill_core.evaluator.operation import Unit
from ciphermill_core.evaluator.operations import rlwe_common
from ciphermill_core.evaluator.run import Run
from ciphermill_core.limits import MIB
from ciphermill_core.ring import samples
from ciphermill_core.rlwe import plaintexts, slots
from ciphermill_core.rlwe.circuit.nodes import WORD_BYTES, CircuitPlan, Scaled, lasting
from ciphermill_core.rlwe.circuit.steps import Constant
from ciphermill_core.rlwe.linear.diagonals import Diagonal
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.rlwe.scheme import NttScheme

# Each piece's rough time under FV, as a share of a whole product's. A sum of products is one
# `product` and a `term` for each further pair; `dot` and `dot-term` divide a plain sum likewise.
# An `addend` is a plaintext scaled for an addition, and a `factor` one transformed for a product.
_SHARES = {
    "product": 0.7,
    "term": 0.4,
    "key-switch": 0.3,
    "dot": 0.15,
    "dot-term": 0.01,
    "add": 0.03,
    "drop-prime": 0.2,
    "addend": 0.25,
    "factor": 0.3,
}
# In NTT form: about as long as so many transforms, for each prime. A key switch is counted apart.
_NTT_TRANSFORMS = {
    "product": 3,
    "term": 3,
    "dot": 2,
    "dot-term": 2,
    "add": 1,
    "constant": 1,
    "drop-prime": 3,
    "addend": 10,
    "factor": 10,
}
# Pieces that take as long at any level, in seconds for each of n·log2(n): putting a constant's
# values in slots, and finding the coefficients of a plaintext in NTT form.
_TRANSFORM_SECONDS = {"encode": 6e-9, "from-ntt": 8e-8}
# Diagonals that take more than this are not counted on to be in the cache. One batch holds at most
# so many of them.
_CACHED_BYTES, _DIAGONALS_AT_ONCE = 256 * MIB, 2048


def units(
    plan: CircuitPlan, params: RlweParams, in_ntt_form: Container[str], control: Control
) -> list[Unit]:
    pieces = Counter[tuple[str, int]]()
    dotted = set()
    for node in control.checking(plan.nodes):
        # Inline constants are prepared each time that they are used. Stored factors are cached.
        for plain in node.plains:
            sources = plain.sources if isinstance(plain, Scaled) else (plain,)
            for source in sources if params.t else ():  # CKKS's `addend` and `factor` encode too.
                if isinstance(source, str):
                    transformed = node.op == "plain" and source in in_ntt_form
                    pieces["from-ntt", params.top_level] += transformed
                elif isinstance(source, Constant):
                    pieces["encode", params.top_level] += source.in_slots
            pieces["factor", node.level] += node.op == "dot" and not lasting(plain)
        match node.op:
            case "products":
                level = node.args[0].level
                pieces["product", level] += 1
                pieces["term", level] += len(node.args) // 2 - 1
                pieces["key-switch", level] += node.parts == 2
                pieces["drop-prime", level] += node.rescales
            case "relinearize" | "galois" | "shared galois":
                pieces["key-switch", node.level] += 1
            case "dot":
                # Rows over the same ciphertexts share the work of preparing them.
                pieces["dot", node.level] += 1 if node.args in dotted else len(node.args)
                pieces["dot-term", node.level] += (len(node.args) - 1) * (node.args in dotted)
                dotted.add(node.args)
            case "switch" if params.scheme == "ckks":  # It only leaves residues out.
                pieces["add", node.level] += 1
            case "times" | "plus":
                pieces["constant", node.level] += 1
            case "switch" | "rescale":
                pieces.update(("drop-prime", k + 1) for k in range(node.level, node.args[0].level))
            case "plain":
                pieces["addend", node.level] += 1
            case "add" | "sub" | "negate":
                pieces["add", node.level] += 1
    described = rlwe_common.params_to_json(params)
    return [
        Unit(args={"params": described, "piece": piece, "level": level}, count=count)
        for (piece, level), count in pieces.items()
        if count
    ]


def diagonals(plan: CircuitPlan, params: RlweParams, control: Control) -> tuple[int, float]:
    """The memory that its linear maps' plaintexts take at once, and the time to encode them."""
    levels = [
        node.level
        for node in control.checking(plan.nodes)
        for plain in node.plains
        if isinstance((lasting(plain) or [None])[0], Diagonal)
    ]
    row_bytes, held = params.n * WORD_BYTES, sum(sorted(levels)[-_DIAGONALS_AT_ONCE:])
    encoded = sum(levels) if sum(levels) * row_bytes > _CACHED_BYTES else 0
    transforms = encoded * _NTT_TRANSFORMS["factor"]
    return held * row_bytes, transforms * rlwe_common.transform_seconds(params)


def rough_seconds(unit: Unit, params: RlweParams) -> float:
    if seconds := _TRANSFORM_SECONDS.get(unit.args["piece"]):
        return unit.count * seconds * params.n * math.log2(params.n)
    piece, level = unit.args["piece"], unit.args["level"]
    if not params.ntt_form:
        return unit.count * _SHARES[piece] * rlwe_common.multiply_seconds(params, level)
    if piece == "key-switch":
        transforms = rlwe_common.key_switch_transforms(params, level)
    else:
        transforms = _NTT_TRANSFORMS[piece] * level
    return unit.count * transforms * rlwe_common.transform_seconds(params)


def time_unit(unit: Unit, run: Run) -> float:
    params, level = rlwe_common.params_from_json(unit.args["params"]), unit.args["level"]
    scheme, control = rlwe_common.scheme_for(run, params), run.control
    rng = np.random.default_rng(0)
    words = [samples.random_ciphertext(params, level, rng) for _ in range(4)]
    a, b, c, d = (scheme.load(each, None) for each in words)
    plain = rng.integers(0, params.t, params.n, np.uint64) if params.t else scheme.encode([1], True)

    def added(work: Callable[[int], object]) -> float:
        """What a second of something takes beyond the first."""
        return max(0.0, run.least_time(lambda: work(2)) - run.least_time(lambda: work(1)))

    match unit.args["piece"]:
        case "product":
            return run.least_time(lambda: scheme.multiply([[(a, b)]], None, control))
        case "term":
            return added(lambda count: scheme.multiply([[(a, b), (c, d)][:count]], None, control))
        case "key-switch":
            key = scheme.engine.load_key(samples.random_key(params, rng))
            three = scheme.load(np.concatenate([words[0], words[1][:1]]), None)
            return run.least_time(lambda: scheme.relinearize([three], key, control))
        case "dot" | "dot-term":
            factor = scheme.load_factor(plain, level)
            if unit.args["piece"] == "dot":
                return run.least_time(lambda: scheme.dot([a], [[factor]], control))
            return added(lambda rows: scheme.dot([a, b], [[factor] * 2] * rows, control)) / 2
        case "constant" if isinstance(scheme, NttScheme):
            return run.least_time(lambda: scheme.multiply_constant(a, 3))
        case "drop-prime" if isinstance(scheme, NttScheme):
            return run.least_time(lambda: scheme.divide(a, level - 1))
        case "drop-prime":
            return run.least_time(lambda: scheme.switch_down(a, level - 1))
        case "addend":
            return run.least_time(lambda: scheme.load_addend(plain, level))
        case "factor":
            return run.least_time(lambda: scheme.load_factor(plain, level))
        case "encode":
            return run.least_time(lambda: slots.encode(params, [1]))
        case "from-ntt":
            return run.least_time(lambda: plaintexts.coefficients(words[0][0], params))
    return run.least_time(lambda: scheme.add(a, b))
