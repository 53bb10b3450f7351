"""Handles: encrypted vectors whose operators build a circuit and compute nothing."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import accumulate, count, cycle, islice
from typing import Any, SupportsIndex, TypeAlias

from ciphermill._errors import InvalidInputError
from ciphermill._fv.keys import integers
from ciphermill._fv.libraries import Blob, Origin
from ciphermill_core.fv import formats, rotations, slots
from ciphermill_core.fv.params import FvParams


@dataclass(frozen=True, eq=False)
class Leaf:
    """An input of a circuit: `kind` is "ciphertext" or "plaintext"."""

    kind: str
    data: Blob = field(repr=False)


@dataclass(frozen=True, eq=False)
class Term:
    """One step of `fv.evaluate`, on single ciphertexts."""

    op: str
    args: tuple["Term | Leaf | int", ...] = field(repr=False)
    options: dict[str, int] = field(default_factory=dict)
    serial: int = field(default_factory=count().__next__, repr=False)


@dataclass(frozen=True, eq=False)
class Plaintext:
    """A plain vector that is encoded already, from `plain` or `store_plain` of an FV session."""

    _leaf: Leaf


Other: TypeAlias = "Encrypted | Plaintext | SupportsIndex | Iterable[SupportsIndex]"


@dataclass(frozen=True, eq=False, repr=False)
class Encrypted:
    """An encrypted vector in a circuit. Get one from `input` or `store` of an FV session.

    `+`, `-` and `*` work slot by slot with another vector, an integer or a list of integers, and
    a vector of length 1 is repeated to fit. `@` is the dot product.
    """

    _params: FvParams
    _chunks: tuple[Term | Leaf, ...]
    _lengths: tuple[int, ...]
    _origin: Origin

    # Makes numpy leave `array * vector` to this class.
    __array_ufunc__ = None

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
        return (self * other).sum()

    __radd__, __rmul__, __rmatmul__ = __add__, __mul__, __matmul__

    def __rsub__(self, other: Other) -> "Encrypted":
        return -self + other

    def __neg__(self) -> "Encrypted":
        return self._each("negate")

    def __pow__(self, exponent: int) -> "Encrypted":
        """By squaring, at the least depth."""
        if exponent < 0:
            raise InvalidInputError("invalid-step", "FV has no negative powers")
        if exponent == 0:
            return self - self + 1
        squares = accumulate(range(exponent.bit_length() - 1), lambda x, _: x * x, initial=self)
        return reduce(operator.mul, (x for bit, x in enumerate(squares) if exponent >> bit & 1))

    def sum(self) -> "Encrypted":
        """The sum of the values, as a vector of length 1."""
        # Chunks of one length are added first, so that each length is summed by rotations once.
        by_length: dict[int, list[Term | Leaf]] = {}
        for chunk, length in zip(self._chunks, self._lengths, strict=True):
            by_length.setdefault(length, []).append(chunk)
        sums = [Term("sum_slots", (_add(c),), {"length": n}) for n, c in by_length.items()]
        return replace(self, _chunks=(_add(sums),), _lengths=(1,))

    def rotate_rows(self, steps: int) -> "Encrypted":
        """Rotate each ciphertext's two rows of n/2 slots to the left, as SEAL does."""
        return self._each("rotate_rows", steps=operator.index(steps))

    def rotate_columns(self) -> "Encrypted":
        """Swap each ciphertext's two rows."""
        return self._each("rotate_columns")

    def mod_switch_to(self, level: int) -> "Encrypted":
        """Keep `level` primes, for a smaller result or cheaper steps after this one."""
        return self._each("mod_switch_to", level=level)

    def rotations(self) -> list[int]:
        """The rotations that computing this needs, as SEAL's `create_galois_keys` takes them."""
        n, needed = self._params.n, set()
        for term in walk([self]):
            if isinstance(term, Leaf):
                continue
            if term.op == "sum_slots":
                needed.update(rotations.sum_rotations(n, term.options.get("length")))
            elif term.op == "rotate_columns":
                needed.add(0)
            elif term.op == "rotate_rows" and term.options["steps"] % (n // 2):
                needed.add((term.options["steps"] + n // 4 - 1) % (n // 2) - n // 4 + 1)
        return sorted(needed)

    def _each(self, op: str, **options: int) -> "Encrypted":
        return replace(self, _chunks=tuple(Term(op, (chunk,), options) for chunk in self._chunks))

    def _combine(self, op: str, other: Any) -> "Encrypted":
        if isinstance(other, Encrypted):
            if other._params != self._params:
                raise InvalidInputError("params-mismatch", "these vectors have other parameters")
            left, right = self._stretched(other._lengths), other._stretched(self._lengths)
            if left._lengths != right._lengths:
                raise _mismatch(self._lengths, other._lengths)
            operands: Sequence[Term | Leaf | int] = right._chunks
        elif isinstance(other, Plaintext):
            left, operands = self, [other._leaf] * len(self._chunks)
        elif isinstance(other, Iterable):
            left, operands = self._with_values(integers(other))
        else:
            left, operands = self, [integers([other])[0] % self._params.t] * len(self._chunks)
        pairs = zip(left._chunks, operands, strict=True)
        return replace(left, _chunks=tuple(Term(op, pair) for pair in pairs))

    def _with_values(self, values: list[int]) -> tuple["Encrypted", list[Leaf]]:
        size = slots.require(self._params)
        vector = self._stretched(split_length(len(values), size))
        # One full ciphertext takes a short list as SEAL's encoder does, padded with zeros.
        if len(values) != len(vector) and not (vector._lengths == (size,) and len(values) < size):
            raise _mismatch(vector._lengths, [len(values)])
        leaves, rest = [], iter(values)
        for length in vector._lengths:
            part = list(islice(rest, length))
            if self._origin.repeats and len(part) == length:
                part = list(islice(cycle(part), size))
            leaves.append(plain_leaf(self._params, part))
        return vector, leaves

    def _stretched(self, lengths: tuple[int, ...]) -> "Encrypted":
        """A vector of length 1 repeated to these lengths, and any other as it is."""
        if self._lengths != (1,) or sum(lengths) <= 1:
            return self
        chunk = self._chunks[0]
        if set(lengths) != {1}:
            first_slot = Term("multiply", (chunk, plain_leaf(self._params, [1])))
            chunk = Term("sum_slots", (first_slot,))
        return replace(self, _chunks=(chunk,) * len(lengths), _lengths=lengths)


def plain_leaf(params: FvParams, values: Sequence[int]) -> Leaf:
    return Leaf("plaintext", b"".join(formats.save_plaintext(slots.encode(params, values), params)))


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
            stack += [arg for arg in args if not isinstance(arg, int)]
    return sorted(found, key=lambda term: term.serial if isinstance(term, Term) else -1)


def _add(terms: Sequence[Term | Leaf]) -> Term | Leaf:
    return terms[0] if len(terms) == 1 else Term("add", tuple(terms))


def _mismatch(left: Sequence[int], right: Sequence[int]) -> InvalidInputError:
    return InvalidInputError(
        "length-mismatch",
        f"vectors of {sum(left)} values in {len(left)} chunks and {sum(right)} in {len(right)} do "
        "not line up",
    )
