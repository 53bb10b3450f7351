"""Checks that an object belongs to a parameter set."""

import math
import operator
from collections.abc import Sequence
from itertools import cycle

import numpy as np

from ciphermill_core.buffers import Words
from ciphermill_core.errors import BadInputError
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.summary import Summary, wrong_scheme

MAX_INPUT_PARTS = 3


def check_summary(summary: Summary, kind: str, params: RlweParams) -> int | None:
    """Check an object by its summary alone, and return its level if it has one."""
    summary.expect(kind)
    if summary.scheme not in ("fv", params.scheme):
        raise wrong_scheme(kind, params.scheme, str(summary.scheme))
    if kind == "plaintext" and summary.params is None:
        check_coefficients_allowed(params)
        return None
    params_id = id_from_hex(summary.params)
    if kind not in ("ciphertext", "plaintext"):
        check_key_id(params_id, kind, params)
        return None
    check_parts(summary.parts or 2)
    level = level_of(params_id, kind, params)
    if summary.correction:
        check_correction(summary.correction, params)
    return level


def summary_of(
    ciphertext: Words,
    params: RlweParams,
    budget: float | None = None,
    scale: float = 1,
    version: str | None = None,
) -> Summary:
    """`scale` is BGV's correction factor too. `version` is for SEAL 4 and later."""
    parts, level, _ = ciphertext.shape
    return Summary(
        "ciphertext",
        params.scheme,
        params.id_at(level).hex(),
        parts=parts,
        noise_budget_bits=budget,
        scale=scale if params.scheme == "ckks" else None,
        correction=int(scale) if params.scheme == "bgv" else None,
        version=version,
    )


def scale_of(summary: Summary) -> float:
    """What the object's values are multiplied by: CKKS's scale, BGV's correction factor, or 1."""
    return summary.scale or summary.correction or 1


def check_correction(correction: int, params: RlweParams) -> None:
    if correction >= params.t or math.gcd(correction, params.t) > 1:
        raise BadInputError(
            "out-of-range",
            f"the correction factor {correction} is not below t = {params.t} and prime to it",
        )


def check_coefficients_allowed(params: RlweParams) -> None:
    if params.scheme == "ckks":
        raise BadInputError(
            "wrong-scheme", "expected a plaintext for CKKS, but found one of integers modulo t"
        )


def id_from_hex(text: str | None) -> bytes:
    try:
        return bytes.fromhex(text or "")
    except ValueError as error:
        raise BadInputError("malformed-object", "its parameter id is not hexadecimal") from error


def level_of(params_id: bytes, kind: str, params: RlweParams) -> int:
    """The level of a ciphertext or a transformed plaintext with this id."""
    level = params.ids.get(params_id)
    if level is None:
        raise _other_params(kind, params)
    if level > params.top_level:
        found = "a public key" if kind == "ciphertext" else "a secret key"
        raise BadInputError("wrong-kind", f"expected a {kind}, but found {found}")
    return level


def check_key_id(params_id: bytes, kind: str, params: RlweParams) -> None:
    if params_id != params.key_id:
        raise _other_params(kind, params)


def check_parts(parts: int) -> None:
    if not 2 <= parts <= MAX_INPUT_PARTS:
        raise BadInputError(
            "too-many-parts",
            f"this ciphertext has {parts} parts, but keys relinearise only {MAX_INPUT_PARTS}",
        )


def check_shape(shape: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if shape != expected:
        raise BadInputError(
            "length-mismatch", f"the object has shape {shape}, but its parameters give {expected}"
        )


def reduced(words: Words, primes: Sequence[int]) -> Words:
    """The array, of shape (…, primes, n), after checking that every residue is below its prime."""
    if any(map(operator.ge, np.maximum.reduce(words, axis=-1).ravel().tolist(), cycle(primes))):
        raise BadInputError("out-of-range", "the object is damaged: a residue exceeds its prime")
    return words


def padded_plaintext(words: Words, params: RlweParams) -> Words:
    """Up to n coefficients below t, as exactly n."""
    check_coefficients_allowed(params)
    if words.size > params.n or int(words.max(initial=0)) >= params.t:
        raise BadInputError(
            "params-mismatch",
            f"this plaintext does not fit n = {params.n} coefficients below t = {params.t}",
        )
    return np.pad(words, (0, params.n - words.size))


def _other_params(kind: str, params: RlweParams) -> BadInputError:
    noun = {"relin_keys": "relinearisation key", "galois_keys": "Galois key"}.get(kind, kind)
    expected = f"{'BFV' if params.scheme == 'fv' else params.scheme.upper()} with {params}"
    return BadInputError(
        "params-mismatch",
        f"this {noun} was made for other parameters or another scheme; expected {expected}",
    )
