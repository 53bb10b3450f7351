"""a·b modulo f and q, from a backend's products modulo x^size + 1."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ciphermill_core.backends.interface import Backend
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError
from ciphermill_core.ring import limbs

_Product: TypeAlias = Callable[[Words, Words, int], Words]

# Up to this many terms of an inverse, a plain recurrence beats calls to the backend.
_RECURRENCE_TERMS = 16


def multiply(backend: Backend, a: Words, b: Words, f: Words, q: int, control: Control) -> Words:
    """The deg f coefficients of the product. Operands of any degree are taken."""
    check_modulus(f)
    n = len(f) - 1
    if not len(a) or not len(b):
        return limbs.resized(a[:0], n)

    def product(x: Words, y: Words, size: int) -> Words:
        return backend.ring_product(
            np.ascontiguousarray(x), np.ascontiguousarray(y), size, q, control
        )

    if is_negacyclic(f):
        return product(_fold(a, n, q), _fold(b, n, q), n)
    length = len(a) + len(b) - 1
    return _remainder(product, product(a, b, _ceil_power(length))[:length], f, q)


def check_modulus(f: Words) -> None:
    if len(f) < 2:
        raise BadInputError("invalid-modulus", "f must have degree 1 or more modulo q")
    if (leading := limbs.to_integers(f[-1:])[0]) != 1:
        raise BadInputError(
            "invalid-modulus",
            f"f must be monic, but its coefficient of x^{len(f) - 1} is {str(leading)[:24]} modulo "
            "q (arrays run from the lowest degree up)",
        )


def is_negacyclic(f: Words) -> bool:
    """Whether the monic f is x^n + 1 with n a power of two."""
    n = len(f) - 1
    return n == _ceil_power(n) and np.array_equal(f[0], f[-1]) and not f[1:-1].any()


def _remainder(product: _Product, c: Words, f: Words, q: int) -> Words:
    n = len(f) - 1
    terms = len(c) - n
    if terms <= 0:
        return limbs.resized(c, n)
    # Reversed, the quotient is the top of c over f, as power series.
    inverse = _inverse(product, f[::-1], terms, q)
    quotient = product(c[: n - 1 : -1], inverse, _ceil_power(2 * terms - 1))[terms - 1 :: -1]
    # The remainder has degree below `size`, so working modulo x^size + 1 loses nothing.
    size = _ceil_power(n)
    multiple = product(_fold(quotient, size, q), _fold(f, size, q), size)
    return limbs.subtract(limbs.resized(_fold(c, size, q), n), multiple[:n], q)


def _inverse(product: _Product, series: Words, terms: int, q: int) -> Words:
    """1/series modulo x^terms by Newton's iteration, for a series that starts with 1."""
    if terms <= _RECURRENCE_TERMS:
        given, found = limbs.to_integers(series[1:terms]), [1]
        while len(found) < terms:
            found.append(-sum(s * g for s, g in zip(given, reversed(found), strict=False)) % q)
        return limbs.from_integers(found, q)
    size = _ceil_power(terms)
    known = size // 2
    low = _inverse(product, series, known, q)
    # What wraps around lands below x^known, where the product is known to be 1.
    error = product(series[:terms], low, size)[known:terms]
    return np.concatenate([low, limbs.negate(product(error, low, size)[: terms - known], q)])


def _fold(polynomial: Words, size: int, q: int) -> Words:
    """The polynomial modulo x^size + 1, in at most `size` coefficients."""
    while len(polynomial) > size:
        # Fold near the middle, at an odd multiple of size, where x^cut = −1.
        cut = size * (-(-len(polynomial) // size) // 2 | 1)
        length = max(cut, len(polynomial) - cut)
        low, high = (limbs.resized(part, length) for part in np.split(polynomial, [cut]))
        polynomial = limbs.subtract(low, high, q)
    return polynomial


def _ceil_power(value: int) -> int:
    return 1 << (value - 1).bit_length()
