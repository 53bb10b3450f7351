"""The plain numbers that callers give, to encrypt or to compute with."""

import cmath
import operator
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Complex
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ciphermill._errors import InvalidInputError, InvalidTypeError, warn_caller
from ciphermill._models import StoredObject
from ciphermill_core.buffers import Buffer
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.rlwe.plain_range import range_warning
from ciphermill_core.seal.container import MAGIC

_CIPHERTEXTS = (
    "Ciphertext",
    "PyCtxt",
    "BFVVector",
    "BFVTensor",
    "CKKSVector",
    "CKKSTensor",
    "StoredObject",
)
_PLAINTEXTS = ("Plaintext", "PyPtxt")
_NOT_LISTS = (str, set, frozenset, Mapping, StoredObject)


def is_list(value: object) -> bool:
    """Whether this is meant as several values, not as one."""
    return isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0


def unwrapped(value: Any) -> Any:
    """TenSEAL's plain tensor as nested lists, and anything else as it is."""
    return value.tolist() if type(value).__name__ == "PlainTensor" else value


def numbers(values: Any, params: RlweParams) -> list[Any]:
    """A flat list of the scheme's kind of number."""
    return integers(values, params.t) if params.t else floats(values)


def listed(values: Any) -> list[Any]:
    """The items of anything that has them in order."""
    values = unwrapped(values)
    if isinstance(values, np.poly1d):
        raise InvalidInputError("not-numbers", "give a list of coefficients, lowest degree first")
    _check_list(values, "numbers")
    return list(values)


def dimensions(value: Any) -> int:
    """How many axes a number, an array or nested lists have."""
    value = unwrapped(value)
    if hasattr(value, "ndim"):
        return int(value.ndim)
    if (
        isinstance(value, list | tuple)
        and value
        and isinstance(value[0], list | tuple | np.ndarray)
    ):
        return _nested(value).ndim
    return int(is_list(value))


def array(given: Any, params: RlweParams) -> NDArray[Any]:
    """An array or nested lists, as words modulo t or as finite floats or complex numbers."""
    given, t = unwrapped(given), params.t
    if type(given) is np.ndarray and given.size and np.can_cast(given.dtype, int if t else complex):
        # An array that needs no word of warning is not taken apart value by value.
        if t and range_warning([int(given.min()), int(given.max())], t) is None:
            return (given.astype(np.int64) % t).astype(np.uint64)
        if not t and np.isfinite(given).all():
            is_real = np.isrealobj(given) or not given.imag.any()
            return given.real.astype(np.float64) if is_real else given.astype(np.complex128)
    nested = _nested(given) if dimensions(given) != 1 else np.array(numbers(given, params), object)
    if nested.size == 0:
        raise InvalidInputError("shape-mismatch", f"shape {nested.shape} holds no values")
    flat = numbers(list(nested.flat), params)
    return np.array(flat, np.uint64 if t else None).reshape(nested.shape)


def _nested(given: Any) -> NDArray[np.object_]:
    try:
        return np.asanyarray(given, object)
    except ValueError as error:
        raise InvalidInputError("shape-mismatch", "its rows have different shapes") from error


def number(value: object, params: RlweParams) -> Any:
    return integer(value, params.t) if params.t else _float(value)


def floats(values: Any) -> list[complex]:
    """A flat list of finite numbers: floats, unless they have imaginary parts."""
    values = unwrapped(values)
    _check_list(values, "numbers")
    if isinstance(values, Buffer):
        raise InvalidInputError("not-numbers", "expected a list of numbers, not bytes")
    found = values.tolist() if isinstance(values, np.ndarray) else list(values)
    is_plain = set(map(type, found)) <= {float} and cmath.isfinite(sum(found))
    return found if is_plain else list(map(_float, found))


def integers(values: Any, t: int) -> list[int]:
    """A flat list of integers, modulo t. Warns of one that would not decrypt as it was given."""
    values = unwrapped(values)
    _check_list(values, "integers")
    found = values.tolist() if isinstance(values, np.ndarray) else list(values)
    if set(map(type, found)) - {int}:
        found = list(map(_integer, found))
    return _reduced(found, t)


def integer(value: object, t: int) -> int:
    return _reduced([_integer(value)], t)[0]


def whole_number(value: Any, name: str) -> int:
    """An argument that counts something, such as a length or a power."""
    try:
        return operator.index(value)
    except TypeError as error:
        raise InvalidTypeError(
            "not-integers", f"{name} must be an integer, not {type(value).__name__}"
        ) from error


def _check_list(values: Any, kind: str) -> None:
    """Refuse what would iterate, but not over its values in order."""
    if isinstance(values, Buffer) and MAGIC in bytes(values[:16]):
        found = "the bytes of a saved object: pass them through the session's `input` or `plain`"
    elif getattr(values, "ndim", 1) != 1:
        found = f"an array of shape {tuple(values.shape)}"
    elif isinstance(values, _NOT_LISTS) or not np.iterable(values):
        found = _described(values)
    else:
        return
    raise InvalidInputError(f"not-{kind}", f"expected a flat list of {kind}, not {found}")


def _integer(value: Any) -> int:
    try:
        is_bool = isinstance(value, np.generic | np.ndarray) and value.dtype == bool
        return int(value) if is_bool and value.ndim == 0 else operator.index(value)
    except TypeError as error:
        raise InvalidInputError(
            "not-integers",
            f"FV and BGV take integers, or a flat list of them, not {_described(value)}",
        ) from error


def _float(value: Any) -> complex:
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.tolist()  # None, if it is masked
    if not isinstance(value, Complex | Decimal):
        raise InvalidInputError(
            "not-numbers", f"CKKS takes numbers, or a flat list of them, not {_described(value)}"
        )
    try:
        found = complex(value)
    except (OverflowError, ValueError):
        found = complex(cmath.inf)
    if not cmath.isfinite(found):
        raise InvalidInputError("not-numbers", "CKKS takes finite numbers, and not inf or nan")
    return found if found.imag else found.real


def _described(value: object) -> str:
    name = type(value).__name__
    if name in _CIPHERTEXTS:
        return f"a {name} as it is: make a handle of it with the session's `input`"
    if name in _PLAINTEXTS:
        return f"a {name} as it is: make a handle of it with the session's `plain`"
    if isinstance(value, list | tuple):
        return "lists within a list"
    if isinstance(value, float | np.floating):
        return f"the float {value}: scale and round it first, or use CKKS"
    return f"a value of type {name}"


def _reduced(values: Sequence[int], t: int) -> list[int]:
    if warning := range_warning(values, t):
        warn_caller(warning)
    return [value % t for value in values]
