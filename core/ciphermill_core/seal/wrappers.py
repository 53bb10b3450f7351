"""What TenSEAL and Pyfhel put around SEAL's objects."""

import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ciphermill_core.buffers import Buffer
from ciphermill_core.ring.params import MAX_PRIMES
from ciphermill_core.seal.container import MAGIC

_PYFHEL_PREFIX = struct.Struct("<iQ")
# Protobuf's wire types, and the sizes of the fixed ones.
_VARINT, _FIXED_64, _DELIMITED = 0, 1, 2
_FIXED_BYTES = {_FIXED_64: 8, 5: 4}
_DOUBLE = struct.Struct("<d")
_MAX_FIELDS = 1 << 16
_MAX_AXES = 32


@dataclass(frozen=True)
class TensealContext:
    """The SEAL objects in a context."""

    params: memoryview
    relin_keys: memoryview | None
    galois_keys: memoryview | None
    secret_key: memoryview | None


@dataclass(frozen=True)
class TensealVector:
    """A vector or a tensor, which have one layout.

    In a vector, ciphertext i holds `sizes[i]` values, repeated to fill it. In a tensor `sizes` is
    the shape, and each ciphertext holds one element, or `batch_size` of them if that is not 0.
    Only CKKS has a `scale`: the one at which TenSEAL encodes whatever it combines with this.
    """

    sizes: Sequence[int]
    ciphertexts: Sequence[Buffer]
    batch_size: int = 0
    scale: float | None = None

    @property
    def is_tensor(self) -> bool:
        """Only a tensor of shape [1] is saved just as a vector is, and it counts as one."""
        if self.batch_size:
            return True
        count = len(self.ciphertexts)
        fits = len(self.sizes) <= _MAX_AXES
        return fits and math.prod(self.sizes) == count and list(self.sizes) != [1]


def strip_pyfhel_prefix(data: Buffer) -> memoryview:
    """SEAL's parameters, given either those or a Pyfhel context."""
    view = memoryview(data)
    if len(view) < _PYFHEL_PREFIX.size:
        return view
    _, count = _PYFHEL_PREFIX.unpack_from(view)
    start = _PYFHEL_PREFIX.size + 4 * count + 8
    prefixed = count <= MAX_PRIMES and view[start : start + len(MAGIC)] == MAGIC
    return view[start:] if prefixed and view[: len(MAGIC)] != MAGIC else view


def read_tenseal_context(data: Buffer) -> TensealContext | None:
    """The context's parts, or None if the bytes are not one. A cut-off one is read as it is."""
    if data[:1] != b"\x0a" or MAGIC not in bytes(data[:8]):
        return None
    fields = dict(_fields(memoryview(data)))
    if fields.get(1, b"")[: len(MAGIC)] != MAGIC:
        return None
    public = dict(_fields(fields.get(2, memoryview(b""))))
    private = dict(_fields(fields.get(3, memoryview(b""))))
    return TensealContext(fields[1], public.get(4), public.get(5), private.get(1))


def read_tenseal_vector(data: Buffer) -> TensealVector | None:
    """The vector's chunks, or None if the bytes are not one."""
    # A tensor with no axes has no first field.
    if data[:1] not in (b"\x0a", b"\x12"):
        return None
    fields = list(_fields(memoryview(data)))
    ciphertexts = [value for number, value in fields if number == 2]
    if not ciphertexts or ciphertexts[0][: len(MAGIC)] != MAGIC:
        return None
    by_number, empty = dict(fields), memoryview(b"")
    packed = by_number.get(1, empty)
    sizes: list[int] = []
    while packed and len(sizes) < _MAX_FIELDS:
        size, packed = _varint(packed)
        sizes.append(size)
    # Field 3 is BFV's batch size, which is a shorter varint, or else CKKS's scale.
    third = by_number.get(3, empty)
    if len(third) != _DOUBLE.size:
        return TensealVector(sizes, ciphertexts, _varint(third)[0])
    batch_size = _varint(by_number.get(4, empty))[0]
    return TensealVector(sizes, ciphertexts, batch_size, *_DOUBLE.unpack(third))


def write_tenseal_vector(vector: TensealVector) -> bytes:
    fields = [(1, b"".join(map(_pack_varint, vector.sizes)))]
    fields += [(2, bytes(ciphertext)) for ciphertext in vector.ciphertexts]
    pieces = [
        _pack_varint(number << 3 | _DELIMITED) + _pack_varint(len(value)) + value
        for number, value in fields
    ]
    if vector.scale is not None:
        pieces.append(_pack_varint(3 << 3 | _FIXED_64) + _DOUBLE.pack(vector.scale))
    if vector.batch_size:
        number = 3 if vector.scale is None else 4
        pieces.append(_pack_varint(number << 3 | _VARINT) + _pack_varint(vector.batch_size))
    return b"".join(pieces)


def _fields(rest: memoryview) -> Iterator[tuple[int, memoryview]]:
    """A message's fields, as views, up to the first invalid one."""
    for _ in range(_MAX_FIELDS):
        if not rest:
            return
        tag, rest = _varint(rest)
        if tag & 7 == _DELIMITED:
            size, rest = _varint(rest)
            yield tag >> 3, rest[:size]
            rest = rest[size:]
        elif tag & 7 == _VARINT:
            _, after = _varint(rest)
            yield tag >> 3, rest[: len(rest) - len(after)]
            rest = after
        else:
            size = _FIXED_BYTES.get(tag & 7, len(rest))
            if tag & 7 == _FIXED_64:
                yield tag >> 3, rest[:size]
            rest = rest[size:]


def _varint(view: memoryview) -> tuple[int, memoryview]:
    value = 0
    for index, byte in enumerate(view[:9]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, view[index + 1 :]
    return 0, view[:0]


def _pack_varint(value: int) -> bytes:
    return (
        bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _pack_varint(value >> 7)
    )
