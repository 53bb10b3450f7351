"""NumPy's functions on handles.

Left to itself, NumPy takes a handle for a single number: `np.dot(weights, x)` would give a handle
for each weight, and `np.max(x)` would give `x`. So it is asked to call here, where a function
either has its usual meaning or is refused.
"""

import inspect
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np

from ciphermill._errors import InvalidInputError, InvalidTypeError
from ciphermill._rlwe import values

# These only move values about, so NumPy itself works out where each goes, from their positions.
_MOVING = (
    *(np.reshape, np.ravel, np.squeeze, np.expand_dims, np.transpose, np.swapaxes, np.moveaxis),
    *(np.flip, np.fliplr, np.flipud, np.rot90, np.roll, np.take, np.diagonal),
    *(np.tile, np.repeat, np.broadcast_to),
)
_JOINING = (np.concatenate, np.stack, np.hstack, np.vstack, np.column_stack)


def refuse(what: str, advice: str = "they take +, -, *, ** and @") -> NoReturn:
    raise InvalidTypeError("unsupported", f"{what} is not supported on encrypted values: {advice}")


def call(function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
    name, ours = f"numpy.{function.__name__}", _FUNCTIONS.get(function)
    if function in _MOVING or function in _JOINING:
        return _moved(function, args, kwargs)
    if ours is None:
        known = sorted(each.__name__ for each in (*_FUNCTIONS, *_MOVING, *_JOINING))
        refuse(name, f"NumPy's {', '.join(known)} are")
    try:
        inspect.signature(ours).bind(*args, **kwargs)
    except TypeError:
        refuse(
            f"{name} with {', '.join(f'`{key}`' for key in kwargs) or 'these arguments'}",
            "it takes only its operands, and gives a new handle",
        )
    return ours(*args, **kwargs)


def _moved(function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
    name, joins = f"numpy.{function.__name__}", function in _JOINING
    operands = list(args[0]) if args and joins and isinstance(args[0], list | tuple) else args[:1]
    if not operands or not all(map(_is_handle, operands)):
        refuse(f"{name} of anything but handles", "encrypt plain values first")
    has_out = "out" in kwargs or len(args) > (2 if joins else 3 if function is np.take else 4)
    if has_out or "dtype" in kwargs or any(map(_is_handle, [*args[1:], *kwargs.values()])):
        refuse(f"{name} with these arguments", "its options are plain, and it gives a new handle")

    def arrange(*positions: Any) -> Any:
        return function(positions if joins else positions[0], *args[1:], **kwargs)

    return operands[0]._rearranged(arrange, operands[1:])


def _is_handle(value: object) -> bool:
    return hasattr(value, "_chunks")


def _operator(name: str) -> Callable[[Any, Any], Any]:
    """Calls the handle's own method, since an array's operator would come back here."""

    def apply(a: Any, b: Any) -> Any:
        return getattr(operator, name)(a, b) if _is_handle(a) else getattr(b, f"__r{name}__")(a)

    return apply


_multiply, _matmul = _operator("mul"), _operator("matmul")


def _dimensions(value: Any) -> int:
    if _is_handle(value):
        return len(value.shape)
    if hasattr(value, "_leaf"):  # A plaintext's handle.
        return len(value._leaf.shape) or 1
    return values.dimensions(value)


def _dot(a: Any, b: Any) -> Any:
    fewest, most = sorted(map(_dimensions, (a, b)))
    if fewest == 0:
        return _multiply(a, b)
    if most > 2:
        refuse("a dot product in more than two dimensions", "use @")
    return _matmul(a, b)


def _inner(a: Any, b: Any) -> Any:
    if _dimensions(a) > 0 and _dimensions(b) == 2:
        if hasattr(b, "_leaf"):
            refuse("numpy.inner with a matrix's handle", "store its transpose, and use @")
        b = b.T if _is_handle(b) else np.array(values.unwrapped(b), object).T
    return _dot(a, b)


def _outer(a: Any, b: Any) -> Any:
    column, row = (x if _is_handle(x) else np.array(values.unwrapped(x), object) for x in (a, b))
    return _multiply(column.reshape(-1, 1), row.reshape(1, -1))


def _polyval(p: Any, x: Any) -> Any:
    """From the highest degree, as in NumPy."""
    if not _is_handle(x):
        refuse("numpy.polyval at a plain point", "multiply by the point's powers with @")
    return x.polyval(list(p)[::-1])


def _cumsum(a: Any, axis: int | None = None) -> Any:
    a, axis = (a.reshape(-1), 0) if axis is None else (a, a._axis(axis))
    return a._along(axis, np.tri(a.shape[axis], dtype=np.uint8))


def _diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    before = (slice(None),) * a._axis(axis)
    if values.whole_number(n, "`n`") < 0:
        raise InvalidInputError("invalid-step", f"a difference has no order {n}")
    for _ in range(n):
        a = a[(*before, slice(1, None))] - a[(*before, slice(-1))]
    return a


def _var(a: Any, axis: int | None = None, *, ddof: int = 0) -> Any:
    """The values cannot be seen, so they are conjugated in case they are complex."""
    mean = a.mean(axis)
    count = math.prod(a.shape) if axis is None else a.shape[axis]
    if (freedom := count - values.whole_number(ddof, "`ddof`")) < 1:
        raise InvalidInputError("invalid-step", f"`ddof` must be less than the {count} values")
    return ((a * a.conjugate()).mean(axis) - mean * mean.conjugate()) * (count / freedom)


def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    x, kernel = (a, v) if _is_handle(a) else (v, a)
    if _is_handle(kernel) or (_dimensions(x), _dimensions(kernel)) != (1, 1):
        refuse("this numpy.convolve", "it takes an encrypted vector and a plain one")
    taps, [length] = values.listed(kernel)[::-1], x.shape
    shorter, longer = sorted([len(taps), length])
    kept = {
        "full": slice(None),
        "same": slice((shorter - 1) // 2, (shorter - 1) // 2 + longer),
        "valid": slice(shorter - 1, longer),
    }
    if mode not in kept:
        raise InvalidInputError("invalid-step", f"`mode` is one of {', '.join(kept)}")
    return x.reshape(1, -1).conv2d([taps], 1, (0, len(taps) - 1))[0, kept[mode]]


def _divide(a: Any, b: Any) -> Any:
    return a / b if _is_handle(a) else refuse("division")


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.add: _operator("add"),
    np.subtract: _operator("sub"),
    np.multiply: _multiply,
    np.divide: _divide,
    np.conjugate: lambda x: x.conjugate(),
    np.negative: lambda x: -x,
    np.square: lambda x: x * x,
    np.power: _operator("pow"),
    np.matmul: _matmul,
    np.dot: _dot,
    np.inner: _inner,
    np.outer: _outer,
    np.sum: lambda a, axis=None: a.sum(axis),
    np.mean: lambda a, axis=None: a.mean(axis),
    np.var: _var,
    np.convolve: _convolve,
    np.trace: lambda a, offset=0: np.diagonal(a, offset).sum(-1),
    np.cumsum: _cumsum,
    np.diff: _diff,
    np.polyval: _polyval,
    np.shape: lambda a: a.shape,
    np.size: lambda a: math.prod(a.shape),
    np.ndim: _dimensions,
}
