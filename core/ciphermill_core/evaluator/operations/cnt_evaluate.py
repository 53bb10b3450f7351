"""`cnt.evaluate`: a Boolean circuit on CNT ciphertexts."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

from pydantic import Field

from ciphermill_core import bristol
from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.operation import Estimate, Operation, Reference, Unit
from ciphermill_core.evaluator.operations import integer_common
from ciphermill_core.evaluator.operations.integer_common import load_cnt_key
from ciphermill_core.evaluator.requests import JobRequest, ObjectId
from ciphermill_core.evaluator.run import Run
from ciphermill_core.integer import evaluate, formats, keys, noise
from ciphermill_core.integer.params import CNT
from ciphermill_core.integer.schedule import Kind, Schedule, schedule

# Seconds for each bit of a ciphertext. A recrypt also reads 2Θ such numbers from the key's seed.
_BIT_S: dict[Kind, float] = {"add": 2e-11, "multiply": 3e-9, "recrypt": 1.2e-7}
_SEEDED_BIT_S = 2e-11


class CntEvaluateRequest(JobRequest):
    """Runs a Bristol Fashion circuit of any depth. One input and one output a wire.

    It recrypts where a worst-case bound on the noise calls for it, so results always decrypt.
    """

    op: Literal["cnt.evaluate"]
    public_key: ObjectId
    circuit: ObjectId
    inputs: list[ObjectId] = Field(fail_fast=True)


class CntEvaluate(Operation[CntEvaluateRequest]):
    name = "cnt.evaluate"
    request_type = CntEvaluateRequest
    gmpy2_slowdown = 4

    def references(self, request: CntEvaluateRequest) -> Iterator[Reference]:
        yield Reference("public_key", request.public_key, "public_key", "cnt")
        yield Reference("circuit", request.circuit, "circuit")
        for index, object_id in enumerate(request.inputs):
            yield Reference(f"inputs[{index}]", object_id, "ciphertext", "cnt")

    def estimate(self, request: CntEvaluateRequest, inputs: Inputs) -> Estimate:
        params = CNT[integer_common.size_of_key(inputs, request.public_key, "cnt")]
        key = inputs.summary(request.public_key)
        for object_id in dict.fromkeys(request.inputs):
            inputs.check(object_id, partial(keys.require_same_key, key=key))
        # Only a ciphertext's own header holds its noise. That of a fresh one is near the most.
        circuit = _circuit(request, inputs)
        likely = schedule(params, circuit, [noise.fresh(params)] * len(request.inputs))
        bit_s = sum(seconds * likely.count(kind) for kind, seconds in _BIT_S.items())
        bit_s += likely.count("recrypt") * 2 * params.secret_bits * _SEEDED_BIT_S
        return Estimate(
            outputs=len(likely.outputs),
            output_bytes=len(likely.outputs) * params.gamma // 8,
            memory_bytes=evaluate.working_bytes(params, likely),
            own_s=bit_s * params.gamma,
            units=_units(request, params.name, likely),
            warnings=integer_common.security_warnings(params),
        )

    def run(self, request: CntEvaluateRequest, run: Run) -> list[Unit]:
        engine = run.backend.integers()
        key = run.inputs.cached(request.public_key, load_cnt_key)
        circuit = _circuit(request, run.inputs)
        loaded = run.inputs.load_many(request.inputs, partial(formats.load_ciphertext, key=key))
        inputs = [loaded[object_id] for object_id in request.inputs]
        plan = schedule(key.params, circuit, [each.noise_bits for each in inputs])
        with run.computing():
            outputs = evaluate.evaluate(engine, key, plan, inputs, run.control)
        run.metrics |= {
            "multiplications": plan.count("multiply"),
            "recrypts": plan.count("recrypt"),
            "noise_bits": 0,
            "failure_probability": noise.FAILURE_PROBABILITY,
        }
        integer_common.emit_ciphertexts(run, outputs)
        return _units(request, key.params.name, plan)

    def time_unit(self, unit: Unit, run: Run) -> float:
        timer = integer_common.timer(run)
        steps = {"add": timer.xor, "multiply": timer.product, "recrypt": timer.recrypt}
        return steps[unit.args["step"]](run.inputs.cached(unit.objects[0], load_cnt_key))


def _circuit(request: CntEvaluateRequest, inputs: Inputs) -> bristol.Circuit:
    return inputs.once(request, lambda: inputs.load(request.circuit, bristol.parse))


def _units(request: CntEvaluateRequest, size: str, plan: Schedule) -> list[Unit]:
    return [
        Unit(args={"size": size, "step": kind}, count=count, objects=[request.public_key])
        for kind in _BIT_S
        if (count := plan.count(kind))
    ]
