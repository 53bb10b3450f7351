"""The steps that are linear maps: `matmul`, `conv2d` and `scatter`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ciphermill_core.errors import BadInputError
from ciphermill_core.rlwe import slots
from ciphermill_core.rlwe.linear.diagonals import Part
from ciphermill_core.rlwe.linear.maps import (
    AxisProduct,
    Convolution,
    LinearMap,
    RepeatedProduct,
    Scatter,
    Shape,
)
from ciphermill_core.rlwe.params import RlweParams

MAPS = ("matmul", "conv2d", "scatter")

# A vector is repeated first if its product would have more diagonals than this, and that leaves
# a quarter of them or fewer.
_MOST_DIRECT_DIAGONALS = 512


class MapOptions(NamedTuple):
    """A step's options, as its request describes them."""

    shape: Shape | None = None
    stride: Shape | None = None
    padding: Shape | None = None
    sources: Sequence[int] | None = None
    targets: Sequence[int] | None = None
    chunk: int | None = None
    copies: bool | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "MapOptions":
        found: dict[str, Any] = {
            k: tuple(x) if isinstance(x, list) else x for k, x in given.items()
        }
        return cls(**found)


_TAKEN = {
    "matmul": ("shape", "chunk", "copies"),
    "conv2d": ("shape", "stride", "padding", "chunk", "copies"),
    "scatter": ("sources", "targets", "copies"),
}


def check_options(op: str, options: MapOptions) -> None:
    for name, value in options._asdict().items():
        if value is not None and name not in _TAKEN.get(op, ()):
            takers = " or ".join(each for each, taken in _TAKEN.items() if name in taken)
            raise _invalid(f"only {takers} takes `{name}`")


def part_of(
    op: str,
    options: MapOptions,
    array: Shape,
    on_the_left: bool,
    ciphertexts: int,
    params: RlweParams,
) -> Part:
    """What a step computes from so many ciphertexts and a plain array of this shape."""
    if not params.negacyclic:
        raise _invalid("slots move only in rings x^n + 1")
    size = slots.require(params)
    found = _map(op, options, array, on_the_left, ciphertexts * size, size)
    needed = -(-found.size // size)
    if needed != ciphertexts and op != "scatter":
        raise BadInputError(
            "shape-mismatch",
            f"its operand's {found.size} values take {needed} ciphertexts, not {ciphertexts}",
        )
    chunk, chunks = options.chunk or 0, -(-math.prod(found.result_shape) // size)
    if options.chunk is None and chunks > 1:
        raise _invalid(f"its result takes {chunks} ciphertexts, so say which by `chunk`")
    if not 0 <= chunk < chunks:
        raise _invalid(f"its result has no chunk {chunk}, but only {chunks} from 0")
    copies = bool(options.copies) and 1 < math.prod(found.result_shape) <= min(
        size - 1, params.n // 2
    )
    return Part(found, chunk, copies, params.n, size)


def in_stages(part: Part) -> list[Part]:
    """The part, or two that give it when applied in turn, for a level more and much less work.

    A short vector has to move a long way to fill a long result, unless it is repeated first.
    """
    product, row = part.map, part.n // 2
    if not isinstance(product, AxisProduct) or not product.takes_a_vector:
        return [part]
    period = 1 << (product.inner - 1).bit_length()
    direct = min(product.outer, row) * (part.slots // row if product.outer > row else 1)
    if direct <= _MOST_DIRECT_DIAGONALS or direct < 4 * period or period > row:
        return [part]
    repeat = Scatter.of(range(product.inner), range(product.inner), period)
    repeated = RepeatedProduct(product, period, row, part.slots)
    return [part._replace(map=repeat, chunk=0, copies=True), part._replace(map=repeated)]


def _map(
    op: str, options: MapOptions, array: Shape, on_the_left: bool, held: int, size: int
) -> LinearMap:
    if op == "matmul":
        vector = array[-1:] if on_the_left else array[:1]
        return AxisProduct.of(options.shape or vector, array, on_the_left)
    if op == "conv2d":
        if options.shape is None:
            raise _invalid("`shape` is missing")
        stride, padding = options.stride or (1, 1), options.padding or (0, 0)
        return Convolution.of(options.shape, array, stride, padding)
    if not (sources := options.sources):
        raise _invalid("`sources` is missing")
    targets = range(len(sources)) if options.targets is None else options.targets
    if len(targets) != len(sources):
        raise _invalid(f"it has {len(sources)} sources and {len(targets)} targets")
    if not (min(sources) >= 0 and max(sources) < held):
        raise _invalid(f"a source is outside the {held} slots of its ciphertexts")
    if not (min(targets) >= 0 and max(targets) < size):
        raise _invalid(f"a target is outside the {size} slots of one ciphertext")
    return Scatter.of(sources, targets, max(targets) + 1)


def _invalid(fault: str) -> BadInputError:
    return BadInputError("invalid-step", fault)
