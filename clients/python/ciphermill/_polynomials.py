"""The flow for `poly.multiply`."""

import json
from collections.abc import Iterable, Mapping
from typing import SupportsIndex

import numpy as np

from ciphermill._errors import InvalidInputError
from ciphermill._executor import Executor, Operands, run_on
from ciphermill._flows import Flow
from ciphermill._rlwe.values import whole_number


def multiply_polynomials(
    where: Executor,
    a: Iterable[SupportsIndex],
    b: Iterable[SupportsIndex],
    f: Iterable[SupportsIndex],
    q: SupportsIndex,
    *,
    backend: str = "auto",
    profile: str | None = None,
) -> Flow[list[int]]:
    """a·b modulo the monic f and q. Coefficients run from the lowest degree up."""
    request, operands = {"op": "poly.multiply", "q": str(whole_number(q, "q"))}, Operands()
    for name, coefficients in {"a": a, "b": b, "f": f}.items():
        array = json.dumps(_integers(name, coefficients)).encode()
        request[name] = operands.add(array, "polynomial")
    [product], _ = yield from where._compute(request | run_on(backend, profile), operands)
    return list(map(int, json.loads(product)))


def _integers(name: str, coefficients: Iterable[SupportsIndex]) -> list[int]:
    # These iterate over their degrees, in no order, or from the highest degree down.
    if isinstance(coefficients, Mapping | set | frozenset | np.poly1d):
        raise InvalidInputError(
            "wrong-type",
            f"{name} is a {type(coefficients).__name__}; give a list of its coefficients, from "
            "the lowest degree up",
        )
    return [whole_number(value, f"a coefficient of {name}") for value in coefficients]
