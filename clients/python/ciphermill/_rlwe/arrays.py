"""Handles: encrypted vectors with a shape, NumPy's indexing and linear algebra."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ciphermill._errors import InvalidInputError
from ciphermill._rlwe import ids, sums, values
from ciphermill._rlwe.keys import Ciphertext
from ciphermill._rlwe.maps import Packed
from ciphermill._rlwe.numpy_calls import refuse
from ciphermill._rlwe.terms import Leaf, Term, array_leaf, split_length, total
from ciphermill._rlwe.vectors import Other, Plaintext, Vector, check_together
from ciphermill_core.rlwe.arrays import Array
from ciphermill_core.rlwe.linear.maps import Indices, Shape


@dataclass(frozen=True, eq=False, repr=False)
class Encrypted(Vector):
    """An encrypted vector or array in a circuit. Get one from `input` or `store` of a session.

    `+`, `-` and `*` work slot by slot with another vector, a number or a list of numbers, and
    an encrypted vector of length 1 is repeated to fit. `@`, indexing and `reshape` are NumPy's,
    and an array lies row by row in the slots. A handle on a TenSEAL tensor has that tensor's
    shape, and broadcasts, sums and multiplies by it.
    """

    # The shape, if it has more than one axis.
    _shape: Shape | None = field(default=None, kw_only=True)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that the values have once decrypted."""
        return self._shape or (len(self),)

    @property
    def id(self) -> str:
        """Once stored: the text by which a session's `open` gives this handle again."""
        return self._id(shape=self.shape, coefficients=self._coefficients)

    @property
    def T(self) -> "Encrypted":
        return self._rearranged(np.transpose)

    def __repr__(self) -> str:
        what = f"array of shape {self._shape}" if self._shape else f"vector of {len(self)}"
        return f"<Encrypted {what}>"

    def __getitem__(self, index: Any) -> "Encrypted":
        """As in NumPy, but that one value is a vector of length 1."""
        return self._rearranged(lambda positions: positions[index])

    def __matmul__(self, other: Other) -> "Encrypted":
        return self._product(other, on_the_left=False)

    def __rmatmul__(self, other: Other) -> "Encrypted":
        return self._product(other, on_the_left=True)

    def __array__(self, *_: Any, **__: Any) -> Array:
        """To an array that holds it, a handle is one element, though it has a length and items."""
        holder = np.empty(1, object)
        holder.fill(self)
        return holder.reshape(())

    def sum(self, axis: int | None = None) -> "Encrypted":
        """The sum along `axis`, or of all the values as a vector of length 1.

        A TenSEAL tensor is summed along its first axis unless another, or `None`, is given.
        """
        if axis is not None:
            axis = self._axis(axis)
            if self.shape[axis] == 1 and self._shape:
                return self.reshape(self.shape[:axis] + self.shape[axis + 1 :])
            if len(self) > self.shape[axis]:
                summed = self._along(axis, np.ones((1, self.shape[axis]), np.uint8))
                return summed.reshape(self.shape[:axis] + self.shape[axis + 1 :])
            if self._shape:
                return self.sum().reshape((1,) * (len(self.shape) - 1))
        # Chunks of one length are added first, so that each length is summed by rotations once.
        by_length: dict[int, list[Term | Leaf]] = {}
        for chunk, length in zip(self._chunks, self._lengths, strict=True):
            by_length.setdefault(length, []).append(chunk)
        self._require_slots()
        each = [sums.sum_slots(total(c), n, self._params) for n, c in by_length.items()]
        return replace(self, _chunks=(total(each),), _lengths=(1,), _shape=None)

    def mean(self, axis: int | None = None) -> "Encrypted":
        """Under CKKS, the mean along `axis`, or of all the values."""
        if self._params.t:
            refuse("a mean under FV or BGV", "decrypt the `sum`, and divide that")
        count = math.prod(self.shape) if axis is None else self.shape[self._axis(axis)]
        return self.sum(axis) / count

    def reshape(self, *shape: Any) -> "Encrypted":
        """The same values in another shape, which takes no work."""
        return self._rearranged(lambda positions: positions.reshape(*shape))

    def flatten(self) -> "Encrypted":
        return self.reshape(-1)

    def transpose(self, *axes: Any) -> "Encrypted":
        return self._rearranged(lambda positions: positions.transpose(*axes))

    def conv2d(self, kernel: Other, stride: Any = 1, padding: Any = 0) -> "Encrypted":
        """A neural network's convolution: the kernel is not flipped, and the padding is zeros.

        An image (h, w) takes a kernel (h, w) or (outputs, h, w). One of shape (channels, h, w) or
        (batch, channels, h, w) takes (outputs, channels, h, w). `stride` and `padding` are numbers,
        or pairs for down and across.
        """
        return self._unpacked(self._packed().convolved(self._array_leaf(kernel), stride, padding))

    def _id(self, **facts: Any) -> str:
        library, key, scale = self._origin.library, self._origin.key, self._origin.scale
        return ids.write(self._chunks, self._params, library=library, key=key, scale=scale, **facts)

    def _restore(self, chunks: Sequence[bytes], budgets: Sequence[float] | None = None) -> Any:
        """The computed chunks, as the kind of object that the first input was."""
        result = self._origin.result(chunks, self._lengths, 0, budgets)
        if isinstance(result, Ciphertext) and (self._shape or self._coefficients):
            return replace(result, _shape=self._shape, _coefficients=self._coefficients)
        return result

    def _packed(self) -> Packed:
        self._require_slots()
        return Packed(self._params, self._chunks, self.shape, self._origin.library == "tenseal")

    def _unpacked(self, packed: Packed) -> "Encrypted":
        lengths = split_length(math.prod(packed.shape), self._require_slots())
        shape = packed.shape if len(packed.shape) > 1 else None
        return Encrypted(self._params, tuple(packed.chunks), lengths, self._origin, _shape=shape)

    def _rearranged(
        self, arrange: Callable[..., Any], others: Sequence["Encrypted"] = ()
    ) -> "Encrypted":
        """`arrange` does to arrays of the handles' positions what is to be done to their values."""
        operands, size, start, positions = [self, *others], self._require_slots(), 0, []
        for each in operands:
            check_together(self, each)
            if type(each) is not type(self):
                refuse("a tensor with a vector", "they hold their values in different slots")
            positions.append(each._positions() + start)
            start += len(each._chunks) * size
        try:
            found = np.asarray(arrange(*positions))
        except (IndexError, TypeError, ValueError) as error:
            shapes = " and ".join(str(each.shape) for each in operands[:2])
            raise InvalidInputError("shape-mismatch", f"for shape {shapes}: {error}") from error
        if not found.size:
            raise InvalidInputError("shape-mismatch", f"shape {found.shape} holds no values")
        return self._gathered([chunk for each in operands for chunk in each._chunks], found)

    def _positions(self) -> Indices:
        """Where each value is, counted along all the slots of the chunks."""
        self._require_slots()
        return np.arange(len(self)).reshape(self.shape)

    def _gathered(self, chunks: Sequence[Term | Leaf], positions: Indices) -> "Encrypted":
        packed = self._packed()._replace(chunks=chunks)
        if np.array_equal(positions.ravel(), np.arange(len(self))):
            return self._unpacked(packed._replace(chunks=self._chunks, shape=positions.shape))
        if positions.size > 1 and not np.ptp(positions):
            lengths = split_length(positions.size, self._require_slots())
            one = self._unpacked(packed.gathered(positions.ravel()[:1]))
            return one._stretched(lengths).reshape(positions.shape)
        return self._unpacked(packed.gathered(positions))

    def _along(self, axis: int, matrix: Array) -> "Encrypted":
        """The matrix times each vector along an axis."""
        before, after = self.shape[:axis], self.shape[axis + 1 :]
        product = self.reshape(math.prod(before), -1, math.prod(after))._product(matrix, True)
        return product.reshape(*before, -1, *after)

    def _product(self, other: Any, on_the_left: bool) -> "Encrypted":
        """`@`, with `other` on that side."""
        if isinstance(other, Encrypted) and (self._shape or other._shape):
            return _matrix_product(*((other, self) if on_the_left else (self, other)))
        if isinstance(other, Encrypted | Plaintext):
            axes = len(other._leaf.shape) or 1 if isinstance(other, Plaintext) else 1
        elif not (axes := values.dimensions(other)):
            self._number(other)
            raise InvalidInputError("shape-mismatch", "@ takes vectors; use * for a number")
        if axes > 1:
            return self._unpacked(self._packed().times(self._array_leaf(other), on_the_left))
        if self._shape:
            if isinstance(other, Plaintext):
                check_together(self, other)
                if (other := other._values) is None:
                    refuse("an array @ an encoded vector", "give a list, or a matrix's handle")
            axis, vector = len(self._shape) - 1 - on_the_left, self._array(other)
            product = self._product(vector[None] if on_the_left else vector[:, None], on_the_left)
            return product.reshape(self._shape[:axis] + self._shape[axis + 1 :])
        product = Vector._combine(self, "multiply", other)
        if len(product) != len(self) or (isinstance(other, Encrypted) and len(other) != len(self)):
            raise InvalidInputError("length-mismatch", "@ takes two vectors of the same length")
        return product.sum()

    def _array_leaf(self, given: Any) -> Leaf:
        if isinstance(given, Encrypted) or (isinstance(given, Plaintext) and not given._leaf.shape):
            refuse("this handle as a kernel", "give an array, or the handle of one")
        if not isinstance(given, Plaintext):
            return array_leaf(self._array(given))
        check_together(self, given)
        return given._leaf

    def _array(self, given: Any) -> Array:
        found = values.array(given, self._params)
        self._real_for_tenseal([1j] * np.iscomplexobj(found))
        return found

    def _broadcast(self, op: str, other: Any) -> "Encrypted":
        """Slot by slot, where one operand has several axes."""
        if isinstance(other, Plaintext):
            check_together(self, other)
            if other._values is not None and other._values.shape != self.shape:
                other = other._values
        if isinstance(other, Plaintext):
            shape = self.shape if other._constant else other._leaf.shape or (other._length,)
            if shape != self.shape:
                refuse("broadcasting a plaintext that fills a ciphertext", "give the array itself")
        elif isinstance(other, Encrypted) or values.dimensions(other):
            other = other if isinstance(other, Encrypted) else self._array(other)
            shape = _broadcast_shape(self.shape, other.shape)
            other = np.broadcast_to(other, shape).reshape(-1)
        else:
            shape = self.shape
        flat: Any = np.broadcast_to(self, shape).reshape(-1)  # type: ignore[arg-type]
        result: Encrypted = Vector._combine(flat, op, other)
        return result.reshape(shape)

    def _axis(self, axis: int) -> int:
        axis, dimensions = values.whole_number(axis, "`axis`"), len(self.shape)
        if not -dimensions <= axis < dimensions:
            raise InvalidInputError("invalid-step", f"shape {self.shape} has no axis {axis}")
        return axis % dimensions

    def _combine(self, op: str, other: Any) -> "Encrypted":
        if self._shape or (isinstance(other, Encrypted) and other._shape):
            return self._broadcast(op, other)
        if isinstance(other, Plaintext) and len(other._leaf.shape) > 1:
            refuse("a vector with a matrix, slot by slot", "use @, or `reshape` the vector")
        return super()._combine(op, other)


def _matrix_product(a: Encrypted, b: Encrypted) -> Encrypted:
    """Each is repeated along the other's own axis, so that one product gives every term."""
    if max(len(a.shape), len(b.shape)) > 2 or a.shape[-1] != b.shape[0]:
        raise InvalidInputError(
            "shape-mismatch", f"shapes {a.shape} and {b.shape} do not line up for @"
        )
    return ((a[..., None] if b._shape else a) * b).sum(len(a.shape) - 1)


def _broadcast_shape(a: Shape, b: Shape) -> Shape:
    try:
        return np.broadcast_shapes(a, b)
    except ValueError:
        detail = f"shapes {a} and {b} do not broadcast together"
        raise InvalidInputError("shape-mismatch", detail) from None
