"""`fv.multiply`: the product of each pair of ciphertexts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field

from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.operation import Estimate, Operation, Reference, Unit
from ciphermill_core.evaluator.operations import fv_common
from ciphermill_core.evaluator.operations.fv_common import OutputFormat
from ciphermill_core.evaluator.requests import JobRequest, ObjectId
from ciphermill_core.evaluator.run import Run
from ciphermill_core.evaluator.splitting import split_field
from ciphermill_core.fv import formats, samples
from ciphermill_core.fv.multiply import multiply_pairs
from ciphermill_core.fv.params import FvParams

# The operands of one chunk of a batch, if the threads need no more than that.
_CHUNK_BYTES = 8 << 20


class FvMultiplyRequest(JobRequest):
    """Multiplies FV ciphertexts and relinearises the products. One output a pair."""

    op: Literal["fv.multiply"]
    params: ObjectId
    relin_keys: ObjectId
    pairs: list[tuple[ObjectId, ObjectId]] = Field(min_length=1, fail_fast=True)
    format: OutputFormat = OutputFormat()


class FvMultiply(Operation[FvMultiplyRequest]):
    name = "fv.multiply"
    request_type = FvMultiplyRequest
    gmpy2_slowdown = 100

    def references(self, request: FvMultiplyRequest) -> Iterator[Reference]:
        yield Reference("params", request.params, "params", "fv")
        yield Reference("relin_keys", request.relin_keys, "relin_keys", "fv")
        for index, pair in enumerate(request.pairs):
            for side, operand in enumerate(pair):
                yield Reference(f"pairs[{index}][{side}]", operand, "ciphertext", "fv")

    def estimate(self, request: FvMultiplyRequest, inputs: Inputs) -> Estimate:
        params = fv_common.load_params(inputs, request.params)
        fv_common.check_object(inputs, request.relin_keys, "relin_keys", params)
        level_of = {
            operand: fv_common.check_object(inputs, operand, "ciphertext", params) or 0
            for operand in dict.fromkeys(_operands(request.pairs))
        }
        kinds = Counter((min(level_of[a], level_of[b]), a == b) for a, b in request.pairs)
        levels = [level for level, _ in kinds.elements()]
        return Estimate(
            outputs=len(request.pairs),
            output_bytes=sum(fv_common.ciphertext_bytes(params, level) for level in levels),
            memory_bytes=3 * fv_common.key_bytes(params)
            + 32 * fv_common.ciphertext_bytes(params, params.top_level),
            own_s=sum(fv_common.multiply_seconds(params, k) * n for (k, _), n in kinds.items()),
            units=[_unit(params, *kind, count) for kind, count in kinds.items()],
            batch_key=f"{request.params} {request.relin_keys} {request.format}",
            warnings=fv_common.security_warnings(params),
        )

    def is_small(self, request: FvMultiplyRequest) -> bool:
        return len(request.pairs) <= 8

    def merge(self, requests: Sequence[FvMultiplyRequest]) -> FvMultiplyRequest:
        pairs = [pair for request in requests for pair in request.pairs]
        return requests[0].model_copy(update={"pairs": pairs})

    def split(self, request: FvMultiplyRequest, count: int) -> list[FvMultiplyRequest]:
        return split_field(request, "pairs", count)

    def run(self, request: FvMultiplyRequest, run: Run) -> None:
        params = fv_common.load_params(run.inputs, request.params)
        engine = fv_common.engine_for(run, params)
        key = fv_common.relin_key(run, engine, request.relin_keys)
        parse = partial(formats.load_ciphertext, params=params)

        def multiply(pairs: Sequence[tuple[str, str]]) -> None:
            loaded = run.inputs.load_many(_operands(pairs), parse)
            with run.computing():
                operands = [(loaded[a], loaded[b]) for a, b in pairs]
                products = multiply_pairs(engine, operands, key, run.control)
            for product in products:
                fv_common.emit_ciphertext(run, product, params, request.format)

        run.control.begin(len(request.pairs))
        step = _chunk_pairs(params, run.backend.threads)
        for start in range(0, len(request.pairs), step):
            multiply(request.pairs[start : start + step])

    def time_unit(self, unit: Unit, run: Run) -> float:
        params = fv_common.params_from_json(unit.args["params"])
        engine = fv_common.engine_for(run, params)
        rng = np.random.default_rng(0)
        key = engine.load_key(samples.random_key(params, rng))
        a, b = (samples.random_ciphertext(params, unit.args["level"], rng) for _ in range(2))
        pair = (a, a if unit.args["square"] else b)
        return run.least_time(lambda: multiply_pairs(engine, [pair], key, run.control))


def _operands(pairs: Sequence[tuple[str, str]]) -> list[str]:
    return [operand for pair in pairs for operand in pair]


def _unit(params: FvParams, level: int, square: bool, count: int) -> Unit:
    args = {"params": fv_common.params_to_json(params), "level": level, "square": square}
    return Unit(args=args, count=count)


def _chunk_pairs(params: FvParams, threads: int) -> int:
    """Pairs to hold at once: a multiple of the threads, unless one pair alone is large."""
    fitting = _CHUNK_BYTES // (2 * fv_common.ciphertext_bytes(params, params.top_level))
    return threads * max(1, fitting // threads) if fitting else 1
