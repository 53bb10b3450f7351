"""FLINT, through python-flint, with operands already in its own types."""

from collections.abc import Sequence
from typing import Any

from ciphermill_bench.competitors import require
from ciphermill_bench.contenders import Contender
from ciphermill_bench.context import Bench

Polynomial = Sequence[int]


def multiply(
    bench: Bench, operands: Sequence[Polynomial], q: int, negacyclic: bool, expected: Polynomial
) -> Contender:
    """a·b mod f: on one-word coefficients where q allows, and with no division for x^n + 1."""
    flint = require(bench, "FLINT", "flint", "python-flint")
    bench.versions["FLINT"] = f"{flint.__FLINT_VERSION__}, {bench.versions['FLINT']}"
    ring = flint.fmpz_mod_poly_ctx(q)

    def convert(values: Polynomial) -> Any:
        return flint.nmod_poly(list(values), q) if q < 2**64 else ring(list(values))

    a, b, f = map(convert, operands)
    n = f.degree()

    def run() -> Any:
        product = a * b
        return product.truncate(n) - product.right_shift(n) if negacyclic else product % f

    note = "python-flint's arithmetic alone, on operands in its own types"
    return Contender("FLINT", run, lambda product: bool(product == convert(expected)), note=note)
