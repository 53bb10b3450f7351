"""`poly.multiply`: a·b modulo f and q."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, StrictInt, StringConstraints

from ciphermill_core.buffers import Buffer, Words
from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.operation import Estimate, Operation, Reference, Unit
from ciphermill_core.evaluator.requests import JobRequest, ObjectId
from ciphermill_core.evaluator.run import Run
from ciphermill_core.poly import arrays, multiply
from ciphermill_core.ring import limbs
from ciphermill_core.summary import Summary

# A baseline is timed on operands of at most this many words each, and scaled.
_MOST_TIMED_WORDS = 1 << 18
# An f of this many bytes is parsed before the job is accepted.
_QUICK_BYTES = 1 << 16
_WORKING_COPIES = 16


class PolyMultiplyRequest(JobRequest):
    """Multiplies two polynomials modulo a monic f and any q. One output, a JSON array."""

    op: Literal["poly.multiply"]
    a: ObjectId
    b: ObjectId
    f: ObjectId
    q: Annotated[str, StringConstraints(max_length=arrays.MAX_DIGITS)] | StrictInt = Field(
        description="In decimal, from 2 to 2^4096."
    )


class PolyMultiply(Operation[PolyMultiplyRequest]):
    name = "poly.multiply"
    request_type = PolyMultiplyRequest
    gmpy2_slowdown = 10

    def references(self, request: PolyMultiplyRequest) -> Iterator[Reference]:
        for field in "abf":
            yield Reference(field, getattr(request, field), "polynomial")

    def estimate(self, request: PolyMultiplyRequest, inputs: Inputs) -> Estimate:
        q = arrays.parse_modulus(request.q)
        if inputs.size(request.f) <= _QUICK_BYTES:
            inputs.load(request.f, partial(_load_modulus, q=q))
        # A coefficient takes at least two bytes of an array.
        a, b, f = (
            min(inputs.size(i) // 2 + 1, arrays.MAX_DEGREE + 1)
            for i in (request.a, request.b, request.f)
        )
        words = max(a, b, f) * limbs.count(q)
        return Estimate(
            outputs=1,
            output_bytes=f * (len(str(q)) + 3),
            memory_bytes=_WORKING_COPIES * 8 * words,
            own_s=words * math.log2(2 * words) * 2e-8,
            units=[],
        )

    def run(self, request: PolyMultiplyRequest, run: Run) -> list[Unit]:
        q = arrays.parse_modulus(request.q)
        f = run.inputs.load(request.f, partial(_load_modulus, q=q))
        a, b = (run.inputs.load(i, partial(arrays.load, q=q)) for i in (request.a, request.b))
        with run.computing():
            product = multiply.multiply(run.backend, a, b, f, q, run.control)
        run.emit(arrays.save(product), Summary("polynomial"))
        args = {"bits": (q - 1).bit_length(), "shape": [len(a), len(b), len(f)]}
        return [Unit(args=args | {"negacyclic": multiply.is_negacyclic(f)}, count=1)]

    def time_unit(self, unit: Unit, run: Run) -> float:
        q, shape = 2 ** unit.args["bits"], unit.args["shape"]
        shrink: int = 1 << ((max(shape) * limbs.count(q) - 1) // _MOST_TIMED_WORDS).bit_length()
        rng = np.random.default_rng(0)
        a, b, low = (_random(max(1, n // shrink), q, rng) for n in (*shape[:2], shape[2] - 1))
        one = limbs.from_integers([1], q)
        f = np.concatenate([limbs.resized(one, len(low)) if unit.args["negacyclic"] else low, one])
        return shrink * run.least_time(
            lambda: multiply.multiply(run.backend, a, b, f, q, run.control)
        )


def _load_modulus(data: Buffer, q: int) -> Words:
    f = arrays.load(data, q)
    multiply.check_modulus(f)
    return f


def _random(length: int, power_of_two: int, rng: np.random.Generator) -> Words:
    mask = limbs.from_integers([-1], power_of_two)
    return rng.integers(0, 2**64, (length, mask.size), np.uint64) & mask
