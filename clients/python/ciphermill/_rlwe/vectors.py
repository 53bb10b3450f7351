"""Encrypted vectors, whose operators build a circuit and compute nothing."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import accumulate, cycle, islice
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex, TypeAlias

import numpy as np

from ciphermill._errors import InvalidInputError, translated, warn_caller
from ciphermill._rlwe import galois, ids, numpy_calls, polyval, values
from ciphermill._rlwe.libraries import Origin
from ciphermill._rlwe.numpy_calls import refuse
from ciphermill._rlwe.terms import Leaf, Term, plain_leaf, split_length
from ciphermill_core.rlwe import rotations, slots
from ciphermill_core.rlwe.arrays import Array
from ciphermill_core.rlwe.params import RlweParams

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclass(frozen=True, eq=False)
class Plaintext:
    """A plain vector or array that is ready to send, from `plain` or `store_plain` of a session."""

    _leaf: Leaf
    _params: RlweParams = field(repr=False)
    # How many values it was made from, or None if it was given as a whole ciphertext's worth.
    _length: int | None = None
    # Whether it is known that all slots are alike, and that all but the first are zero.
    _constant: bool = False
    _first_slot_only: bool = False
    _coefficients: bool = False
    # The values, if they fill less than a ciphertext, for where they must be broadcast.
    _values: Array | None = field(default=None, repr=False)

    @property
    def id(self) -> str:
        """Once stored: the text by which a session's `open` gives this handle again."""
        return ids.write(
            [self._leaf],
            self._params,
            shape=self._leaf.shape or (None if self._length is None else (self._length,)),
            constant=self._constant,
            first_slot_only=self._first_slot_only,
            coefficients=self._coefficients,
        )


_Number: TypeAlias = SupportsIndex | complex
Other: TypeAlias = "Vector | Plaintext | _Number | Iterable[Any]"


def _refused(what: str, *advice: str) -> Callable[..., NoReturn]:
    return lambda *_: refuse(what, *advice)


