"""Big integers as little-endian bytes, at the speed of a copy.

`mpz.from_bytes` and `to_bytes` move a byte at a time, which takes as long as a term of an
encryption. These functions reach GMP's limbs through `xmpz` instead. Every supported host is
little-endian.
"""

import ctypes
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from gmpy2 import mp_limbsize, mpz, xmpz
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]

_LIMB_BYTES = mp_limbsize() // 8


class Blank:
    """Room for an integer: fill all of `bytes`, then call `finish` and use `bytes` no more."""

    def __init__(self, size: int) -> None:
        self._value = xmpz()
        self._limbs = max(1, -(-size // _LIMB_BYTES))
        whole = _window(self._value, self._value.limbs_write(self._limbs), self._limbs)
        whole[size:] = 0
        self.bytes = whole[:size]

    def finish(self) -> mpz:
        self._value.limbs_finish(self._limbs)
        value = mpz(self._value)
        del self._value, self.bytes
        return value


def from_bytes(data: Bytes) -> mpz:
    blank = Blank(len(data))
    blank.bytes[:] = data
    return blank.finish()


def to_bytes(value: mpz) -> Bytes:
    """The bytes of an integer's magnitude, with no leading zeros."""
    copy = xmpz(value)
    return _window(copy, copy.limbs_read(), copy.num_limbs())[: byte_length(value.bit_length())]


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


def _window(owner: xmpz, address: int, limbs: int) -> Bytes:
    """An array over the limbs of `owner`, which it keeps alive."""
    memory = (ctypes.c_uint8 * (limbs * _LIMB_BYTES)).from_address(address)
    memory.owner = owner  # type: ignore[attr-defined]
    return np.frombuffer(memoryview(memory), np.uint8)
