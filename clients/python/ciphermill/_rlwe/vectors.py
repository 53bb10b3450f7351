"""Handles: encrypted vectors whose operators build a circuit and compute nothing."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import accumulate, count, cycle, islice
from typing import Any, NoReturn, SupportsIndex, TypeAlias

import numpy as np

from ciphermill._errors import InvalidInputError, translated, warn_caller
from ciphermill._rlwe import numpy_calls, values
from ciphermill._rlwe.libraries import Blob, Origin
from ciphermill._rlwe.numpy_calls import refuse
from ciphermill_core.ckks import plaintexts as ckks_plaintexts
from ciphermill_core.rlwe import formats, rotations, slots
from ciphermill_core.rlwe.params import RlweParams


@dataclass(frozen=True, eq=False)
class Leaf:
    """An input of a circuit: `kind` is "ciphertext" or "plaintext".

    `budget` is the noise estimate of a ciphertext that an earlier call returned.
    """

    kind: str
    data: Blob = field(repr=False)
    budget: float | None = None


@dataclass(frozen=True, eq=False)
class Term:
    """One step of a circuit, on single ciphertexts."""

    op: str
    args: tuple["Term | Leaf | complex", ...] = field(repr=False)
    options: dict[str, int] = field(default_factory=dict)
    serial: int = field(default_factory=count().__next__, repr=False)


@dataclass(frozen=True, eq=False)
class Plaintext:
    """A plain vector that is encoded already, from `plain` or `store_plain` of a session."""

    _leaf: Leaf
    _params: RlweParams = field(repr=False)
    # How many values it was made from, or None if it was given as a whole ciphertext's worth.
    _length: int | None = None
    # Whether it is known that all slots are alike, and that all but the first are zero.
    _constant: bool = False
    _first_slot_only: bool = False


_Number: TypeAlias = SupportsIndex | complex
Other: TypeAlias = "Encrypted | Plaintext | _Number | Iterable[_Number]"


def _refused(what: str, *advice: str) -> Callable[..., NoReturn]:
    return lambda *_: refuse(what, *advice)


@dataclass(frozen=True, eq=False, repr=False)
class Encrypted:
    """An encrypted vector in a circuit. Get one from `input` or `store` of a session.

    `+`, `-` and `*` work slot by slot with another vector, a number or a list of numbers, and
    an encrypted vector of length 1 is repeated to fit. `@` is the dot product. A handle on a
    TenSEAL tensor has that tensor's shape, and broadcasts, sums and multiplies by it.
    """

    _params: RlweParams
    _chunks: tuple[Term | Leaf, ...]
    _lengths: tuple[int, ...]
    _origin: Origin

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that the values have once decrypted."""
        return (len(self),)

    def __len__(self) -> int:
        return sum(self._lengths)

    def __repr__(self) -> str:
        return f"<Encrypted vector of {len(self)}>"

    def __add__(self, other: Other) -> "Encrypted":
        return self._combine("add", other)

    def __sub__(self, other: Other) -> "Encrypted":
        return self._combine("sub", other)

    def __mul__(self, other: Other) -> "Encrypted":
        return self._combine("multiply", other)

    def __matmul__(self, other: Other) -> "Encrypted":
        other = values.unwrapped(other)
        if not isinstance(other, Encrypted | Plaintext) and not values.is_list(other):
            self._number(other)
            raise InvalidInputError("shape-mismatch", "@ takes two vectors; use * for a number")
        product: Encrypted = self * other
        if len(product) != len(self) or (isinstance(other, Encrypted) and len(other) != len(self)):
            raise InvalidInputError("length-mismatch", "@ takes two vectors of the same length")
        return product.sum()

    __radd__, __rmul__, __rmatmul__ = __add__, __mul__, __matmul__

    def __rsub__(self, other: Other) -> "Encrypted":
        return -self + other

    def __neg__(self) -> "Encrypted":
        return self._each("negate")

    def __truediv__(self, other: Other) -> "Encrypted":
        """Under CKKS, by plain numbers."""
        if self._params.scheme != "ckks":
            refuse("division")
        if isinstance(other, Encrypted | Plaintext):
            refuse("division by a handle", "divide by a number, a list or an array")
        divisors = np.array(values.unwrapped(other), object)
        flat = values.floats(list(divisors.flat))
        if not all(flat):
            raise InvalidInputError("not-numbers", "a divisor is zero")
        return self * np.array([1 / each for each in flat]).reshape(divisors.shape)

    def __pow__(self, exponent: int) -> "Encrypted":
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
        if not isinstance(other, Encrypted):
            refuse("comparison", "decrypt them first")
        warn_caller("two handles are never equal, whatever they hold; compare with `is`")
        return False

    def __bool__(self) -> bool:
        warn_caller("a handle is always true, whatever it holds; test it with `is None`")
        return True

    __hash__ = object.__hash__
    __lt__ = __le__ = __gt__ = __ge__ = _refused("comparison", "decrypt them first")
    __iter__ = _refused("iteration", "a handle stands for a whole vector, which `sum()` adds up")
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

    def sum(self, axis: int | None = 0) -> "Encrypted":
        """The sum of a vector, as a vector of length 1, or of a tensor along `axis`.

        As in TenSEAL, that is the first axis unless another is given. `None` sums along all.
        """
        if axis is not None:
            self._axis(axis)
        # Chunks of one length are added first, so that each length is summed by rotations once.
        by_length: dict[int, list[Term | Leaf]] = {}
        for chunk, length in zip(self._chunks, self._lengths, strict=True):
            by_length.setdefault(length, []).append(chunk)
        self._require_slots()
        sums = [Term("sum_slots", (total(c),), {"length": n}) for n, c in by_length.items()]
        return replace(self, _chunks=(total(sums),), _lengths=(1,))

    def rotate_rows(self, steps: int) -> "Encrypted":
        """Under FV and BGV, rotate each ciphertext's two rows of n/2 slots left, as SEAL does."""
        return self._rotated("rotate_rows", steps, for_ckks=False)

    def rotate_columns(self) -> "Encrypted":
        """Under FV and BGV, swap each ciphertext's two rows."""
        self._check_scheme("rotate_columns", for_ckks=False)
        self._check_rotation(self._params.n // 2)
        return self._each("rotate_columns")

    def rotate_vector(self, steps: int) -> "Encrypted":
        """Under CKKS, rotate each ciphertext's n/2 slots to the left, as SEAL does."""
        return self._rotated("rotate_vector", steps, for_ckks=True)

    def complex_conjugate(self) -> "Encrypted":
        """Under CKKS, conjugate each value."""
        self._check_scheme("complex_conjugate", for_ckks=True)
        return self._each("complex_conjugate")

    conjugate = complex_conjugate

    def mod_switch_to(self, level: int) -> "Encrypted":
        """Keep `level` primes, for a smaller result or cheaper steps after this one."""
        return self._each("mod_switch_to", level=values.whole_number(level, "`level`"))

    def rotations(self) -> list[int]:
        """The rotations that computing this needs, as SEAL's `create_galois_keys` takes them."""
        n, size, needed = self._params.n, slots.count(self._params), set()
        for term in walk([self]):
            if isinstance(term, Leaf):
                continue
            if term.op == "sum_slots":
                needed.update(rotations.sum_rotations(n, term.options.get("length", size)))
            elif term.op in ("rotate_columns", "complex_conjugate"):
                needed.add(0)
            elif "steps" in term.options and term.options["steps"] % (n // 2):
                needed.add((term.options["steps"] + n // 4 - 1) % (n // 2) - n // 4 + 1)
        return sorted(needed)

    def _restore(self, chunks: Sequence[bytes], budgets: Sequence[float] | None = None) -> Any:
        """The computed chunks, as the kind of object that the first input was."""
        return self._origin.result(chunks, self._lengths, 0, budgets)

    def _rotated(self, op: str, steps: int, for_ckks: bool) -> "Encrypted":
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

    def _each(self, op: str, **options: int) -> "Encrypted":
        return replace(self, _chunks=tuple(Term(op, (chunk,), options) for chunk in self._chunks))

    def _combine(self, op: str, other: Any) -> "Encrypted":
        operands: Sequence[Term | Leaf | complex]
        if isinstance(other, Encrypted):
            check_together(self, other)
            left, right = self._stretched(other._lengths), other._stretched(self._lengths)
            if left._lengths != right._lengths:
                raise _mismatch(len(self), len(other))
            operands = right._chunks
        elif isinstance(other, Plaintext):
            left = self._fitted(other)
            operands = [other._leaf] * len(left._chunks)
        elif values.is_list(other := values.unwrapped(other)):
            left, operands = self._with_values(self._numbers(other))
        else:
            left, operands = self, [self._number(other)] * len(self._chunks)
        chunks = tuple([Term(op, pair) for pair in zip(left._chunks, operands, strict=True)])
        return Encrypted(left._params, chunks, left._lengths, left._origin)

    def _fitted(self, plain: Plaintext) -> "Encrypted":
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

    def _with_values(self, plain: list[Any]) -> tuple["Encrypted", list[Leaf]]:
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

    def _stretched(self, lengths: tuple[int, ...]) -> "Encrypted":
        """A vector of length 1 repeated to these lengths, and any other as it is."""
        if self._lengths != (1,) or sum(lengths) <= 1:
            return self
        chunk, whole = self._chunks[0], {"length": self._require_slots()}
        # The sum of a whole ciphertext is in every slot already.
        if not (isinstance(chunk, Term) and chunk.op == "sum_slots" and chunk.options == whole):
            first_slot = Term("multiply", (chunk, plain_leaf(self._params, [1])))
            chunk = Term("sum_slots", (first_slot,))
        return replace(self, _chunks=(chunk,) * len(lengths), _lengths=lengths)

    def _axis(self, axis: int) -> int:
        axis, dimensions = values.whole_number(axis, "`axis`"), len(self.shape)
        if not -dimensions <= axis < dimensions:
            raise InvalidInputError("invalid-step", f"shape {self.shape} has no axis {axis}")
        return axis % dimensions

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
        return slots.require(self._params)


def check_together(a: Encrypted, b: Encrypted | Plaintext) -> None:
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


@translated()
def plain_leaf(params: RlweParams, plain: Sequence[Any]) -> Leaf:
    if params.scheme == "ckks":
        return Leaf("plaintext", ckks_plaintexts.save(plain, params))
    return Leaf("plaintext", b"".join(formats.save_plaintext(slots.encode(params, plain), params)))


def split_length(length: int, size: int) -> tuple[int, ...]:
    """The lengths of the chunks of a vector, with `size` slots in each."""
    return tuple(min(size, length - start) for start in range(0, max(length, 1), size))


def walk(vectors: Iterable[Encrypted]) -> list[Term | Leaf]:
    """Everything that the vectors are made from, once each: the inputs, then the steps.

    Steps keep the order in which the program wrote them. Depth first would keep values from
    every round of a long loop alive at once.
    """
    found: dict[Term | Leaf, None] = {}
    stack = [chunk for vector in vectors for chunk in vector._chunks]
    while stack:
        if (term := stack.pop()) not in found:
            found[term] = None
            args = term.args if isinstance(term, Term) else ()
            stack += [arg for arg in args if isinstance(arg, Term | Leaf)]
    return sorted(found, key=lambda term: term.serial if isinstance(term, Term) else -1)


def total(terms: Sequence[Term | Leaf]) -> Term | Leaf:
    return terms[0] if len(terms) == 1 else Term("add", tuple(terms))


def _mismatch(left: int, right: int) -> InvalidInputError:
    advice = "; give a number to use one value in every slot" * (right == 1)
    return InvalidInputError(
        "length-mismatch", f"vectors of {left} and {right} values do not line up{advice}"
    )
