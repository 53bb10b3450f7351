"""`fv.multiply`: the product of each pair of ciphertexts, as a small circuit for each few pairs."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, TypeAlias

import numpy as np
from pydantic import Field

from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.operation import Estimate, Operation, Prepared, Reference, Unit
from ciphermill_core.evaluator.operations import rlwe_common
from ciphermill_core.evaluator.operations.circuit_execution import Execution
from ciphermill_core.evaluator.operations.prepared_product import prepare_product
from ciphermill_core.evaluator.operations.rlwe_common import OutputFormat
from ciphermill_core.evaluator.requests import JobRequest, ObjectId
from ciphermill_core.evaluator.run import Run
from ciphermill_core.evaluator.splitting import split_field
from ciphermill_core.ring import samples
from ciphermill_core.rlwe.circuit.plan import plan_products
from ciphermill_core.rlwe.circuit.steps import Input
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.seal.container import Flavour

# The operands of one chunk of a batch, if the threads need no more than that.
_CHUNK_BYTES = 8 << 20
_MAX_CHUNK_PAIRS = 64
# So many pairs go together however large they are, to share each pass over a large key.
_LARGE_KEY_BYTES, _SHARING_PAIRS = 64 << 20, 4

_Pairs: TypeAlias = Sequence[tuple[str, str]]


class FvMultiplyRequest(JobRequest):
    """Multiplies FV ciphertexts and relinearises the products. One output a pair.

    Parameters with one prime can have no `relin_keys`. Their products have three parts.
    """

    op: Literal["fv.multiply"]
    params: ObjectId
    relin_keys: ObjectId | None = None
    pairs: list[tuple[ObjectId, ObjectId]] = Field(min_length=1, fail_fast=True)
    format: OutputFormat = OutputFormat()


class FvMultiply(Operation[FvMultiplyRequest]):
    name = "fv.multiply"
    request_type = FvMultiplyRequest
    gmpy2_slowdown = 100

    def references(self, request: FvMultiplyRequest) -> Iterator[Reference]:
        yield Reference("params", request.params, "params", "fv")
        if request.relin_keys:
            yield Reference("relin_keys", request.relin_keys, "relin_keys", "fv")
        for index, pair in enumerate(request.pairs):
            for side, operand in enumerate(pair):
                yield Reference(f"pairs[{index}][{side}]", operand, "ciphertext", "fv")

    def estimate(self, request: FvMultiplyRequest, inputs: Inputs) -> Estimate:
        params, shapes = inputs.once(request, lambda: _check(request, inputs))
        kinds = Counter(_shapes(request.pairs, shapes))
        output_bytes, own_s, units = 0, 0.0, []
        for kind, count in kinds.items():
            [product] = plan_products(params, (kind,), request.relin_keys is not None).outputs
            output_bytes += count * product.nbytes(params.n)
            own_s += count * rlwe_common.multiply_seconds(params, product.level)
            units.append(_unit(params, product.level, kind[1] is None, count))
        noise = _noise_class(request.pairs, shapes, inputs)
        ciphertexts = 24 + 8 * min(len(request.pairs), _pairs_sharing_key(params))
        return Estimate(
            outputs=len(request.pairs),
            output_bytes=output_bytes,
            memory_bytes=3 * rlwe_common.key_bytes(params)
            + ciphertexts * rlwe_common.ciphertext_bytes(params, params.top_level),
            own_s=own_s,
            units=units,
            batch_key=f"{request.params} {request.relin_keys} {request.format} {noise}",
            warnings=rlwe_common.security_warnings(params),
        )

    def ring(self, request: FvMultiplyRequest, inputs: Inputs) -> RlweParams:
        return rlwe_common.load_params(inputs, request.params)

    def is_small(self, request: FvMultiplyRequest) -> bool:
        return len(request.pairs) <= 8

    def merge(self, requests: Sequence[FvMultiplyRequest]) -> FvMultiplyRequest:
        pairs = [pair for request in requests for pair in request.pairs]
        return requests[0].model_copy(update={"pairs": pairs})

    def split(self, request: FvMultiplyRequest, count: int) -> list[FvMultiplyRequest]:
        return split_field(request, "pairs", count)

    def run(self, request: FvMultiplyRequest, run: Run) -> None:
        params, shapes = run.inputs.once(request, lambda: _check(request, run.inputs))
        pairs, step = request.pairs, _chunk_pairs(params, run.backend.threads)
        chunks = [pairs[start : start + step] for start in range(0, len(pairs), step)]
        has_key = request.relin_keys is not None
        plans = [plan_products(params, _shapes(chunk, shapes), has_key) for chunk in chunks]
        execution = Execution(run, params, request.format.compression)
        if request.relin_keys:
            execution.load_relin_key(request.relin_keys)
        run.control.begin(sum(plan.work for plan in plans))
        for chunk, plan in zip(chunks, plans, strict=True):
            ids = {str(i): operand for i, operand in enumerate(_operands(chunk))}
            execution.execute(plan, ids, [request.format.version] * len(chunk))
        execution.report_noise(lambda _: "a product")

    def prepare(self, request: FvMultiplyRequest, run: Run) -> Prepared | None:
        if len(request.pairs) > 1:
            return None
        params, shapes = run.inputs.once(request, lambda: _check(request, run.inputs))
        keys, output = request.relin_keys, request.format
        plan = plan_products(params, _shapes(request.pairs, shapes), keys is not None)
        ids = {str(i): operand for i, operand in enumerate(shapes)}
        flavour = Flavour(output.version, output.compression)
        return prepare_product(run, params, plan, ids, keys, flavour)

    def time_unit(self, unit: Unit, run: Run) -> float:
        params = rlwe_common.params_from_json(unit.args["params"])
        scheme, level = rlwe_common.scheme_for(run, params), unit.args["level"]
        rng, key = np.random.default_rng(0), None
        if params.switches_keys:
            key = scheme.engine.load_key(samples.random_key(params, rng))
        a, b = (scheme.load(samples.random_ciphertext(params, level, rng), None) for _ in range(2))
        pair = (a, a if unit.args["square"] else b)
        return run.least_time(lambda: scheme.multiply([[pair]], key, run.control))


def _check(request: FvMultiplyRequest, inputs: Inputs) -> tuple[RlweParams, dict[str, Input]]:
    """The parameters, and the shape of each operand."""
    params = rlwe_common.load_params(inputs, request.params)
    if request.relin_keys:
        rlwe_common.check_object(inputs, request.relin_keys, "relin_keys", params)
    operands = dict.fromkeys(_operands(request.pairs))
    return params, {operand: rlwe_common.shape_of(inputs, operand, params) for operand in operands}


def _operands(pairs: _Pairs) -> list[str]:
    return [operand for pair in pairs for operand in pair]


def _shapes(pairs: _Pairs, shapes: Mapping[str, Input]) -> tuple[tuple[Input, Input | None], ...]:
    return tuple([(shapes[a], None if a == b else shapes[b]) for a, b in pairs])


def _noise_class(pairs: _Pairs, shapes: Mapping[str, Input], inputs: Inputs) -> str:
    """Equal for jobs with the same noise estimate. Merged jobs share their metrics and warnings."""
    state = {i: f"{shape} {inputs.summary(i).noise_budget_bits}" for i, shape in shapes.items()}
    distinct = sorted({state[a] + state[b] for a, b in pairs})
    return hashlib.blake2b(" ".join(distinct).encode(), digest_size=8).hexdigest()


def _unit(params: RlweParams, level: int, square: bool, count: int) -> Unit:
    args = {"params": rlwe_common.params_to_json(params), "level": level, "square": square}
    return Unit(args=args, count=count)


def _pairs_sharing_key(params: RlweParams) -> int:
    return _SHARING_PAIRS if rlwe_common.key_bytes(params) > _LARGE_KEY_BYTES else 1


def _chunk_pairs(params: RlweParams, threads: int) -> int:
    """Pairs to hold at once: a multiple of the threads, unless one pair alone is large."""
    fitting = _CHUNK_BYTES // (2 * rlwe_common.ciphertext_bytes(params, params.top_level))
    alone = _pairs_sharing_key(params)
    return threads * max(1, min(fitting, _MAX_CHUNK_PAIRS) // threads) if fitting else alone
