"""The flow for `poly.multiply`."""

import json
import operator
from collections.abc import Iterable
from typing import SupportsIndex

from ciphermill._flows import Flow
from ciphermill._scratch import Scratch, with_scratch
from ciphermill._transport import Link


def multiply_polynomials(
    link: Link,
    a: Iterable[SupportsIndex],
    b: Iterable[SupportsIndex],
    f: Iterable[SupportsIndex],
    q: SupportsIndex,
    *,
    backend: str = "auto",
) -> Flow[list[int]]:
    """a·b modulo the monic f and q. Coefficients run from the lowest degree up."""
    modulus = operator.index(q)

    def body(scratch: Scratch) -> Flow[list[int]]:
        arrays = [json.dumps(list(map(operator.index, p))).encode() for p in (a, b, f)]
        ids = dict(zip("abf", (yield from scratch.upload(arrays, "polynomial")), strict=True))
        request = {"op": "poly.multiply", **ids, "q": str(modulus), "backend": backend}
        [product] = yield from scratch.run(request)
        return list(map(int, json.loads(product)))

    return with_scratch(link, body)
