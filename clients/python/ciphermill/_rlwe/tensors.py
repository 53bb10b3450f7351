"""Handles on TenSEAL's tensors, which have a ciphertext for each element.

A batched tensor keeps its first axis in the slots, and has a ciphertext for each element of the
other axes. Shapes follow NumPy's rules. Where TenSEAL's differ from those, which is only along a
batch axis, the operation is refused.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ciphermill._errors import InvalidInputError, translated
from ciphermill._rlwe import maps, values
from ciphermill._rlwe.arrays import Encrypted
from ciphermill._rlwe.numpy_calls import refuse
from ciphermill._rlwe.terms import Chunk, Term, total
from ciphermill._rlwe.vectors import Other, Plaintext, check_together
from ciphermill_core.rlwe.arrays import Array
from ciphermill_core.rlwe.linear.maps import Indices

Grid: TypeAlias = NDArray[np.object_]
"""An operand's terms, leaves or numbers, arranged along every axis but the batch's."""


@dataclass(frozen=True, eq=False, repr=False)
class EncryptedTensor(Encrypted):
    _grid_shape: tuple[int, ...]
    # 0 if the tensor is not batched.
    _batch_size: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self._batch_size, *self._grid_shape) if self._batch_size else self._grid_shape

    @property
    def id(self) -> str:
        return self._id(shape=self._grid_shape, batch=self._batch_size)

    def __repr__(self) -> str:
        return f"<Encrypted {'batched ' * bool(self._batch_size)}tensor of shape {self.shape}>"

    def __matmul__(self, other: Other) -> Encrypted:
        return self._matmul(self, other)

    # Python tries a subclass's reflected methods first, so `vector + tensor` comes here too.
    def __radd__(self, other: Other) -> Any:
        return self._elementwise("add", other, self)

    def __rsub__(self, other: Other) -> Any:
        return self._elementwise("sub", other, self)

    def __rmul__(self, other: Other) -> Any:
        return self._elementwise("multiply", other, self)

    def __rmatmul__(self, other: Other) -> Encrypted:
        return self._matmul(other, self)

    def sum(self, axis: int | None = 0) -> Encrypted:
        if axis is None:
            whole = self._holding(np.array(total(self._chunks), object), self._batch_size)
            return whole.sum() if self._batch_size else whole
        axis = self._axis(axis) - bool(self._batch_size)
        if axis >= 0:
            return self._holding(_sum_along(self._grid(self), axis), self._batch_size)
        return self._holding(self._grid(self._each("sum_slots", length=self._batch_size)), 0)

    def conv2d(self, kernel: Other, stride: Any = 1, padding: Any = 0) -> Encrypted:
        if isinstance(kernel, Plaintext) and kernel._values is not None:
            check_together(self, kernel)
            kernel = kernel._values
        if isinstance(kernel, Encrypted | Plaintext):
            refuse("a tensor with this handle as a kernel", "give a list or an array instead")
        weights = self._array(kernel)
        found, shape = maps.convolution(self._grid_shape, weights.shape, stride, padding)
        sums: list[list[Chunk]] = [[] for _ in range(math.prod(shape))]
        with translated():
            sources, targets = found.terms(0, len(sums))
        factors = found.weights(weights.ravel(), sources, targets).tolist()
        for source, target, factor in zip(sources.tolist(), targets.tolist(), factors, strict=True):
            sums[target].append(Term("multiply", (self._chunks[source], factor)))
        grid = np.array(list(map(total, sums)), object).reshape(shape)
        return self._holding(grid, self._batch_size)

    def _restore(self, chunks: Sequence[bytes], budgets: Sequence[float] | None = None) -> Any:
        return self._origin.result(chunks, self._grid_shape, self._batch_size, budgets)

    def _positions(self) -> Indices:
        starts = np.arange(len(self._chunks)).reshape(self._grid_shape) * self._require_slots()
        return np.add.outer(np.arange(self._batch_size), starts) if self._batch_size else starts

    def _gathered(self, chunks: Sequence[Chunk], positions: Indices) -> Encrypted:
        """Elements move for nothing. Values along the batch axis move alike in each."""
        elements, slots = np.divmod(positions, self._require_slots())
        batch_size, is_one_slot = 0, not np.ptp(slots)
        if positions.ndim and (self._batch_size == len(positions) or not is_one_slot):
            by_batch = slots.reshape(len(slots), -1)
            if (elements == elements[0]).all() and (by_batch == by_batch[:, :1]).all():
                elements, slots, batch_size = elements[0], by_batch[:, 0], len(slots)
        if batch_size > self._require_slots() or not (batch_size or is_one_slot):
            refuse("moving a tensor's batch axis", "it lies along the slots, so it stays first")
        wanted, moved = slots if batch_size else np.ravel(slots)[:1], {}
        for index in np.unique(elements).tolist():
            packed = maps.Packed(self._params, [chunks[index]], (), copies=False)
            [moved[index]] = packed.gathered(wanted).chunks
        grid = np.array([moved[index] for index in np.ravel(elements).tolist()], object)
        return self._holding(grid.reshape(np.shape(elements)), batch_size)

    def _along(self, axis: int, matrix: Array) -> Encrypted:
        if self._batch_size and axis == 0:
            refuse("this along a tensor's batch axis", "only `sum` and `mean` go along it")
        axis -= bool(self._batch_size)
        grid = np.moveaxis(self._grid(self), axis, -1)[..., None, :]
        sums = _sum_along(_terms("multiply", grid, self._grid(matrix)), -1)
        return self._holding(np.moveaxis(sums, -1, axis), self._batch_size)

    def _check_rotation(self, distance: int) -> None:
        refuse("rotating a tensor", "its elements are in separate ciphertexts")

    def _combine(self, op: str, other: Any) -> Any:
        return self._elementwise(op, self, other)

    def _elementwise(self, op: str, left: Any, right: Any) -> Encrypted:
        other = right if left is self else left
        if (
            type(other) is Encrypted
            and not other._shape
            and self._lengths == (1,)
            and not self._batch_size
        ):
            # Beside a vector, a tensor of one element is a vector of length 1.
            check_together(self, other)
            single = Encrypted(self._params, self._chunks, (1,), other._origin)
            if left is other:
                return Encrypted._combine(other, op, single)
            if len(other) > 1:
                return single._combine(op, other)
        a, b = self._grid(left), self._grid(right)
        try:
            dimensions = len(np.broadcast_shapes(a.shape, b.shape))
        except ValueError:
            _mismatch((left, a), (right, b), "do not broadcast together")
        self._check_batches((left, a), (right, b), dimensions)
        return self._holding(_terms(op, a, b), self._batch_size)

    def _matmul(self, left: Any, right: Any) -> Encrypted:
        a, b = self._grid(left), self._grid(right)
        if 0 in (a.ndim, b.ndim) or a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
            _mismatch((left, a), (right, b), "do not line up for @")
        if max(a.ndim, b.ndim) > 2:
            refuse("@ in more than two dimensions", "TenSEAL has no such product")
        # A batch of rows times a plain matrix or vector stays within each row.
        by_rows = left is self and not isinstance(right, Encrypted)
        self._check_batches((left, a), (right, b), a.ndim if by_rows else 2)
        products = _terms("multiply", a[..., None] if b.ndim == 2 else a, b)
        return self._holding(_sum_along(products, a.ndim - 1), self._batch_size)

    def _grid(self, operand: Any) -> Grid:
        if isinstance(operand, Encrypted | Plaintext):
            check_together(self, operand)
        if isinstance(operand, EncryptedTensor):
            return np.array(operand._chunks, object).reshape(operand._grid_shape)
        if isinstance(operand, Encrypted):
            if len(operand) > 1 or operand._shape:
                refuse("a tensor with a vector", "they hold their values in different slots")
            return np.array(operand._chunks, object)
        if isinstance(operand, Plaintext) and operand._values is not None:
            operand = operand._values
        if isinstance(operand, Plaintext):
            if not operand._constant:
                refuse("a tensor with an encoded plaintext", "give a list or an array instead")
            return np.array(operand._leaf, object)
        operand = values.unwrapped(operand)
        if not values.is_list(operand):
            return np.array(self._number(operand), object)
        if not isinstance(operand, list | tuple | np.ndarray):
            return np.array(self._numbers(operand), object)
        nested = np.asanyarray(operand, object)
        if nested.size == 0:
            raise InvalidInputError("shape-mismatch", f"shape {nested.shape} holds no values")
        flat = list(nested.flat)
        return np.array(self._numbers(flat), object).reshape(nested.shape)

    def _check_batches(
        self, left: tuple[Any, Grid], right: tuple[Any, Grid], dimensions: int
    ) -> None:
        """Each slot is computed on its own, so a batch axis must stay first and meet no other."""
        encrypted = [pair for pair in (left, right) if isinstance(pair[0], Encrypted)]
        if len({_batch_size(operand) for operand, _ in encrypted}) > 1:
            _mismatch(left, right, "are not batched alike")
        if self._batch_size and any(grid.ndim != dimensions for _, grid in encrypted):
            _mismatch(left, right, "would meet along the batch axis, which TenSEAL does not do")

    def _holding(self, grid: Grid, batch_size: int) -> "EncryptedTensor":
        return replace(
            self,
            _chunks=tuple(grid.ravel().tolist()),
            _lengths=(batch_size or 1,) * grid.size,
            _grid_shape=grid.shape,
            _batch_size=batch_size,
        )


def _batch_size(operand: object) -> int:
    return operand._batch_size if isinstance(operand, EncryptedTensor) else 0


def _terms(op: str, a: Grid, b: Grid) -> Grid:
    pairs = np.broadcast(a, b)
    return np.array([Term(op, pair) for pair in pairs], object).reshape(pairs.shape)


def _sum_along(grid: Grid, axis: int) -> Grid:
    moved = np.moveaxis(grid, axis, -1)
    sums = [total(list(row)) for row in moved.reshape(-1, grid.shape[axis])]
    return np.array(sums, object).reshape(moved.shape[:-1])


def _mismatch(left: tuple[Any, Grid], right: tuple[Any, Grid], fault: str) -> NoReturn:
    first, second = (
        f"{operand.shape} (batched)" if _batch_size(operand) else str(grid.shape)
        for operand, grid in (left, right)
    )
    raise InvalidInputError("shape-mismatch", f"shapes {first} and {second} {fault}")
