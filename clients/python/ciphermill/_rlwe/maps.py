"""The steps that multiply an encrypted array by a matrix, convolve it, or move its values."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ciphermill._errors import InvalidInputError, translated
from ciphermill._rlwe import sums
from ciphermill._rlwe.terms import Chunk, Leaf, Term
from ciphermill._rlwe.values import whole_number
from ciphermill_core.rlwe import slots
from ciphermill_core.rlwe.circuit.lowering import MOVES_SLOTS
from ciphermill_core.rlwe.linear.maps import AxisProduct, Convolution, Indices, Shape
from ciphermill_core.rlwe.linear.steps import MAPS
from ciphermill_core.rlwe.params import RlweParams


class Packed(NamedTuple):
    """An array that lies row by row in the slots. With `copies`, results repeat as TenSEAL's do."""

    params: RlweParams
    chunks: Sequence[Chunk]
    shape: Shape
    copies: bool

    @translated()
    def times(self, matrix: Leaf, on_the_left: bool) -> "Packed":
        outer = AxisProduct.of(self.shape, matrix.shape, on_the_left).outer
        axis = max(len(self.shape) - 1 - on_the_left, 0)
        args = (matrix, *self.chunks) if on_the_left else (*self.chunks, matrix)
        return self._mapped("matmul", args, (*self.shape[:axis], outer, *self.shape[axis + 1 :]))

    def convolved(self, kernel: Leaf, stride: Any, padding: Any) -> "Packed":
        found, shape = convolution(self.shape, kernel.shape, stride, padding)
        options = {"stride": list(found.stride), "padding": list(found.padding)}
        return self._mapped("conv2d", (*self.chunks, kernel), shape, **options)

    @translated()
    def gathered(self, positions: Indices) -> "Packed":
        """The array whose values are at these positions, counted along all the chunks' slots."""
        size, flat = slots.require(self.params), positions.ravel()
        copies = self.copies and 1 < flat.size < size
        if copies or (chunks := self._run_of_slots(flat, size)) is None:
            operand, flat = sums.side_by_side(self.chunks, flat, size, self.params)
            parts = (flat[start : start + size] for start in range(0, flat.size, size))
            chunks = [_scatter(operand, part, size, copies) for part in parts]
        return self._replace(chunks=chunks, shape=positions.shape)

    def _run_of_slots(self, positions: Indices, size: int) -> Sequence[Chunk] | None:
        """Neighbours need no mask, and so no level, since the slots past them may hold anything."""
        if (np.diff(positions) != 1).any():
            return None
        (first, slot), row = divmod(int(positions[0]), size), self.params.n // 2
        if slot == 0:
            return self.chunks[first : first + -(-len(positions) // size)]
        if slot % row + len(positions) > row:
            return None
        chunk = self.chunks[first] if slot < row else Term("rotate_columns", (self.chunks[first],))
        rotate = "rotate_rows" if self.params.t else "rotate_vector"
        return [Term(rotate, (chunk,), {"steps": slot % row})]

    def _mapped(self, op: str, args: tuple[Chunk, ...], shape: Shape, **options: Any) -> "Packed":
        with translated():
            count = -(-math.prod(shape) // slots.require(self.params))
        options |= {"shape": list(self.shape), **({"copies": True} if self.copies else {})}
        chunks = [Term(op, args, {**options, "chunk": chunk}) for chunk in range(count)]
        return self._replace(chunks=chunks, shape=shape)


@translated()
def convolution(
    image: Shape, kernel: Shape, stride: Any, padding: Any
) -> tuple[Convolution, Shape]:
    """The map, and its result's shape, which has only those axes that the operands called for."""
    if len(image) == 1:
        raise InvalidInputError(
            "shape-mismatch",
            f"a vector of {image[0]} values does not say how wide its image is; call "
            "`reshape(height, width)` first",
        )
    found = Convolution.of(image, kernel, _pair(stride, "`stride`"), _pair(padding, "`padding`"))
    return found, found.result_shape[-max(len(image), min(len(kernel), 3)) :]


def options_of(
    nodes: Sequence[Term | Leaf], outputs: Iterable[Chunk]
) -> dict[Term, dict[str, Any]]:
    """Each step's options. A map makes copies only if they reach an output or a rotation."""
    options = {node: node.options for node in nodes if isinstance(node, Term)}
    if not any("copies" in each for each in options.values()):
        return options
    seen = set(outputs)
    for term in reversed(options):
        if term.op in MAPS and term not in seen:
            options[term] = {name: x for name, x in term.options.items() if name != "copies"}
        if term.op not in (*MAPS, "sum_slots") and (term in seen or term.op in MOVES_SLOTS):
            seen.update(term.ciphertexts)
    return options


def _scatter(chunks: Sequence[Chunk], positions: Indices, size: int, copies: bool) -> Term:
    used, places = np.unique(positions // size, return_inverse=True)
    options = {"sources": (places * size + positions % size).tolist()}
    args = tuple(chunks[index] for index in used.tolist())
    return Term("scatter", args, options | ({"copies": True} if copies else {}))


def _pair(given: Any, name: str) -> Shape:
    pair = given if isinstance(given, tuple | list) and len(given) == 2 else (given, given)
    return tuple(whole_number(each, name) for each in pair)
