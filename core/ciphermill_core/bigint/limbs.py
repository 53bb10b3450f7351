"""Big integers as little-endian bytes, without copies.

`mpz.from_bytes` and `to_bytes` move a byte at a time, which takes as long as a term of an
encryption. These functions reach GMP's limbs instead. Every supported host is little-endian.
"""

import ctypes
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from gmpy2 import mp_limbsize, mpz, xmpz
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]

_LIMB_BYTES = mp_limbsize() // 8
# In gmpy2's C API an mpz is an object header and GMP's own struct: two ints, then the limbs.
_LIMBS_OFFSET = object.__basicsize__ + 2 * ctypes.sizeof(ctypes.c_int)


class Blank:
    """Room for an integer: fill all of `bytes`, then call `finish` and use `bytes` no more."""

    def __init__(self, size: int) -> None:
        self._value = xmpz()
        self._limbs = max(1, -(-size // _LIMB_BYTES))
        address = self._value.limbs_write(self._limbs)
        whole = np.asarray(_Window(self._value, address, self._limbs * _LIMB_BYTES))
        whole[size:] = 0
        self.bytes: Bytes = whole[:size]

    def finish(self) -> mpz:
        self._value.limbs_finish(self._limbs)
        value = self._value.make_mpz()
        del self._value, self.bytes
        return value


def from_bytes(data: Bytes) -> mpz:
    blank = Blank(len(data))
    blank.bytes[:] = data
    return blank.finish()


def to_bytes(value: mpz) -> Bytes:
    """A read-only view of an integer's magnitude, with no leading zeros."""
    owner = value if type(value) is mpz else mpz(value)
    address = ctypes.c_size_t.from_address(id(owner) + _LIMBS_OFFSET).value
    return np.asarray(_Window(owner, address, byte_length(owner.bit_length())))


def to_rows(values: list[int] | list[mpz], width: int) -> Bytes:
    """Short non-negative integers as the rows of an array, `width` bytes each."""
    joined = b"".join(value.to_bytes(width, "little") for value in values)
    return np.frombuffer(joined, np.uint8).reshape(len(values), width)


def from_rows(rows: Bytes) -> list[int]:
    data, width = rows.tobytes(), rows.shape[1]
    return [int.from_bytes(data[i * width : (i + 1) * width], "little") for i in range(len(rows))]


def total(values: Sequence[mpz]) -> mpz:
    """The sum, without the copy that starting from zero makes."""
    return sum(values[1:], values[0]) if values else mpz(0)


def byte_length(bits: int) -> int:
    return (bits + 7) // 8


def cut_to_bits(numbers: Bytes, bits: int) -> None:
    """Clear the excess bits of integers that lie along the last axis, in `byte_length(bits)`."""
    if bits % 8:
        numbers[..., -1:] &= np.uint8((1 << bits % 8) - 1)


class _Window:
    """What numpy needs for an array over the limbs of `owner`, which the array keeps alive."""

    def __init__(self, owner: mpz | xmpz, address: int, size: int) -> None:
        self._owner = owner
        read_only = isinstance(owner, mpz)
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size,),
            "data": (address, read_only),
        }
