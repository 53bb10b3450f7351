"""The jobs whose times are projected. Each goes through `Local`, as in a notebook."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import ciphermill

# What readies the work for a backend, and a test of the work's result.
Job: TypeAlias = tuple[Callable[[ciphermill.Local], Callable[[], Any]], Callable[[Any], bool]]


def _product(params: str) -> Job:
    keys = ciphermill.FvKeys.generate(params)
    a, b = keys.encrypt([2, 3, 4]), keys.encrypt([5, 6, 7])
    return (
        lambda local: partial(local.fv(keys).multiply, a, b),
        lambda product: keys.decrypt(product) == [10, 18, 28],
    )


def _dot_product(params: str, n: int) -> Job:
    keys = ciphermill.FvKeys.generate(params, rotations="all")
    a, b = keys.encrypt([2] * n), keys.encrypt([3] * n)

    def prepare(local: ciphermill.Local) -> Callable[[], Any]:
        fv = local.fv(keys)
        return lambda: fv.evaluate(fv.input(a) @ fv.input(b))

    return prepare, lambda total: keys.decrypt(total) == [6 * n]


def _bits(count: int) -> Job:
    keys, bits = ciphermill.IntegerKeys.generate("cnt", "toy"), ("10" * count)[:count]
    return (
        lambda local: partial(local.encrypt_bits, keys, bits),
        lambda encrypted: "".join(str(keys.decrypt(bit)) for bit in encrypted) == bits,
    )


JOBS: dict[str, Callable[[], Job]] = {
    "product-overlay-4096": partial(_product, "overlay-4096"),
    "product-seal-4096": partial(_product, "seal-4096"),
    "product-seal-8192": partial(_product, "seal-8192"),
    "dot-product-seal-4096": partial(_dot_product, "seal-4096", 4096),
    "cnt-toy-x1": partial(_bits, 1),
    "cnt-toy-x16": partial(_bits, 16),
}
