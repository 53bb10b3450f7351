"""Plain arrays of numbers, in NumPy's .npy format. A job encodes them as its steps need."""

import io
import math
import warnings
from typing import Any, TypeAlias

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ciphermill_core.buffers import Buffer
from ciphermill_core.errors import BadInputError
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.summary import Summary

Array: TypeAlias = NDArray[Any]

MAX_AXES = 8
_HEADER_READERS: dict[Any, Any] = {
    (1, 0): npy.read_array_header_1_0,
    (2, 0): npy.read_array_header_2_0,
}
_MOST_HEADER_BYTES = 1024
_NUMBERS = {"b": "integers", "i": "integers", "u": "integers", "f": "reals", "c": "complex"}
# NumPy's long doubles differ from one processor to another.
_MOST_ITEM_BYTES = {"f": 8, "c": 16}


def is_array(data: Buffer) -> bool:
    return data[: len(npy.MAGIC_PREFIX)] == npy.MAGIC_PREFIX


def save(values: Array) -> bytes:
    file = io.BytesIO()
    np.save(file, values, allow_pickle=False)
    return file.getvalue()


def summarize(data: Buffer) -> Summary:
    values = view(data)
    return Summary("array", shape=values.shape, numbers=_NUMBERS[values.dtype.kind])


def view(data: Buffer) -> Array:
    """The array as it is saved, without a copy."""
    head = io.BytesIO(data[:_MOST_HEADER_BYTES] if is_array(data) else b"")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of files from Python 2
            shape, by_columns, dtype = _HEADER_READERS[tuple(head.read(npy.MAGIC_LEN)[-2:])](head)
    except Exception as error:  # The header is a Python literal, whose parser fails in many ways.
        detail = "this is not an array as `numpy.save` writes it, in format 1.0 or 2.0"
        raise BadInputError("malformed-object", detail) from error
    if dtype.kind not in _NUMBERS or dtype.itemsize > _MOST_ITEM_BYTES.get(dtype.kind, 8):
        detail = f"an array holds integers, floats or complex numbers, not {dtype.name}"
        raise BadInputError("malformed-object", detail)
    if not 1 <= len(shape) <= MAX_AXES or min(shape) < 1 or bool in map(type, shape):
        detail = f"an array has 1 to {MAX_AXES} axes, none of them empty, and not {shape!s:.80}"
        raise BadInputError("malformed-object", detail)
    if len(data) != (expected := head.tell() + math.prod(shape) * dtype.itemsize):
        code = "truncated" if len(data) < expected else "trailing-data"
        raise BadInputError(code, f"this array takes {expected} bytes, and not {len(data)}")
    flat = np.frombuffer(data, dtype, offset=head.tell())
    return flat.reshape(shape, order="F" if by_columns else "C")


def check_summary(summary: Summary, params: RlweParams) -> None:
    if params.t and summary.numbers != "integers":
        raise BadInputError(
            "not-integers",
            "FV and BGV take an array of integers: scale and round this one first, or use CKKS",
        )


def load(data: Buffer, params: RlweParams) -> Array:
    """Its values row by row: words modulo t, or under CKKS floats or complex numbers."""
    values = view(data).ravel()
    if params.t:
        wide = np.uint64 if values.dtype.kind == "u" else np.int64
        return (values.astype(wide) % wide(params.t)).astype(np.uint64)
    if not np.isfinite(values).all():
        raise BadInputError("not-numbers", "CKKS takes finite numbers, and not inf or nan")
    return values.astype(np.result_type(values, np.float64))


def extremes(data: Buffer) -> list[int]:
    """The least and the greatest in an array of integers."""
    values = view(data)
    return sorted({int(values.min()), int(values.max())})
