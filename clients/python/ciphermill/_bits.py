"""The flows for the integer schemes, and for `int.multiply`."""

import operator
from collections.abc import Iterable, Sequence
from typing import SupportsIndex, TypeAlias

from ciphermill import _objects
from ciphermill._errors import InvalidInputError
from ciphermill._flows import Flow
from ciphermill._integer_keys import IntegerKeys, as_text
from ciphermill._models import StoredObject
from ciphermill._scratch import Scratch, key_id, with_scratch
from ciphermill._sources import Source
from ciphermill._transport import Link

PublicKey: TypeAlias = IntegerKeys | Source | StoredObject


def encrypt_bits(
    link: Link,
    public_key: PublicKey,
    bits: str | Iterable[int],
    *,
    backend: str = "auto",
    low_weight: bool = False,
) -> Flow[list[bytes]]:
    """A ciphertext for each bit, as in "0110", under a CNT or CMNT key.

    The service sees the bits. `low_weight` is weaker than the scheme's proof assumes, and only
    for CNT.
    """
    text = as_text(bits)

    def body(scratch: Scratch) -> Flow[list[bytes]]:
        key = yield from _public_key_id(link, public_key)
        scheme = "cmnt" if (yield from _objects.info(link, key)).scheme == "cmnt" else "cnt"
        if low_weight and scheme != "cnt":
            raise InvalidInputError("invalid-request", "low_weight is for CNT keys only")
        request = {"op": f"{scheme}.encrypt", "public_key": key, "bits": text, "backend": backend}
        return (yield from scratch.run(request | ({"low_weight": True} if low_weight else {})))

    return with_scratch(link, body)


def evaluate_bits(
    link: Link,
    public_key: PublicKey,
    circuit: Source | StoredObject,
    inputs: Sequence[Source | StoredObject],
    *,
    backend: str = "auto",
) -> Flow[list[bytes]]:
    """A ciphertext for each output wire of a circuit, given a CNT ciphertext for each input wire.

    `circuit` is in Bristol Fashion: its text, its bytes, a path, or a stored object.
    """
    source = circuit.encode() if isinstance(circuit, str) and "\n" in circuit else circuit

    def body(scratch: Scratch) -> Flow[list[bytes]]:
        key = yield from _public_key_id(link, public_key)
        [circuit_id] = yield from scratch.upload([source], "circuit")
        ids = yield from scratch.upload(inputs, "ciphertext")
        request = {"op": "cnt.evaluate", "public_key": key, "circuit": circuit_id, "inputs": ids}
        return (yield from scratch.run(request | {"backend": backend}))

    return with_scratch(link, body)


def multiply_integers(
    link: Link,
    a: SupportsIndex,
    b: SupportsIndex,
    modulus: SupportsIndex | None = None,
    *,
    backend: str = "auto",
) -> Flow[int]:
    """a·b, or a·b modulo `modulus`, for non-negative integers of up to 2^28 bits."""
    given = {"a": a, "b": b} | ({} if modulus is None else {"modulus": modulus})
    operands = [_as_bytes(name, operator.index(value)) for name, value in given.items()]

    def body(scratch: Scratch) -> Flow[int]:
        ids = dict(zip(given, (yield from scratch.upload(operands, "integer")), strict=True))
        [product] = yield from scratch.run({"op": "int.multiply", **ids, "backend": backend})
        return int.from_bytes(product, "little")

    return with_scratch(link, body)


def _public_key_id(link: Link, key: PublicKey) -> Flow[str]:
    return key_id(link, key.public_key if isinstance(key, IntegerKeys) else key, "public_key")


def _as_bytes(name: str, value: int) -> bytes:
    if value < 0:
        raise InvalidInputError("negative-operand", f"{name} is negative; operands are unsigned")
    return value.to_bytes(max(1, (value.bit_length() + 7) // 8), "little")
