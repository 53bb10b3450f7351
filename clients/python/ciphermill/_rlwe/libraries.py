"""Objects of seal-python, TenSEAL and Pyfhel as SEAL's bytes, and results as their objects.

A library is imported only once one of its objects has been seen.
"""

import sys
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, Literal, TypeAlias

from ciphermill import _sources
from ciphermill._errors import InvalidInputError
from ciphermill._models import StoredObject
from ciphermill._rlwe.keys import Ciphertext, Keys
from ciphermill._rlwe.tenseal_scales import at_scale
from ciphermill_core.buffers import Buffer
from ciphermill_core.rlwe import checks, formats
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.rlwe.seal_objects import summarize
from ciphermill_core.seal import wrappers
from ciphermill_core.summary import wrong_scheme

Blob = Buffer | StoredObject | str
"""An object's bytes, or the object on the service, or its id."""


Restore: TypeAlias = Callable[[Sequence[bytes], Sequence[int], int], Any]
"""Makes a library's object from chunks, their lengths or a tensor's shape, and its batch size."""

# The noise estimates of results in other libraries' objects, by id, while their callers hold them.
_BUDGETS: dict[int, Sequence[float]] = {}


@dataclass(frozen=True)
class KeySet:
    """`tag` is the first coefficient of the public key, where that is at hand."""

    params: Blob
    relin_keys: Blob | None = None
    galois_keys: Blob | None = None
    tag: int | None = None


@dataclass(frozen=True)
class Origin:
    """The library that an input came from, and how results go back to it.

    "seal" is any that records no length, "tenseal" fills the slots with copies of a short vector,
    and "ciphermill" leaves zeros there. `key` is the `tag` of the input's key set, if known.
    `scale` is the one that TenSEAL expects of a CKKS result.
    """

    library: Literal["seal", "tenseal", "ciphermill"]
    restore: Restore
    key: int | None = None
    scale: float | None = None

    def result(
        self,
        chunks: Sequence[bytes],
        sizes: Sequence[int],
        batch_size: int,
        budgets: Sequence[float] | None,
    ) -> Any:
        """The library's object. Its noise estimates are kept for as long as it lives."""
        value = self.restore(chunks, sizes, batch_size)
        if budgets is None:
            return value
        if isinstance(value, Ciphertext):
            return replace(value, _budgets=tuple(budgets))
        if isinstance(value, list):
            for each, budget in zip(value, budgets, strict=True):
                _remember(each, [budget])
        else:
            _remember(value, budgets)
        return value


@dataclass(frozen=True)
class Operand:
    """Encrypted chunks, with a vector's length or a tensor's shape where the library knows it."""

    chunks: Sequence[Blob] = field(repr=False)
    origin: Origin
    length: int | None = None
    shape: tuple[int, ...] | None = None
    batch_size: int = 0


def budgets(value: object) -> Sequence[float] | None:
    """The noise estimate of each chunk, if this object is the result of an earlier call."""
    return value._budgets if isinstance(value, Ciphertext) else _BUDGETS.get(id(value))


def _remember(value: object, budgets: Sequence[float]) -> None:
    try:
        weakref.finalize(value, _BUDGETS.pop, id(value), None)
    except TypeError:  # Python cannot say when bytes are freed.
        return
    _BUDGETS[id(value)] = budgets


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
    if isinstance(context, Keys):
        return KeySet(context.params, context.relin_keys, context.galois_keys, context._tag)
    match _library(context), type(context).__name__:
        case "seal", "SEALContext":
            return KeySet(blob(context.key_context_data().parms()))
        case "tenseal", "Context":
            saved_keys = context.serialize(save_public_key=False, save_secret_key=False)
            return replace(key_set(saved_keys), tag=_tenseal_tag(context))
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


def is_seal_ciphertext(value: object) -> bool:
    kind = type(value)
    return kind.__name__ == "Ciphertext" and kind.__module__ == "seal"


def operand(value: Any, params: RlweParams) -> Operand:
    if isinstance(value, Ciphertext):
        origin = Origin("ciphermill", partial(_own, value._key), value._key)
        return Operand(value.chunks, origin, value.length)
    match _library(value), type(value).__name__:
        case "seal", "Ciphertext":
            return Operand([value.to_string()], seal_origin(params))
        case "Pyfhel", "PyCtxt":
            load = partial(_pyfhel_result, type(value), value._pyfhel, params)
            return Operand([blob(value)], _single(load))
        case "tenseal", "BFVVector" | "BFVTensor" | "CKKSVector" | "CKKSTensor":
            return _tenseal_operand(value, params)
        case "tenseal", name:
            raise InvalidInputError("wrong-type", f"TenSEAL's {name} is not a ciphertext")
    data = blob(value)
    saved = wrappers.read_tenseal_vector(data) if isinstance(data, Buffer) else None
    if saved is None:
        return Operand([data], _single(bytes))
    origin = _tenseal_origin(saved.scale, None, params)
    return _saved_operand(saved, origin, saved.is_tensor, params)


