"""The flow for `cnt.encrypt` and `cmnt.encrypt`."""

from collections.abc import Iterable

from ciphermill import _objects
from ciphermill._flows import Flow
from ciphermill._integer_keys import IntegerKeys
from ciphermill._models import StoredObject
from ciphermill._scratch import Scratch, key_id, with_scratch
from ciphermill._sources import Source
from ciphermill._transport import Link


def encrypt_bits(
    link: Link,
    public_key: IntegerKeys | Source | StoredObject,
    bits: str | Iterable[int],
    *,
    backend: str = "auto",
    low_weight: bool = False,
) -> Flow[list[bytes]]:
    """A ciphertext for each bit, as in "0110", under a CNT or CMNT key.

    The service sees the bits. `low_weight` is faster and weaker, and only for CNT.
    """
    text = bits if isinstance(bits, str) else "".join({0: "0", 1: "1"}.get(b, "?") for b in bits)

    def body(scratch: Scratch) -> Flow[list[bytes]]:
        key = public_key.public_key if isinstance(public_key, IntegerKeys) else public_key
        key = yield from key_id(link, key, "public_key")
        scheme = "cmnt" if (yield from _objects.info(link, key)).scheme == "cmnt" else "cnt"
        request = {"op": f"{scheme}.encrypt", "public_key": key, "bits": text, "backend": backend}
        return (yield from scratch.run(request | ({"low_weight": True} if low_weight else {})))

    return with_scratch(link, body)
