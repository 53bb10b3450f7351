"""What the CNT and CMNT operations share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, TypeAlias

from pydantic import Field

from ciphermill_core.buffers import Buffer
from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.run import JobWarning, Run
from ciphermill_core.integer import baseline, formats, noise
from ciphermill_core.integer.keys import Ciphertext, CmntKey, CntKey, ParamsT, PublicKey
from ciphermill_core.integer.params import CntParams, Params, named_params, security_warning
from ciphermill_core.summary import Summary

Bits: TypeAlias = Annotated[str, Field(description="The characters 0 and 1.", examples=["0110"])]


def size_of_key(inputs: Inputs, object_id: str, scheme: str) -> str:
    """The name of a public key's parameter set."""
    return inputs.check(object_id, lambda key: named_params(scheme, key.params or "")).name


def load_cnt_key(data: Buffer) -> CntKey:
    return formats.load_public_key(data, "cnt")


def load_cmnt_key(data: Buffer) -> CmntKey:
    return formats.load_public_key(data, "cmnt")


@contextmanager
def key_with_tables(
    inputs: Inputs, object_id: str, load: Callable[[Buffer], PublicKey[ParamsT]]
) -> Iterator[PublicKey[ParamsT]]:
    """The cached key, whose tables may take half the cache. The cache counts any that are made."""
    key = inputs.cached(object_id, load)
    key.tables.room, before = inputs.cache_bytes // 2, key.nbytes
    try:
        yield key
    finally:
        if key.nbytes != before:
            inputs.cached(object_id, load)


def security_warnings(params: Params, *, low_weight: bool = False) -> list[JobWarning]:
    return [JobWarning(code="low-security", detail=security_warning(params, low_weight=low_weight))]


def emit_ciphertexts(run: Run, ciphertexts: Iterable[Ciphertext]) -> None:
    """Emit each with its noise budget, and put the worst among them in the job's metrics.

    The figures are worst-case bounds that are kept within the limit, so nothing needs a warning.
    """
    most_noise = -1.0
    for ciphertext in ciphertexts:
        params = ciphertext.params
        limit = noise.recrypt_limit(params) if isinstance(params, CntParams) else params.eta - 2
        budget = round(limit - ciphertext.noise_bits, 1)
        if ciphertext.noise_bits > most_noise:
            most_noise = ciphertext.noise_bits
            run.metrics |= {"noise_bits": round(most_noise, 1), "noise_budget_bits": budget}
        summary = Summary(
            "ciphertext",
            params.scheme,
            params.name,
            ciphertext.fingerprint,
            noise_budget_bits=budget,
        )
        run.emit([formats.save_ciphertext(ciphertext)], summary)


def timer(run: Run) -> baseline.Timer:
    return baseline.Timer(run.backend.integers(), run.least_time, run.control)