def origin_for(
    library: Literal["seal", "tenseal", "ciphermill"],
    key: int | None,
    scale: float | None,
    is_tensor: bool,
    context: Any,
    params: RlweParams,
) -> Origin:
    """For a value that an earlier program stored. A context of another library gets bytes."""
    if library == "ciphermill":
        return Origin(library, partial(_own, key), key)
    if library == "tenseal":
        if _library(context) != "tenseal":
            return _tenseal_origin(scale, key, params)
        name = f"{_seal_name(params).upper()}{'Tensor' if is_tensor else 'Vector'}"
        load = partial(getattr(sys.modules["tenseal"], name).load, context)
        return _tenseal_origin(scale, key, params, load)
    if _library(context) == "Pyfhel":
        return _single(partial(_pyfhel_result, sys.modules["Pyfhel"].PyCtxt, context, params))
    return seal_origin(params) if _library(context) == "seal" else _single(bytes)


def _own(key: int | None, chunks: Sequence[bytes], lengths: Sequence[int], _: int) -> Ciphertext:
    return Ciphertext(tuple(chunks), sum(lengths), key)


def _single(load: Callable[[bytes], Any]) -> Origin:
    """For libraries with no vectors longer than one ciphertext, several come back as a list."""
    return Origin(
        "seal", lambda chunks, *_: load(chunks[0]) if len(chunks) == 1 else list(map(load, chunks))
    )


def _seal_name(params: RlweParams) -> str:
    return "bfv" if params.scheme == "fv" else params.scheme


def _pyfhel_result(kind: type, owner: Any, params: RlweParams, data: bytes) -> Any:
    result = kind(pyfhel=owner, bytestring=data, scheme=_seal_name(params))
    if params.scheme != "fv":
        # Pyfhel aligns its operands by this count of the primes that are gone, which no file holds.
        result.mod_level = params.top_level - params.ids[checks.id_from_hex(summarize(data).params)]
    return result


def _tenseal_origin(
    scale: float | None, key: int | None, params: RlweParams, load: Callable[[bytes], Any] = bytes
) -> Origin:
    return Origin("tenseal", lambda *parts: load(_tenseal_bytes(scale, params, *parts)), key, scale)


def _tenseal_bytes(
    scale: float | None,
    params: RlweParams,
    chunks: Sequence[bytes],
    sizes: Sequence[int],
    batch_size: int,
) -> bytes:
    if scale is not None:
        chunks, scale = at_scale(chunks, scale, params)
    return wrappers.write_tenseal_vector(wrappers.TensealVector(sizes, chunks, batch_size, scale))


def _tenseal_tag(context: Any) -> int | None:
    return int(context.public_key().data.data()[0]) if context.has_public_key() else None


def _tenseal_operand(value: Any, params: RlweParams) -> Operand:
    try:
        context = value.context()
    except ValueError as error:
        raise InvalidInputError(
            "wrong-type", f"this {type(value).__name__} has no context; call `link_context` first"
        ) from error
    saved, kind = wrappers.read_tenseal_vector(value.serialize()), type(value)
    assert saved is not None
    origin = _tenseal_origin(
        saved.scale, _tenseal_tag(context), params, partial(kind.load, context)
    )
    return _saved_operand(saved, origin, kind.__name__.endswith("Tensor"), params)


def _saved_operand(
    saved: wrappers.TensealVector, origin: Origin, is_tensor: bool, params: RlweParams
) -> Operand:
    if (scheme := "fv" if saved.scale is None else "ckks") != params.scheme:
        raise wrong_scheme("ciphertext", params.scheme, scheme)
    if is_tensor:
        return Operand(saved.ciphertexts, origin, None, tuple(saved.sizes), saved.batch_size)
    return Operand(saved.ciphertexts, origin, sum(saved.sizes))


@lru_cache(maxsize=4)
def seal_origin(params: RlweParams) -> Origin:
    """Results load in a context of ours: SEAL's objects belong to parameters, not to a context."""
    import seal

    parms = seal.EncryptionParameters(getattr(seal.scheme_type, _seal_name(params)))
    parms.load_bytes(b"".join(formats.save_params(params)))
    return _single(seal.SEALContext(parms, True, seal.sec_level_type.none).from_cipher_str)
