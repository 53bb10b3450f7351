"""The flows for the integer schemes, and for `int.multiply`."""

from collections.abc import Iterable, Sequence
from typing import SupportsIndex, TypeAlias

from ciphermill._errors import InvalidInputError
from ciphermill._executor import Executor, Key, Operands, run_on
from ciphermill._flows import Flow
from ciphermill._integer_keys import IntegerKeys, as_text
from ciphermill._models import StoredObject
from ciphermill._rlwe.values import whole_number
from ciphermill._sources import Source

PublicKey: TypeAlias = IntegerKeys | Source | StoredObject


def encrypt_bits(
    where: Executor,
    public_key: PublicKey,
    bits: str | Iterable[int],
    *,
    backend: str = "auto",
    profile: str | None = None,
    low_weight: bool = False,
) -> Flow[list[bytes]]:
    """A ciphertext for each bit, as in "0110", under a CNT or CMNT key.

    A service sees the bits. `low_weight` is weaker than the scheme's proof assumes, and only for
    CNT.
    """
    text = as_text(bits)
    key = yield from _store_public_key(where, public_key)
    scheme = "cmnt" if (key.scheme or (yield from where._scheme_of(key.id))) == "cmnt" else "cnt"
    if low_weight and scheme != "cnt":
        raise InvalidInputError("invalid-request", "low_weight is for CNT keys only")
    request = {"op": f"{scheme}.encrypt", "public_key": key.id, "bits": text}
    options = {"low_weight": True} if low_weight else {}
    return (
        yield from where._compute(request | run_on(backend, profile) | options, Operands())
    ).contents


def evaluate_bits(
    where: Executor,
    public_key: PublicKey,
    circuit: Source | StoredObject,
    inputs: Sequence[Source | StoredObject],
    *,
    backend: str = "auto",
    profile: str | None = None,
) -> Flow[list[bytes]]:
    """A ciphertext for each output wire of a circuit, given a CNT ciphertext for each input wire.

    `circuit` is in Bristol Fashion: its text, its bytes, a path, or a stored object.
    """
    source = circuit.encode() if isinstance(circuit, str) and "\n" in circuit else circuit
    key, operands = (yield from _store_public_key(where, public_key)), Operands()
    request = {
        "op": "cnt.evaluate",
        "public_key": key.id,
        "circuit": operands.add(source, "circuit"),
        "inputs": [operands.add(each, "ciphertext") for each in inputs],
        **run_on(backend, profile),
    }
    return (yield from where._compute(request, operands)).contents


def multiply_integers(
    where: Executor,
    a: SupportsIndex,
    b: SupportsIndex,
    modulus: SupportsIndex | None = None,
    *,
    backend: str = "auto",
    profile: str | None = None,
) -> Flow[int]:
    """a·b, or a·b modulo `modulus`, for non-negative integers of up to 2^28 bits."""
    given = {"a": a, "b": b} | ({} if modulus is None else {"modulus": modulus})
    request, operands = {"op": "int.multiply", **run_on(backend, profile)}, Operands()
    for name, value in given.items():
        request[name] = operands.add(_as_bytes(name, whole_number(value, name)), "integer")
    [product], _ = yield from where._compute(request, operands)
    return int.from_bytes(product, "little")


def _store_public_key(where: Executor, key: PublicKey) -> Flow[Key]:
    return where._store_key(key.public_key if isinstance(key, IntegerKeys) else key, "public_key")


def _as_bytes(name: str, value: int) -> bytes:
    if value < 0:
        raise InvalidInputError("negative-operand", f"{name} is negative; operands are unsigned")
    return value.to_bytes(max(1, (value.bit_length() + 7) // 8), "little")