@dataclass(frozen=True, eq=False, repr=False)
class Vector:
    """Values in the slots of some ciphertexts. `Vector` adds a shape."""

    _params: RlweParams
    _chunks: tuple[Term | Leaf, ...]
    _lengths: tuple[int, ...]
    _origin: Origin
    # Whether its values are a polynomial's coefficients, and not in slots.
    _coefficients: bool = field(default=False, kw_only=True)

    def __len__(self) -> int:
        return sum(self._lengths)

    def __add__(self, other: Other) -> "Self":
        return self._combine("add", other)

    def __sub__(self, other: Other) -> "Self":
        return self._combine("sub", other)

    def __mul__(self, other: Other) -> "Self":
        return self._combine("multiply", other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Other) -> "Self":
        return -self + other

    def __neg__(self) -> "Self":
        return self._each("negate")

    def __truediv__(self, other: Other) -> "Self":
        """Under CKKS, by plain numbers."""
        if self._params.scheme != "ckks":
            refuse("division")
        if isinstance(other, Vector | Plaintext):
            refuse("division by a handle", "divide by a number, a list or an array")
        divisors = np.array(values.unwrapped(other), object)
        flat = values.floats(list(divisors.flat))
        if not all(flat):
            raise InvalidInputError("not-numbers", "a divisor is zero")
        return self * np.array([1 / each for each in flat]).reshape(divisors.shape)

    def __pow__(self, exponent: int) -> "Self":
        """By squaring, at the least depth."""
        exponent = values.whole_number(exponent, "a power")
        if exponent < 0:
            raise InvalidInputError("invalid-step", "encrypted values have no negative powers")
        if exponent == 0:
            return self - self + 1
        squares = accumulate(range(exponent.bit_length() - 1), lambda x, _: x * x, initial=self)
        return reduce(operator.mul, (x for bit, x in enumerate(squares) if exponent >> bit & 1))

    def __eq__(self, other: object) -> bool:
        if other is None or other is self or isinstance(other, str):
            return other is self
        if not isinstance(other, Vector):
            refuse("comparison", "decrypt them first")
        warn_caller("two handles are never equal, whatever they hold; compare with `is`")
        return False

    def __bool__(self) -> bool:
        warn_caller("a handle is always true, whatever it holds; test it with `is None`")
        return True

    __hash__ = object.__hash__
    __lt__ = __le__ = __gt__ = __ge__ = _refused("comparison", "decrypt them first")
    __iter__ = __reversed__ = _refused("iteration", "index or slice a handle, or `sum()` it")
    __setitem__ = _refused("assignment", "a handle never changes, so build a new one")
    __floordiv__ = __mod__ = __divmod__ = _refused("division")
    __rtruediv__ = __rfloordiv__ = __rmod__ = __rdivmod__ = _refused("division")
    __and__ = __or__ = __xor__ = __invert__ = _refused("a bitwise operator")
    __rand__ = __ror__ = __rxor__ = _refused("a bitwise operator")
    __lshift__ = __rshift__ = _refused("a shift", "`rotate_rows` and `rotate_vector` move slots")
    __rpow__ = _refused("an encrypted exponent")
    __abs__ = _refused("abs")

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        if method != "__call__":
            refuse(f"numpy.{ufunc.__name__}.{method}")
        return numpy_calls.call(ufunc, args, kwargs)

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        return numpy_calls.call(function, args, kwargs)

    def polyval(self, coefficients: Iterable[Any]) -> "Self":
        """The polynomial with these coefficients, lowest degree first, at each value."""
        result: Self = polyval.evaluate(self, values.listed(coefficients), not self._params.t)
        return result

    def apply_galois(self, element: int) -> "Self":
        """Map x to x^element in each ciphertext's plaintext, as SEAL does."""
        element = values.whole_number(element, "`element`")
        with translated():
            rotations.check_element(self._params.n, element)
        return self._each("apply_galois", element=element)

    def expand(self, count: int) -> list["Self"]:
        """Under FV and BGV, a query's first `count` coefficients, each in all slots of a handle.

        This is SealPIR's expansion. The query's other coefficients must be zero.
        """
        params, count = self._params, values.whole_number(count, "`count`")
        if not (params.t and params.negacyclic):
            refuse("expansion under CKKS, or outside the rings x^n + 1", "use FV or BGV")
        if len(self._chunks) > 1 or not 1 <= count <= params.n:
            detail = f"one ciphertext expands into 1 to {params.n}, and not {count}"
            raise InvalidInputError("invalid-step", detail)
        if self._origin.library != "seal" and not self._coefficients:
            refuse("expanding values in slots", "encrypt the query with `coefficients=True`")
        terms = (Term("expand", self._chunks, {"length": count, "index": i}) for i in range(count))
        return [type(self)(params, (term,), (params.n,), self._origin) for term in terms]

    def rotate_rows(self, steps: int) -> "Self":
        """Under FV and BGV, rotate each ciphertext's two rows of n/2 slots left, as SEAL does."""
        return self._rotated("rotate_rows", steps, for_ckks=False)

    def rotate_columns(self) -> "Self":
        """Under FV and BGV, swap each ciphertext's two rows."""
        self._check_scheme("rotate_columns", for_ckks=False)
        self._check_rotation(self._params.n // 2)
        return self._each("rotate_columns")

    def rotate_vector(self, steps: int) -> "Self":
        """Under CKKS, rotate each ciphertext's n/2 slots to the left, as SEAL does."""
        return self._rotated("rotate_vector", steps, for_ckks=True)

    def complex_conjugate(self) -> "Self":
        """Under CKKS, conjugate each value."""
        self._check_scheme("complex_conjugate", for_ckks=True)
        return self._each("complex_conjugate")

    conjugate = complex_conjugate

    def mod_switch_to(self, level: int) -> "Self":
        """Keep `level` primes, for a smaller result or cheaper steps after this one."""
        return self._each("mod_switch_to", level=values.whole_number(level, "`level`"))

    def rotations(self) -> list[int]:
        """The best few Galois keys for computing this, as the steps that SEAL makes keys for."""
        return galois.as_steps(self._chunks, self._params)

    def galois_elements(self) -> list[int]:
        """The same keys as Galois elements, which suit `apply_galois` and `expand` better."""
        return galois.as_elements(self._chunks, self._params)

    def _rotated(self, op: str, steps: int, for_ckks: bool) -> "Self":
        self._check_scheme(op, for_ckks)
        steps = values.whole_number(steps, "`steps`")
        self._check_rotation(steps % (self._params.n // 2))
        return self._each(op, steps=steps)

    def _check_scheme(self, op: str, for_ckks: bool) -> None:
        if (self._params.scheme == "ckks") != for_ckks:
            own = "rotate_rows and rotate_columns" if for_ckks else "rotate_vector"
            refuse(f"{op} under {self._params.scheme.upper()}", f"its slots move by {own}")

    def _number(self, value: object) -> Any:
        [number] = self._real_for_tenseal([values.number(value, self._params)])
        return number

    def _numbers(self, given: Any) -> list[Any]:
        return self._real_for_tenseal(values.numbers(given, self._params))

    def _real_for_tenseal(self, numbers: list[Any]) -> list[Any]:
        if self._origin.scale and complex in map(type, numbers):
            refuse("a complex number with TenSEAL's", "it would decrypt only their real parts")
        return numbers

    def _each(self, op: str, **options: int) -> "Self":
        return replace(self, _chunks=tuple(Term(op, (chunk,), options) for chunk in self._chunks))

    def _combine(self, op: str, other: Any) -> "Self":
        operands: Sequence[Term | Leaf | complex]
        coefficients = self._coefficients
        if isinstance(other, Vector | Plaintext) and other._coefficients != coefficients:
            _check_beside_coefficients(self if other._coefficients else other)
            coefficients = True
        if isinstance(other, Vector):
            check_together(self, other)
            left, right = self._stretched(other._lengths), other._stretched(self._lengths)
            if left._lengths != right._lengths:
                raise _mismatch(len(self), len(other))
            operands = right._chunks
        elif isinstance(other, Plaintext):
            left = self._fitted(other)
            operands = [other._leaf] * len(left._chunks)
            # An encoded list has no copies, and would spoil TenSEAL's.
            if self._origin.library == "tenseal" and other._values is not None:
                left, operands = left._with_values(self._numbers(other._values.ravel()))
        elif values.is_list(other := values.unwrapped(other)):
            left, operands = self._with_values(self._numbers(other))
        else:
            left, operands = self, [self._number(other)] * len(self._chunks)
        chunks = tuple([Term(op, pair) for pair in zip(left._chunks, operands, strict=True)])
        params, origin = left._params, left._origin
        return type(self)(params, chunks, left._lengths, origin, _coefficients=coefficients)

    def _fitted(self, plain: Plaintext) -> "Self":
        """This vector, ready to meet an encoded plaintext slot by slot."""
        check_together(self, plain)
        length = plain._length
        if plain._constant:
            return self
        if len(self._chunks) > 1:
            raise InvalidInputError(
                "length-mismatch",
                f"a plaintext fills one ciphertext, but this vector takes {len(self._chunks)}; "
                "give a list of its length",
            )
        size = slots.count(self._params)
        if len(self) == 1 and size and (length is not None or not plain._first_slot_only):
            return self._stretched((length or size,))
        # Where either has no length of its own, a plaintext acts on the slots, as in SEAL.
        if length is None or self._origin.library == "seal":
            return self
        if length == len(self) or self._pads(length):
            return self
        raise _mismatch(len(self), length)

    def _with_values(self, plain: list[Any]) -> tuple["Self", list[Leaf]]:
        size = self._require_slots()
        if not plain and self._params.scheme != "fv":  # FV has always taken it for zeros.
            raise _mismatch(len(self), 0)
        vector = self._stretched(split_length(len(plain), size))
        if len(plain) != len(vector) and not vector._pads(len(plain)):
            raise _mismatch(len(vector), len(plain))
        if len(plain) == 1 < len(vector) and self._origin.library != "seal":
            warn_caller(
                "a list of one value is followed by zeros, as in SEAL, and not repeated, as in "
                "NumPy; give a number to use one value in every slot"
            )
        leaves, rest = [], iter(plain)
        for length in vector._lengths:
            part = list(islice(rest, length))
            if self._origin.library == "tenseal":
                part = list(islice(cycle(part), size))
            leaves.append(plain_leaf(self._params, part))
        return vector, leaves

    def _pads(self, length: int) -> bool:
        """Whether so few values get zeros after them, as SEAL's encoder fills a plaintext."""
        size = slots.count(self._params)
        return self._origin.library != "tenseal" and self._lengths == (size,) and length < size

    def _stretched(self, lengths: tuple[int, ...]) -> "Self":
        """A vector of length 1 repeated to these lengths, and any other as it is."""
        if self._lengths != (1,) or sum(lengths) <= 1:
            return self
        chunk, whole = self._chunks[0], {"length": self._require_slots()}
        # The sum of a whole ciphertext is in every slot already.
        if not (isinstance(chunk, Term) and chunk.op == "sum_slots" and chunk.options == whole):
            first_slot = Term("multiply", (chunk, plain_leaf(self._params, [1])))
            chunk = Term("sum_slots", (first_slot,))
        return replace(self, _chunks=(chunk,) * len(lengths), _lengths=lengths)

    def _check_rotation(self, distance: int) -> None:
        """Warn where TenSEAL's copies of a vector make a rotation look cyclic, and it is not."""
        size, length = self._require_slots(), self._lengths[-1]
        row = size if self._params.scheme == "ckks" else size // 2
        cyclic = distance == 0 or row % length == 0 or distance + length <= row
        if self._origin.library == "tenseal" and length < size and not cyclic:
            warn_caller(
                f"this rotates SEAL's rows of {row} slots, not the vector of {len(self)} values: "
                "TenSEAL's copies of the vector will move into it, out of order"
            )

    @translated()
    def _require_slots(self) -> int:
        if self._coefficients:
            refuse("treating coefficients as slots", "encrypt without `coefficients=True`")
        return slots.require(self._params)


def _check_beside_coefficients(other: Vector | Plaintext) -> None:
    """Only an operand that fills its slots may be a constant polynomial."""
    if isinstance(other, Plaintext):
        is_full = other._length is None
    else:
        is_full = other._lengths == (other._params.n,)
    if not is_full:
        refuse("mixing coefficients with values in slots", "encode both with `coefficients=True`")


def check_together(a: Vector, b: Vector | Plaintext) -> None:
    """Refuse operands that are known to have other parameters or keys."""
    ours, theirs = a._params, b._params
    if isinstance(b, Plaintext):
        if "ckks" in (ours.scheme, theirs.scheme) and ours != theirs:
            raise InvalidInputError("params-mismatch", "this plaintext has other parameters")
        if (ours.m, ours.t) != (theirs.m, theirs.t):
            raise InvalidInputError(
                "params-mismatch",
                f"this plaintext was encoded for n = {theirs.n} and t = {theirs.t}, not for "
                f"n = {ours.n} and t = {ours.t}",
            )
    elif ours is not theirs and ours != theirs:
        raise InvalidInputError("params-mismatch", "these vectors have other parameters")
    elif a._origin.key != b._origin.key and None not in (a._origin.key, b._origin.key):
        raise InvalidInputError("wrong-key", "these vectors were encrypted under different keys")


def _mismatch(left: int, right: int) -> InvalidInputError:
    advice = "; give a number to use one value in every slot" * (right == 1)
    return InvalidInputError(
        "length-mismatch", f"vectors of {left} and {right} values do not line up{advice}"
    )
