"""What the FV operations share."""

import dataclasses
import math
from typing import Any, Literal

from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.requests import StrictModel
from ciphermill_core.evaluator.run import JobWarning, Run
from ciphermill_core.fv.scheme import FvScheme
from ciphermill_core.rlwe import checks, formats
from ciphermill_core.rlwe.circuit.nodes import WORD_BYTES
from ciphermill_core.rlwe.circuit.steps import Input
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.rlwe.security import security_warning
from ciphermill_core.seal.container import COMPRESSIONS, VERSIONS


class OutputFormat(StrictModel):
    """How outputs are written. Every SEAL from 3.6 on loads the default."""

    version: Literal[VERSIONS] = "3.6"  # type: ignore[valid-type]
    compression: Literal[COMPRESSIONS] = "none"  # type: ignore[valid-type]


def load_params(inputs: Inputs, object_id: str) -> RlweParams:
    return inputs.cached(object_id, formats.load_params)


def check_object(inputs: Inputs, object_id: str, kind: str, params: RlweParams) -> int | None:
    """Check that the object is of this kind and for these parameters, and return its level."""
    return inputs.check(object_id, lambda summary: checks.check_summary(summary, kind, params))


def shape_of(inputs: Inputs, object_id: str, params: RlweParams) -> Input:
    """Check that the object is a ciphertext for these parameters, and return its shape."""
    level = check_object(inputs, object_id, "ciphertext", params)
    return Input(level, inputs.summary(object_id).parts or 2)


def scheme_for(run: Run, params: RlweParams) -> FvScheme:
    return run.cached(params, lambda: FvScheme(params, run.backend.ring(params)))


def security_warnings(params: RlweParams) -> list[JobWarning]:
    detail = security_warning(params)
    return [] if detail is None else [JobWarning(code="low-security", detail=detail)]


def params_to_json(params: RlweParams) -> dict[str, Any]:
    return {field.name: getattr(params, field.name) for field in dataclasses.fields(params)}


def params_from_json(fields: dict[str, Any]) -> RlweParams:
    return RlweParams(**{**fields, "primes": tuple(fields["primes"])})


def ciphertext_bytes(params: RlweParams, level: int) -> int:
    return 2 * level * params.n * WORD_BYTES


def key_bytes(params: RlweParams) -> int:
    """The size of one key-switching key."""
    return len(params.digits(params.top_level)) * ciphertext_bytes(params, len(params.key_primes))


def multiply_seconds(params: RlweParams, level: int) -> float:
    """A rough time for a product with its relinearisation, by counting transforms."""
    transforms = 14 * level + (len(params.digits(level)) + 2) * (level + 1)
    size = params.n if params.negacyclic else 2 * params.n
    return transforms * size * math.log2(size) * 3e-10
