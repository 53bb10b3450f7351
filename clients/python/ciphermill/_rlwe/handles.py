"""What a session does with handles: make them from what callers give, and check them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ciphermill._errors import InvalidInputError
from ciphermill._models import StoredObject
from ciphermill._rlwe import ids, libraries, values
from ciphermill._rlwe.arrays import Encrypted
from ciphermill._rlwe.keys import Ciphertext
from ciphermill._rlwe.tensors import EncryptedTensor
from ciphermill._rlwe.terms import Leaf, Term, array_leaf, plain_leaf, split_length, walk
from ciphermill._rlwe.vectors import Plaintext, check_together
from ciphermill_core.buffers import Buffer
from ciphermill_core.rlwe import arrays, checks, formats, plaintexts, slots
from ciphermill_core.rlwe.circuit.lowering import NEEDS_GALOIS_KEYS
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.uploads import summarize


def encrypted(value: Any, length: int | None, params: RlweParams) -> Encrypted:
    """A handle on a ciphertext of any library. One that is a handle already stays as it is."""
    if isinstance(value, Encrypted) and length is None:
        return value
    operand = libraries.operand(value, params)
    budgets = libraries.budgets(value) or ()
    if len(budgets) == len(operand.chunks):
        leaves = tuple(map(Leaf, ["ciphertext"] * len(budgets), operand.chunks, budgets))
    else:
        leaves = tuple([Leaf("ciphertext", chunk) for chunk in operand.chunks])
    if isinstance(value, Ciphertext) and value._padded:
        used = value.length - _slot_count(params) * (len(leaves) - 1)
        leaves = (*leaves[:-1], replace(leaves[-1], used=used))
    if isinstance(value, Ciphertext) and value._coefficients:
        if length is not None:
            raise InvalidInputError("invalid-request", "`length` counts slots, not coefficients")
        return Encrypted(
            params, leaves, (params.n,) * len(leaves), operand.origin, _coefficients=True
        )
    if isinstance(value, Ciphertext) and value._shape and length is None:
        return _laid_out(operand, leaves, None, params).reshape(value._shape)
    return _laid_out(operand, leaves, length, params)


def _laid_out(
    operand: libraries.Operand, leaves: tuple[Leaf, ...], length: int | None, params: RlweParams
) -> Encrypted:
    size = _slot_count(params)
    if operand.shape is not None:
        return _tensor(operand, operand.shape, leaves, length, params)
    if length is not None:
        length = values.whole_number(length, "`length`")
        if operand.origin.library == "tenseal" and length > (operand.length or 0):
            raise _cannot_hold(f"a TenSEAL vector of {operand.length}", length)
    else:
        length = size if operand.length is None else operand.length
    if not size * (len(leaves) - 1) < length <= size * len(leaves):
        raise _cannot_hold(f"{len(leaves)} ciphertexts of {size} slots", length)
    lengths = (length,) if len(leaves) == 1 else split_length(length, size)
    return Encrypted(params, leaves, lengths, operand.origin)


def plaintext(value: Any, params: RlweParams, coefficients: bool = False) -> Plaintext:
    """A handle on a list or an array of numbers, or on a plaintext of any library."""
    if isinstance(value, Plaintext):
        return value
    value = values.unwrapped(value)
    if values.is_list(value) and not isinstance(value, Buffer | str | StoredObject):
        if coefficients:
            return _polynomial(value, params)
        if values.dimensions(value) > 1:
            return _array(values.array(value, params), params)
        plain = values.numbers(value, params)
        leaf = plain_leaf(params, plain)
        if len(plain) < slots.count(params):
            return Plaintext(leaf, params, len(plain), _values=np.array(plain))
        return Plaintext(leaf, params, None, len(set(plain)) == 1, not any(plain[1:]))
    leaf = Leaf("plaintext", libraries.blob(value))
    if isinstance(leaf.data, Buffer) and arrays.is_array(leaf.data):
        return plaintext(arrays.view(leaf.data), params, coefficients)
    if coefficients:
        return replace(plaintext(leaf.data, params), _coefficients=True)
    if isinstance(leaf.data, Buffer):
        # Only the parameters tell a secret key from a plaintext in NTT form.
        checks.check_summary(summarize(leaf.data, "plaintext"), "plaintext", params)
        if (words := formats.load_plaintext(leaf.data, params)).ndim == 1:
            first_only = bool(slots.count(params)) and not slots.decode(params, words)[1:].any()
            return Plaintext(leaf, params, None, not words[1:].any(), first_only)
        if params.scheme == "ckks":
            # One number in every slot is a constant polynomial, and so is its transform.
            return Plaintext(leaf, params, None, bool((words == words[:, :1]).all()))
    return Plaintext(leaf, params)


def opened(
    objects: Sequence[str], facts: ids.Facts, params: RlweParams, context: Any
) -> Encrypted | Plaintext:
    """The handle that had this id. Its results are objects of the context's library."""
    shape = facts.shape
    if facts.kind == "ciphertext":
        leaves = tuple(Leaf("ciphertext", each) for each in objects)
        is_tensor, batch_size = facts.batch is not None, facts.batch or 0
        origin = libraries.origin_for(
            facts.library, facts.key, facts.scale, is_tensor, context, params
        )
        if is_tensor:
            return _laid_out(
                libraries.Operand([], origin, None, shape or (), batch_size), leaves, None, params
            )
        operand = libraries.Operand([], origin, math.prod(shape) if shape else None)
        vector = replace(_laid_out(operand, leaves, None, params), _coefficients=facts.coefficients)
        return vector.reshape(shape) if shape and len(shape) > 1 else vector
    leaf = Leaf(facts.kind, objects[0], shape=shape if shape and facts.kind == "array" else ())
    length = math.prod(shape) if shape and math.prod(shape) != slots.count(params) else None
    return Plaintext(
        leaf, params, length, facts.constant, facts.first_slot_only, facts.coefficients
    )


