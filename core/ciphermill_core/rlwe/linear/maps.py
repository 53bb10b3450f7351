"""Which value of a vector goes into which value of a result, and with what weight.

A map knows the shape of its plain array but not the values, so a circuit is planned without them.
Encrypted arrays lie row by row in the slots, and go on from one ciphertext into the next. A
*source* is a position in the operand, and a *target* one in the result.
"""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.errors import BadInputError, TooLargeError
from ciphermill_core.rlwe.arrays import Array

Indices: TypeAlias = NDArray[np.intp]
Shape: TypeAlias = tuple[int, ...]
MapT = TypeVar("MapT", bound="LinearMap")

# One ciphertext of a result may be a sum of so many terms in all. They are listed to plan it.
MAX_TERMS = 1 << 22
MAX_VECTOR = 1 << 20
_MAX_VALUES = 1 << 31
_TERMS_AT_ONCE = 1 << 16


class LinearMap(ABC):
    """Equal maps are equal and hash alike."""

    @property
    @abstractmethod
    def size(self) -> int:
        """How many values its operand has."""

    @property
    @abstractmethod
    def result_shape(self) -> Shape: ...

    @abstractmethod
    def terms(self, start: int, stop: int) -> tuple[Indices, Indices]:
        """The source and target of each term in these targets."""

    @abstractmethod
    def weights(self, array: Array | None, sources: Indices, targets: Indices) -> Array:
        """The weight of each source in its target, or zero. `array` is flat."""

    @abstractmethod
    def largest_norm(self, array: Array | None) -> float:
        """The most that the squares of one target's weights add up to, and the root of that."""

    def outline(self, start: int, stop: int, row: int) -> Iterator[tuple[Indices, Indices]]:
        """Enough of `terms` to show each distance between two rows of so many slots, in pieces."""
        yield self.terms(start, stop)

    def _in_pieces(self, start: int, stop: int, each: int) -> Iterator[tuple[Indices, Indices]]:
        """All the terms, where a target has up to `each`."""
        _check_terms((stop - start) * each)
        step = max(_TERMS_AT_ONCE // each, 1)
        return (self.terms(first, min(first + step, stop)) for first in range(start, stop, step))


@dataclass(frozen=True)
class AxisProduct(LinearMap):
    """A matrix applied along one axis of an array of shape (before, inner, after).

    The matrix has the shape (inner, outer), or (outer, inner) if it is on the left.
    """

    before: int
    inner: int
    after: int
    outer: int
    on_the_left: bool

    @classmethod
    def of(cls, shape: Shape, matrix: Shape, on_the_left: bool) -> "AxisProduct":
        """NumPy's `matmul` of an encrypted array of this shape and a plain matrix."""
        axis = max(len(shape) - 1 - on_the_left, 0)
        if len(matrix) != 2 or shape[axis] != matrix[on_the_left]:
            left, right = (matrix, shape) if on_the_left else (shape, matrix)
            raise _mismatch(f"shapes {left} and {right} do not line up for @")
        before, after = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        return _checked(cls(before, shape[axis], after, matrix[not on_the_left], on_the_left))

    @property
    def size(self) -> int:
        return self.before * self.inner * self.after

    @property
    def result_shape(self) -> Shape:
        return self.before, self.outer, self.after

    @property
    def takes_a_vector(self) -> bool:
        return self.before == self.after == 1

    def terms(self, start: int, stop: int) -> tuple[Indices, Indices]:
        targets = np.arange(start, stop)[:, None]
        before, _, after = _unravel(targets, self.result_shape)
        return _flat((before * self.inner + np.arange(self.inner)) * self.after + after, targets)

    def outline(self, start: int, stop: int, row: int) -> Iterator[tuple[Indices, Indices]]:
        """Every diagonal of a full block starts in its first row or its first column."""
        if not self.takes_a_vector:
            yield from self._in_pieces(start, stop, self.inner)
            return
        if self.inner > MAX_VECTOR:
            detail = f"a vector that meets a matrix has at most {MAX_VECTOR:,} values"
            raise TooLargeError("circuit-too-large", detail)
        targets = np.arange(start, stop)
        for first in range(0, self.inner, row):
            sources = np.arange(first, min(first + row, self.inner))
            yield _flat(sources[:, None], targets[::row])
            yield _flat(sources[:1], targets)

    def weights(self, array: Array | None, sources: Indices, targets: Indices) -> Array:
        assert array is not None
        if self.takes_a_vector:
            return array[self._position(sources, targets)]
        before, inner, after = _unravel(sources, (self.before, self.inner, self.after))
        its_before, outer, its_after = _unravel(targets, self.result_shape)
        meet = (before == its_before) & (after == its_after)
        return np.where(meet, array[self._position(inner, outer)], 0)

    def largest_norm(self, array: Array | None) -> float:
        assert array is not None
        if self.on_the_left:
            return _largest_row(array.reshape(self.outer, self.inner))
        return _largest_row(array.reshape(self.inner, self.outer).T)

    def _position(self, inner: Indices, outer: Indices) -> Indices:
        return outer * self.inner + inner if self.on_the_left else inner * self.outer + outer


@dataclass(frozen=True)
class RepeatedProduct(LinearMap):
    """A vector's product, where the vector is repeated every `period` slots of one ciphertext.

    Each target takes the copies just before it, so there are only `period` distances.
    """

    product: AxisProduct
    period: int
    row: int
    slots: int

    @property
    def size(self) -> int:
        return self.slots

    @property
    def result_shape(self) -> Shape:
        return self.product.result_shape

    def terms(self, start: int, stop: int) -> tuple[Indices, Indices]:
        targets = np.arange(start, stop)[:, None]
        return _flat(self._source(targets, np.arange(self.period)), targets)

    def outline(self, start: int, stop: int, row: int) -> Iterator[tuple[Indices, Indices]]:
        targets = np.arange(start, stop, row)
        targets = np.concatenate([targets, np.minimum(targets + row, stop) - 1])[:, None]
        yield _flat(self._source(targets, np.arange(self.period)), targets)

    def weights(self, array: Array | None, sources: Indices, targets: Indices) -> Array:
        inner, distances = sources % self.period, (targets - sources) % self.period
        meet = (inner < self.product.inner) & (sources == self._source(targets, distances))
        return np.where(meet, self.product.weights(array, inner * meet, targets), 0)

    def largest_norm(self, array: Array | None) -> float:
        return self.product.largest_norm(array)

    def _source(self, targets: Indices, distances: Indices) -> Indices:
        row_starts: Indices = targets % self.slots // self.row * self.row
        return row_starts + (targets - distances) % self.row


@dataclass(frozen=True)
class Convolution(LinearMap):
    """A neural network's convolution: the kernel is not flipped, and the padding is zeros.

    `image` is (batch, channels, height, width), and `kernel` (outputs, channels, height, width).
    """

    image: Shape
    kernel: Shape
    stride: Shape
    padding: Shape

    @classmethod
    def of(cls, image: Shape, kernel: Shape, stride: Shape, padding: Shape) -> "Convolution":
        """An image may leave out its batch and its one channel, and so may that image's kernel."""
        full_image = (1, 1, *image)[-4:]
        full_kernel = kernel if len(kernel) == 4 else (math.prod(kernel[:-2]), 1, *kernel[-2:])
        axes = len(image), len(kernel)
        known = axes in ((2, 2), (2, 3), (2, 4), (3, 4), (4, 4))
        if not known or full_image[1] != full_kernel[1]:
            raise _mismatch(
                f"an image of shape {image} and a kernel of shape {kernel} do not line up. An "
                "image (h, w) takes a kernel (h, w) or (outputs, h, w); one (channels, h, w) or "
                "(batch, channels, h, w) takes (outputs, channels, h, w)"
            )
        if min(stride) < 1 or min(padding) < 0:
            raise BadInputError("invalid-step", "a stride is at least 1, and a padding at least 0")
        if any(pad >= side for pad, side in zip(padding, kernel[-2:], strict=True)):
            raise BadInputError("invalid-step", "a padding must be less than the kernel's size")
        found = cls(full_image, full_kernel, stride, padding)
        if min(found.result_shape) < 1:
            raise _mismatch(f"a kernel of shape {kernel} is larger than the image {image}")
        return _checked(found)

    @property
    def size(self) -> int:
        return math.prod(self.image)

    @property
    def result_shape(self) -> Shape:
        axes = zip(self.image[2:], self.kernel[2:], self.stride, self.padding, strict=True)
        sides = [(side + 2 * pad - span) // step + 1 for side, span, step, pad in axes]
        return self.image[0], self.kernel[0], *sides

    def terms(self, start: int, stop: int) -> tuple[Indices, Indices]:
        (_, channels, height, width), taps = self.image, math.prod(self.kernel[1:])
        targets = np.arange(start, stop)[:, None]
        batch, _, top, left = self._corners(targets)
        channel, down, across = _unravel(np.arange(taps), self.kernel[1:])
        y, x = top + down, left + across
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        sources = ((batch * channels + channel) * height + y) * width + x
        return sources[inside], np.broadcast_to(targets, inside.shape)[inside]

    def outline(self, start: int, stop: int, row: int) -> Iterator[tuple[Indices, Indices]]:
        return self._in_pieces(start, stop, math.prod(self.kernel[1:]))

    def weights(self, array: Array | None, sources: Indices, targets: Indices) -> Array:
        assert array is not None
        batch, channel, y, x = _unravel(sources, self.image)
        its_batch, output, top, left = self._corners(targets)
        (_, channels, height, width), down, across = self.kernel, y - top, x - left
        meet = (batch == its_batch) & (down >= 0) & (down < height)
        meet &= (across >= 0) & (across < width)
        position = ((output * channels + channel) * height + down) * width + across
        return np.where(meet, array[position * meet], 0)

    def largest_norm(self, array: Array | None) -> float:
        assert array is not None
        return _largest_row(array.reshape(self.kernel[0], -1))

    def _corners(self, targets: Indices) -> list[Indices]:
        """Each target's image, its output channel, and where its window starts."""
        batch, output, *place = _unravel(targets, self.result_shape)
        starts = zip(place, self.stride, self.padding, strict=True)
        return [batch, output, *(index * step - pad for index, step, pad in starts)]


@dataclass(frozen=True)
class Scatter(LinearMap):
    """Adds each source to its target, with no weights. It holds lists, so it goes by their hash."""

    sources: Indices = field(compare=False, repr=False)
    targets: Indices = field(compare=False, repr=False)
    length: int
    digest: bytes

    @classmethod
    def of(cls, sources: Sequence[int], targets: Sequence[int], length: int) -> "Scatter":
        both = np.array([sources, targets], np.intp)
        return cls(both[0], both[1], length, hashlib.sha256(both.data).digest())

    @cached_property
    def size(self) -> int:
        return int(self.sources.max()) + 1

    @property
    def result_shape(self) -> Shape:
        return (self.length,)

    def terms(self, start: int, stop: int) -> tuple[Indices, Indices]:
        wanted = (self.targets >= start) & (self.targets < stop)
        return self.sources[wanted], self.targets[wanted]

    def weights(self, array: Array | None, sources: Indices, targets: Indices) -> Array:
        known, asked = self._pairs, sources.astype(np.int64) * self.length + targets
        return np.searchsorted(known, asked, "right") - np.searchsorted(known, asked)

    def largest_norm(self, array: Array | None) -> float:
        pairs, weights = np.unique(self._pairs, return_counts=True)
        return math.sqrt(np.bincount((pairs % self.length).astype(np.intp), weights**2).max())

    @cached_property
    def _pairs(self) -> NDArray[np.int64]:
        return np.sort(self.sources.astype(np.int64) * self.length + self.targets)


def _largest_row(matrix: Array) -> float:
    return float(np.hypot.reduce(np.abs(matrix), axis=1).max())


def _unravel(positions: Indices, shape: Shape) -> list[Indices]:
    """`np.unravel_index`, five times as quickly: NumPy has a vector loop for this division."""
    indices = []
    for side in shape[:0:-1]:
        rest = positions // side
        indices.append(positions - rest * side)
        positions = rest
    return [positions, *reversed(indices)]


def _flat(sources: Indices, targets: Indices) -> tuple[Indices, Indices]:
    sources, targets = np.broadcast_arrays(sources, targets)
    return sources.ravel(), targets.ravel()


def _checked(found: MapT) -> MapT:
    if max(found.size, math.prod(found.result_shape)) >= _MAX_VALUES:
        raise TooLargeError("circuit-too-large", "an encrypted array has fewer than 2^31 values")
    return found


def _check_terms(count: int) -> None:
    if count > MAX_TERMS:
        raise TooLargeError(
            "circuit-too-large",
            f"one ciphertext of its result would be a sum of {count:,} terms in all, and the limit "
            f"is {MAX_TERMS:,}. Compute the result in parts",
        )


def _mismatch(detail: str) -> BadInputError:
    return BadInputError("shape-mismatch", detail)
