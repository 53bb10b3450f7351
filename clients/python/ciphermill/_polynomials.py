"""The flow for `poly.multiply`."""

import json
import operator
from collections.abc import Iterable
from typing import SupportsIndex

from ciphermill._executor import Executor, Operands
from ciphermill._flows import Flow


def multiply_polynomials(
    where: Executor,
    a: Iterable[SupportsIndex],
    b: Iterable[SupportsIndex],
    f: Iterable[SupportsIndex],
    q: SupportsIndex,
    *,
    backend: str = "auto",
) -> Flow[list[int]]:
    """a·b modulo the monic f and q. Coefficients run from the lowest degree up."""
    request, operands = {"op": "poly.multiply", "q": str(operator.index(q))}, Operands()
    for name, coefficients in {"a": a, "b": b, "f": f}.items():
        array = json.dumps(list(map(operator.index, coefficients))).encode()
        request[name] = operands.add(array, "polynomial")
    [product], _ = yield from where._compute(request | {"backend": backend}, operands)
    return list(map(int, json.loads(product)))
