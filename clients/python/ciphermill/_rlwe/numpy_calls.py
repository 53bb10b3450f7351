"""NumPy's functions on handles.

Left to itself, NumPy takes a handle for a single number: `np.dot(weights, x)` would give a handle
for each weight, and `np.max(x)` would give `x`. So it is asked to call here, where a function
either has its usual meaning or is refused.
"""

import inspect
import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, NoReturn

import numpy as np

from ciphermill._errors import InvalidTypeError
from ciphermill._rlwe.values import unwrapped


def refuse(what: str, advice: str = "they take +, -, *, ** and @") -> NoReturn:
    raise InvalidTypeError("unsupported", f"{what} is not supported on encrypted values: {advice}")


def call(function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
    name, ours = f"numpy.{function.__name__}", _FUNCTIONS.get(function)
    if ours is None:
        refuse(name, f"NumPy's {', '.join(known.__name__ for known in _FUNCTIONS)} are")
    try:
        inspect.signature(ours).bind(*args, **kwargs)
    except TypeError:
        refuse(
            f"{name} with {', '.join(f'`{key}`' for key in kwargs) or 'these arguments'}",
            "it takes only its operands, and gives a new handle",
        )
    return ours(*args, **kwargs)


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
    if hasattr(value, "_leaf"):  # An encoded plaintext.
        return 1
    return np.array(unwrapped(value), object).ndim


def _dot(a: Any, b: Any) -> Any:
    fewest, most = sorted(map(_dimensions, (a, b)))
    if fewest == 0:
        return _multiply(a, b)
    if most > 2:
        refuse("a dot product in more than two dimensions", "use @")
    return _matmul(a, b)


def _inner(a: Any, b: Any) -> Any:
    if _dimensions(a) > 0 and _dimensions(b) == 2:
        b = b._transposed() if _is_handle(b) else np.array(unwrapped(b), object).T
    return _dot(a, b)


def _polyval(p: Any, x: Any) -> Any:
    """From the highest degree, as in NumPy. Summing powers takes fewer levels than nesting."""
    constant, *others = reversed(list(p) or [0])
    terms = [
        x**degree * c
        for degree, c in enumerate(others, 1)
        if not (isinstance(c, int | float | np.number) and c == 0)
    ]
    return reduce(operator.add, terms or [x * 0]) + constant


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
    np.sum: lambda a, axis=None: a.sum(axis),
    np.polyval: _polyval,
    np.shape: lambda a: a.shape,
    np.ndim: _dimensions,
}