def is_short(plain: Plaintext) -> bool:
    """Whether it fills less than a ciphertext, so that it may have to be repeated."""
    return plain._length is not None and plain._length < slots.count(plain._params)


def with_values(plain: Plaintext, data: Buffer) -> Plaintext:
    """A short plaintext that was opened, with the values in its object."""
    params = plain._params
    if plain._leaf.kind == "array":
        return replace(plain, _values=arrays.view(data))
    words = plaintexts.coefficients(formats.load_plaintext(data, params), params)
    return replace(plain, _values=slots.decode(params, words)[: plain._length])


def _array(found: arrays.Array, params: RlweParams) -> Plaintext:
    length = None if found.size == slots.count(params) else found.size
    plain = Plaintext(array_leaf(found), params, length)
    return replace(plain, _values=found) if is_short(plain) else plain


def _polynomial(given: Any, params: RlweParams) -> Plaintext:
    if not params.t:
        raise InvalidInputError("invalid-request", "CKKS takes values for slots, not coefficients")
    found = values.array(given, params)
    if found.ndim > 1 or len(found) > params.n:
        detail = f"a plaintext is a flat list of up to {params.n} coefficients, not {found.shape}"
        raise InvalidInputError("too-many-values", detail)
    data = b"".join(formats.save_plaintext(np.pad(found, (0, params.n - len(found))), params))
    return Plaintext(Leaf("plaintext", data), params, _coefficients=True)


def check(vectors: Sequence[object], params: RlweParams, key: int | None) -> None:
    """Refuse what a session with these parameters, and keys with this tag, cannot compute."""
    for vector in vectors:
        if not isinstance(vector, Encrypted):
            raise InvalidInputError(
                "wrong-type",
                f"expected a handle, from the session's `input`, not {type(vector).__name__}",
            )
        if vector._params is not params and vector._params != params:
            raise InvalidInputError("params-mismatch", "this vector has other parameters")
        if _is_foreign(vector, key) and any(map(_needs_keys, walk(vector._chunks))):
            raise _foreign()


def bristol_output(wires: Sequence[Encrypted], key: int | None) -> Encrypted:
    """A handle with the layout of a Bristol circuit's outputs, once its inputs are seen to agree.

    A full ciphertext goes with any other, since SEAL records no length.
    """
    if wires and wires[0]._params.scheme == "ckks":
        raise InvalidInputError(
            "invalid-request", "CKKS is approximate, and runs no Bristol circuit"
        )
    if not wires or any(len(w._chunks) > 1 or not isinstance(w._chunks[0], Leaf) for w in wires):
        raise InvalidInputError("invalid-request", "each input wire takes one ciphertext")
    first, size = wires[0], _slot_count(wires[0]._params)
    for wire in wires:
        check_together(first, wire)
        # Our own keys notice the garbage when they decrypt it, but TenSEAL does not.
        if wire._origin.library == "tenseal" and _is_foreign(wire, key):
            raise _foreign()
    lengths = sorted({len(wire) for wire in wires})
    any_length = not any(wire._origin.library == "tenseal" for wire in wires) and size in lengths
    if len(lengths) > 1 and not any_length:
        raise InvalidInputError(
            "length-mismatch",
            f"input wires of {lengths[0]} and {lengths[-1]} values do not line up",
        )
    return replace(first, _lengths=(lengths[-1],))


def _tensor(
    operand: libraries.Operand,
    shape: tuple[int, ...],
    leaves: tuple[Leaf, ...],
    length: int | None,
    params: RlweParams,
) -> Encrypted:
    batch_size = operand.batch_size
    if math.prod(shape) != len(leaves) or batch_size > _slot_count(params):
        raise InvalidInputError("malformed-object", "this TenSEAL tensor does not match its shape")
    lengths = (batch_size or 1,) * len(leaves)
    tensor = EncryptedTensor(params, leaves, lengths, operand.origin, shape, batch_size)
    if length not in (None, len(tensor)):
        raise _cannot_hold(f"a tensor of shape {tensor.shape}", length)
    return tensor


def _slot_count(params: RlweParams) -> int:
    """Without batching, a ciphertext counts as its n coefficients."""
    return slots.count(params) or params.n


def _is_foreign(vector: Encrypted, key: int | None) -> bool:
    return key is not None and vector._origin.key not in (key, None)


def _foreign() -> InvalidInputError:
    return InvalidInputError("wrong-key", "this vector was not encrypted under the session's keys")


def _needs_keys(node: Term | Leaf) -> bool:
    if isinstance(node, Leaf):
        return False
    if node.op == "sum_slots" and node.options.get("length") == 1:
        return False
    return node.op in NEEDS_GALOIS_KEYS or (node.op == "multiply" and len(node.ciphertexts) == 2)


def _cannot_hold(holder: str, length: int | None) -> InvalidInputError:
    return InvalidInputError("length-mismatch", f"{holder} cannot hold {length} values")
