"""What the operations of FV, BGV and CKKS share."""

import dataclasses
import math
from contextlib import suppress
from typing import Any, Literal

from ciphermill_core.bgv.known_answers import check_bgv
from ciphermill_core.bgv.scheme import BgvScheme
from ciphermill_core.ckks.known_answers import check_ckks
from ciphermill_core.ckks.scheme import CkksScheme
from ciphermill_core.errors import UnsupportedError
from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.requests import StrictModel
from ciphermill_core.evaluator.run import JobWarning, Run
from ciphermill_core.fv.scheme import FvScheme
from ciphermill_core.rlwe import checks, formats
from ciphermill_core.rlwe.circuit.nodes import WORD_BYTES
from ciphermill_core.rlwe.circuit.steps import Input
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.rlwe.scheme import Scheme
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
    summary = inputs.summary(object_id)
    return Input(level, summary.parts or 2, checks.scale_of(summary))


def scheme_for(run: Run, params: RlweParams) -> Scheme:
    return run.cached(params, lambda: _make_scheme(run, params))


def _make_scheme(run: Run, params: RlweParams) -> Scheme:
    """A backend gives FV's known answer when it starts, and the others' at their first use."""
    ring = run.backend.ring(params)
    if params.scheme == "fv":
        return FvScheme(params, ring)
    kind, check = (BgvScheme, check_bgv) if params.scheme == "bgv" else (CkksScheme, check_ckks)
    scheme = kind(params, ring)
    with suppress(UnsupportedError):
        run.cached(check, lambda: check(run.backend))
    run.backend.take_usage()
    return scheme


def security_warnings(params: RlweParams) -> list[JobWarning]:
    detail = security_warning(params)
    return [] if detail is None else [JobWarning(code="low-security", detail=detail)]


def params_to_json(params: RlweParams) -> dict[str, Any]:
    """FV's have no `scheme`, so that the timings which are stored under them still apply."""
    fields = {field.name: getattr(params, field.name) for field in dataclasses.fields(params)}
    return {name: value for name, value in fields.items() if value != "fv"}


def params_from_json(fields: dict[str, Any]) -> RlweParams:
    return RlweParams(**{**fields, "primes": tuple(fields["primes"])})


def ciphertext_bytes(params: RlweParams, level: int) -> int:
    return 2 * level * params.n * WORD_BYTES


def key_bytes(params: RlweParams) -> int:
    """The size of one key-switching key."""
    return len(params.digits(params.top_level)) * ciphertext_bytes(params, len(params.key_primes))


def multiply_seconds(params: RlweParams, level: int) -> float:
    """A rough time for FV's product with its relinearisation."""
    return (14 * level + key_switch_transforms(params, level)) * transform_seconds(params)


def key_switch_transforms(params: RlweParams, level: int) -> int:
    return (len(params.digits(level)) + 2) * (level + 1)


def transform_seconds(params: RlweParams) -> float:
    """A rough time for one row's transform."""
    size = params.n if params.negacyclic else 2 * params.n
    return size * math.log2(size) * 3e-10
