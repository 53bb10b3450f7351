"""What the FV operations share."""

import dataclasses
import math
from collections.abc import Callable, Hashable
from typing import Any, Literal, NamedTuple, TypeVar, cast

from ciphermill_core.backends.fv_engine import AnyFvEngine, Handle, Words
from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.requests import StrictModel
from ciphermill_core.evaluator.run import JobWarning, Run
from ciphermill_core.fv import checks, formats
from ciphermill_core.fv.params import FvParams
from ciphermill_core.fv.security import security_warning
from ciphermill_core.seal.container import COMPRESSIONS, VERSIONS, Flavour

HandleT = TypeVar("HandleT", bound=Handle)

_WORD_BYTES = 8


class OutputFormat(StrictModel):
    """How outputs are written. Every SEAL from 3.6 on loads the default."""

    version: Literal[VERSIONS] = "3.6"  # type: ignore[valid-type]
    compression: Literal[COMPRESSIONS] = "none"  # type: ignore[valid-type]


class _Kept(NamedTuple):
    """Holds on to its engine, so that the engine's `id` is not reused while it is a cache key."""

    engine: AnyFvEngine
    value: Any
    nbytes: int


def load_params(inputs: Inputs, object_id: str) -> FvParams:
    return inputs.cached(object_id, formats.load_params)


def check_object(inputs: Inputs, object_id: str, kind: str, params: FvParams) -> int | None:
    """Check that the object is of this kind and for these parameters, and return its level."""
    return inputs.check(object_id, lambda summary: checks.check_summary(summary, kind, params))


def engine_for(run: Run, params: FvParams) -> AnyFvEngine:
    return run.cached(params, lambda: run.backend.fv(params))


def cached_for(
    run: Run, engine: AnyFvEngine, key: Hashable, build: Callable[[], HandleT]
) -> HandleT:
    """Keep one of this engine's handles between jobs."""

    def keep() -> _Kept:
        value = build()
        return _Kept(engine, value, value.nbytes)

    return cast(HandleT, run.cached((key, id(engine)), keep).value)


def relin_key(run: Run, engine: AnyFvEngine, object_id: str) -> Handle:
    def load() -> Handle:
        words = run.inputs.load(object_id, lambda data: formats.load_relin_key(data, engine.params))
        return cast(Handle, engine.load_key(words))

    return cached_for(run, engine, run.inputs.identity(object_id), load)


def emit_ciphertext(
    run: Run, words: Words, params: FvParams, output: OutputFormat, budget: float | None = None
) -> None:
    pieces = formats.save_ciphertext(words, params, Flavour(output.version, output.compression))
    run.emit(pieces, checks.summary_of(words, params, budget))


def security_warnings(params: FvParams) -> list[JobWarning]:
    detail = security_warning(params)
    return [] if detail is None else [JobWarning(code="low-security", detail=detail)]


def params_to_json(params: FvParams) -> dict[str, Any]:
    return {field.name: getattr(params, field.name) for field in dataclasses.fields(params)}


def params_from_json(fields: dict[str, Any]) -> FvParams:
    return FvParams(**{**fields, "primes": tuple(fields["primes"])})


def ciphertext_bytes(params: FvParams, level: int) -> int:
    return 2 * level * params.n * _WORD_BYTES


def key_bytes(params: FvParams) -> int:
    """The size of one key-switching key."""
    return len(params.digits(params.top_level)) * ciphertext_bytes(params, len(params.key_primes))


def multiply_seconds(params: FvParams, level: int) -> float:
    """A rough time for a product with its relinearisation, by counting transforms."""
    transforms = 14 * level + (len(params.digits(level)) + 2) * (level + 1)
    size = params.n if params.negacyclic else 2 * params.n
    return transforms * size * math.log2(size) * 3e-10
