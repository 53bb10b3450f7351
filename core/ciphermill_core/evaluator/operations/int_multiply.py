"""`int.multiply`: a·b, or a·b modulo a third integer."""

from collections.abc import Iterator
from typing import Literal

from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.operation import Estimate, Operation, Reference, Unit
from ciphermill_core.evaluator.operations import integer_common
from ciphermill_core.evaluator.requests import JobRequest, ObjectId
from ciphermill_core.evaluator.run import Run
from ciphermill_core.integer import multiply
from ciphermill_core.summary import Summary

# Seconds and bytes of memory for each byte of a product.
_BYTE_S = 1e-8
_WORKING_COPIES = 16
# A modulus of this many bytes is read before the job is accepted.
_QUICK_BYTES = 1 << 16


class IntMultiplyRequest(JobRequest):
    """Multiplies unsigned integers of up to 2^28 bits, as raw bytes, lowest first. One output."""

    op: Literal["int.multiply"]
    a: ObjectId
    b: ObjectId
    modulus: ObjectId | None = None


class IntMultiply(Operation[IntMultiplyRequest]):
    name = "int.multiply"
    request_type = IntMultiplyRequest
    gmpy2_slowdown = 3

    def references(self, request: IntMultiplyRequest) -> Iterator[Reference]:
        for field in ("a", "b", "modulus"):
            if object_id := getattr(request, field):
                yield Reference(field, object_id, "integer")

    def estimate(self, request: IntMultiplyRequest, inputs: Inputs) -> Estimate:
        def size(object_id: str) -> int:
            return inputs.check(object_id, lambda _: multiply.check_size(inputs.size(object_id)))

        product = size(request.a) + size(request.b)
        modulus = size(request.modulus) if request.modulus else 0
        if request.modulus and modulus <= _QUICK_BYTES:
            inputs.load(request.modulus, multiply.load_modulus)
        return Estimate(
            outputs=1,
            output_bytes=modulus or product,
            memory_bytes=_WORKING_COPIES * (product + modulus),
            own_s=product * _BYTE_S * (4 if modulus else 1),
            units=[],
        )

    def run(self, request: IntMultiplyRequest, run: Run) -> list[Unit]:
        engine = run.backend.integers()
        loaded = run.inputs.load_many([request.a, request.b], multiply.load_operand)
        a, b, modulus = loaded[request.a], loaded[request.b], None
        if request.modulus:
            modulus = run.inputs.load(request.modulus, multiply.load_modulus)
        with run.computing():
            result = multiply.multiply(engine, a, b, modulus, run.control)
        run.emit([multiply.save_result(result)], Summary("integer"))
        lengths = [*sorted((a.bit_length(), b.bit_length())), (modulus or 0).bit_length()]
        return [Unit(args={"bits": list(map(_rounded, lengths)), "square": a is b}, count=1)]

    def time_unit(self, unit: Unit, run: Run) -> float:
        a, b, modulus = unit.args["bits"]
        return integer_common.timer(run).multiply(a, b, modulus, square=unit.args["square"])


def _rounded(bits: int) -> int:
    """Down by under 1/64, so that operands of nearly one length share a measurement."""
    dropped = max(0, bits.bit_length() - 7)
    return bits >> dropped << dropped
