"""Objects of seal-python, TenSEAL and Pyfhel as SEAL's bytes, and results as their objects.

A library is imported only once one of its objects has been seen.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from ciphermill import _sources
from ciphermill._errors import InvalidInputError
from ciphermill._fv.keys import Ciphertext, FvKeys
from ciphermill._models import StoredObject
from ciphermill_core.buffers import Buffer
from ciphermill_core.seal import wrappers

Blob = Buffer | StoredObject | str
"""An object's bytes, or the object on the service, or its id."""


@dataclass(frozen=True)
class KeySet:
    params: Blob
    relin_keys: Blob | None = None
    galois_keys: Blob | None = None


@dataclass(frozen=True)
class Origin:
    """How results go back to the library that an input came from.

    `restore` takes each chunk's bytes and length. `repeats` is TenSEAL's habit of filling the
    slots with copies of a short vector.
    """

    restore: Callable[[Sequence[bytes], Sequence[int]], Any]
    repeats: bool = False


@dataclass(frozen=True)
class Operand:
    """Encrypted chunks, with their lengths where the library knows them."""

    chunks: Sequence[Blob] = field(repr=False)
    origin: Origin
    lengths: Sequence[int] | None = None
    total_length: int | None = None


def _library(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def blob(value: Any) -> Blob:
    """One SEAL object, from a library's object, bytes, a path or the service."""
    if type(value).__name__ == "SecretKey":
        raise InvalidInputError("secret-key", "this is a secret key; it stays with its owner")
    if stored := _sources.stored_id(value):
        return stored
    if _library(value) in ("seal", "Pyfhel"):
        data: bytes = value.to_bytes() if hasattr(value, "to_bytes") else value.to_string()
        return data
    return _sources.read(value)


def key_set(context: Any) -> KeySet:
    """The public parts of whatever holds the parameters."""
    if isinstance(context, FvKeys):
        return KeySet(context.params, context.relin_keys, context.galois_keys)
    match _library(context), type(context).__name__:
        case "seal", "SEALContext":
            return KeySet(blob(context.key_context_data().parms()))
        case "tenseal", "Context":
            context = context.serialize(save_public_key=False, save_secret_key=False)
        case "Pyfhel", "Pyfhel":
            return KeySet(
                context.to_bytes_context(),
                None if context.is_relin_key_empty() else context.to_bytes_relin_key(),
                None if context.is_rotate_key_empty() else context.to_bytes_rotate_key(),
            )
    data = blob(context)
    saved = wrappers.read_tenseal_context(data) if isinstance(data, Buffer) else None
    if saved is None:
        return KeySet(data)
    if saved.secret_key:
        # TenSEAL leaves the other keys out of such a file, and makes them again on loading.
        import tenseal

        return key_set(tenseal.context_from(bytes(data)))  # type: ignore[arg-type]
    return KeySet(saved.params, saved.relin_keys or None, saved.galois_keys or None)


def secret_key(holder: Any) -> Buffer:
    """The bytes of a secret key, for checks on this machine."""
    match _library(holder), type(holder).__name__:
        case "seal", "SecretKey":
            return bytes(holder.to_string())
        case "Pyfhel", "Pyfhel":
            return bytes(holder.to_bytes_secret_key())
        case "tenseal", "Context":
            holder = holder.serialize(False, True, False, False)
    data = _sources.read(holder)
    saved = wrappers.read_tenseal_context(data)
    if saved is not None and not saved.secret_key:
        raise InvalidInputError("missing-key", "this TenSEAL context has no secret key")
    return saved.secret_key if saved and saved.secret_key else data


def operand(value: Any, params: bytes) -> Operand:
    if isinstance(value, Ciphertext):
        return Operand(value.chunks, OWN, total_length=value.length)
    match _library(value), type(value).__name__:
        case "seal", "Ciphertext":
            context = _seal_context(params)
            return Operand([blob(value)], _single(context.from_cipher_str))
        case "Pyfhel", "PyCtxt":
            kind, owner = type(value), value._pyfhel
            origin = _single(lambda data: kind(pyfhel=owner, bytestring=data, scheme="bfv"))
            return Operand([blob(value)], origin)
        case "tenseal", "BFVVector" | "BFVTensor":
            return _tenseal_operand(value)
        case "tenseal", name:
            raise InvalidInputError("wrong-scheme", f"TenSEAL's {name} is not a BFV ciphertext")
    data = blob(value)
    saved = wrappers.read_tenseal_vector(data) if isinstance(data, Buffer) else None
    if saved is None:
        return Operand([data], _single(bytes))
    if len(saved.sizes) != len(saved.ciphertexts):
        raise InvalidInputError("wrong-type", "load a saved TenSEAL tensor with TenSEAL first")
    return Operand(saved.ciphertexts, Origin(_tenseal_bytes, repeats=True), saved.sizes)


OWN = Origin(lambda chunks, lengths: Ciphertext(tuple(chunks), sum(lengths)))


def _single(load: Callable[[bytes], Any]) -> Origin:
    """For libraries with no vectors longer than one ciphertext, several come back as a list."""
    return Origin(
        lambda chunks, _: load(chunks[0]) if len(chunks) == 1 else list(map(load, chunks))
    )


def _tenseal_bytes(chunks: Sequence[bytes], lengths: Sequence[int]) -> bytes:
    return wrappers.write_tenseal_vector(wrappers.TensealVector(lengths, chunks))


def _tenseal_operand(value: Any) -> Operand:
    import tenseal

    context, saved = value.context(), wrappers.read_tenseal_vector(value.serialize())
    assert saved is not None

    def vector(chunks: Sequence[bytes], lengths: Sequence[int]) -> Any:
        return tenseal.bfv_vector_from(context, _tenseal_bytes(chunks, lengths))

    if isinstance(value, tenseal.BFVVector):
        return Operand(saved.ciphertexts, Origin(vector, repeats=True), saved.sizes)
    if math.prod(value.shape) != len(saved.ciphertexts):
        raise InvalidInputError("wrong-type", "a batched BFVTensor is not taken; use BFVVectors")
    shape, count = saved.sizes, len(saved.ciphertexts)

    def tensor(chunks: Sequence[bytes], _: Sequence[int]) -> Any:
        result = wrappers.TensealVector(shape if len(chunks) == count else [1], chunks)
        return tenseal.bfv_tensor_from(context, wrappers.write_tenseal_vector(result))

    return Operand(saved.ciphertexts, Origin(tensor, repeats=True), [1] * count)


@lru_cache(maxsize=4)
def _seal_context(params: bytes) -> Any:
    """A context to load results in. SEAL's objects belong to parameters, not to one context."""
    import seal

    parms = seal.EncryptionParameters(seal.scheme_type.bfv)
    parms.load_bytes(params)
    return seal.SEALContext(parms, True, seal.sec_level_type.none)
