"""The inspection of every upload: its kind, its structure, and that it holds no secret."""

from dataclasses import replace

from ciphermill_core import bristol, tensors
from ciphermill_core.buffers import Buffer
from ciphermill_core.errors import BadInputError
from ciphermill_core.poly import arrays
from ciphermill_core.rlwe import arrays as plain_arrays
from ciphermill_core.rlwe import seal_objects
from ciphermill_core.seal import wrappers
from ciphermill_core.secrecy import refuse_secrets
from ciphermill_core.summary import KINDS, Summary

__all__ = ["KINDS", "Summary", "summarize"]


def summarize(data: Buffer, kind: str | None) -> Summary:
    """Describe an object, checking its structure but not each coefficient.

    A secret key always raises `BadInputError`. So does any other fault if `kind` is given.
    Without it the fault goes into the summary, since the bytes may be a valid raw integer.
    """
    if kind in (None, "ciphertext") and (summary := seal_objects.summarize_quickly(data)):
        return summary
    refuse_secrets(data, plaintext=kind == "plaintext")
    if kind == "array":
        return plain_arrays.summarize(data)
    if kind == "circuit":
        bristol.parse(data)
    elif kind == "polynomial":
        arrays.check(data)
    if kind in ("circuit", "polynomial", "integer"):
        return Summary(kind)
    try:
        summary = _describe(data)
    except BadInputError as error:
        if kind is not None:
            raise
        return Summary(problem_code=error.code, problem=error.detail)
    if (kind, summary.kind, summary.scheme) == ("public_key", "ciphertext", "fv"):
        return replace(summary, kind=kind)
    if kind is not None:
        summary.expect(kind)
    return summary


def _describe(data: Buffer) -> Summary:
    if not len(data):
        raise BadInputError("truncated", "the object is empty")
    if plain_arrays.is_array(data):
        return plain_arrays.summarize(data)
    if data[8:10] == b'{"':
        metadata = tensors.check(data)
        scheme, _, kind = metadata["kind"].partition(".")
        parts = tensors.rows(data, "residues") if metadata["kind"] == "fv.ciphertext" else None
        return Summary(kind, scheme, metadata.get("params"), metadata.get("key"), parts)
    if wrappers.read_tenseal_context(data) or wrappers.read_tenseal_vector(data):
        raise BadInputError(
            "tenseal-container",
            "this is a TenSEAL context or vector, which holds several SEAL objects; give it to "
            "the Python SDK, which uploads each of them",
        )
    return seal_objects.summarize(data)
