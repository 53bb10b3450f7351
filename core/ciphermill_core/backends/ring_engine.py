"""The ring arithmetic that a backend offers. Schemes are written over it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, Protocol, TypeAlias, TypeVar

from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.ring import linear
from ciphermill_core.ring.params import RingParams


class Handle(Protocol):
    """Something in the form that its engine computes on."""

    @property
    def nbytes(self) -> int:
        """The memory that it holds, for caches of bounded size."""


@dataclass(slots=True, eq=False)
class Value:
    """`parts` polynomials modulo the first `level` primes, which an engine holds.

    Only that engine reads `data`, and it chooses `form`. `scale` and `correction` are the factors
    by which the plaintext is multiplied, as SEAL records them: a scheme sets them, and an engine
    copies them from an operation's first operand to its result. No value is changed once made.
    """

    data: Any
    level: int
    parts: int
    form: Literal["coefficients", "ntt"] = "coefficients"
    scale: float = 1.0
    correction: int = 1

    @property
    def nbytes(self) -> int:
        return int(self.data.nbytes)


KeyT = TypeVar("KeyT", bound=Handle)
ProductSum: TypeAlias = Sequence[tuple[Value, Value]]


class RingEngine(ABC, Generic[KeyT]):
    """Arithmetic in one ring, at every level. Arrays cross only in `store` and the loads.

    Arrays are aligned, C-contiguous and fully reduced. They may be read-only and are never changed.
    Each method that takes a `Control` advances it by one for each result.

    *NTT form* is SEAL's: word i is a(ψ^(2·rev(i)+1)), for the smallest primitive 2n-th root ψ.
    Only rings x^n + 1 have it.
    """

    params: RingParams

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The memory that the engine's tables hold."""

    @abstractmethod
    def load(self, words: Words) -> Value:
        """Take coefficients of shape (parts, level, n). The engine may keep the array."""

    @abstractmethod
    def store(self, value: Value) -> Words:
        """The coefficients of any value but a factor, of shape (parts, level, n)."""

    @abstractmethod
    def load_key(self, key: Words, control: Control | None = None) -> KeyT:
        """Take a key from s′ to s, of shape (digits, 2, key primes, n), for use at any level.

        It is in NTT form in rings x^n + 1 and in coefficient form in others. Digit i is (b, a),
        where b + a·s is noise plus P·s′ in the residues of that digit only; P is the special
        prime, or 1. A large key takes seconds, so this checks `control`, but does not advance it.
        """

    @abstractmethod
    def load_factor(self, words: Words, t: int, level: int) -> Value:
        """Take one polynomial for the rows of `dot` at `level`, and keep it transformed.

        Shape (n,) holds coefficients below t, of which those from (t + 1) // 2 up stand for
        negatives. Shape (level, n) is in NTT form.
        """

    @abstractmethod
    def multiply_scaled(
        self, sums: Sequence[ProductSum], t: int, key: KeyT | None, control: Control
    ) -> list[Value]:
        """For each sum, Σ a·b scaled by t/q and rounded, then relinearised if there is a key.

        Operands have two parts, and within a sum one level. A sum has any number of terms from
        one up; `a is b` marks a square. Engines may round differently, within SEAL's noise.
        """

    @abstractmethod
    def relinearize(self, values: Sequence[Value], key: KeyT, control: Control) -> list[Value]:
        """Bring three parts to two.

        Digits are taken in [0, their modulus), and the division by P is rounded to nearest, so
        all engines agree bit for bit, with each other and with SEAL.
        """

    @abstractmethod
    def apply_galois(
        self, values: Sequence[Value], element: int, key: KeyT, control: Control
    ) -> list[Value]:
        """Map x to x^element in two-part values and switch back to s. Rings x^n + 1 only.

        Bit for bit what SEAL gives: the automorphism comes before the cut into digits.
        """

    @abstractmethod
    def dot(
        self, values: Sequence[Value], rows: Sequence[Sequence[Value]], control: Control
    ) -> list[Value]:
        """For each row of factors, Σ values[j]·row[j], exactly. The values share one shape."""

    @abstractmethod
    def add(self, a: Value, b: Value) -> Value:
        """The sum at one level. The value with fewer parts counts as padded with zeros."""

    @abstractmethod
    def subtract(self, a: Value, b: Value) -> Value: ...

    @abstractmethod
    def negate(self, value: Value) -> Value: ...

    @abstractmethod
    def switch_down(self, value: Value, level: int) -> Value:
        """Divide by one prime after another, rounding as SEAL does, until `level` are left."""


AnyRingEngine: TypeAlias = RingEngine[Any]


class HostRingEngine(RingEngine[KeyT]):
    """The base of engines whose values are arrays of coefficients in this process's memory."""

    def load(self, words: Words) -> Value:
        return Value(words, words.shape[1], len(words))

    def store(self, value: Value) -> Words:
        words: Words = value.data
        return words

    def add(self, a: Value, b: Value) -> Value:
        return self._result(linear.add(a.data, b.data, self.params), a)

    def subtract(self, a: Value, b: Value) -> Value:
        return self._result(linear.subtract(a.data, b.data, self.params), a)

    def negate(self, value: Value) -> Value:
        return self._result(linear.negate(value.data, self.params), value)

    def switch_down(self, value: Value, level: int) -> Value:
        return self._result(linear.switch_down(value.data, level, self.params), value)

    @staticmethod
    def _result(words: Words, operand: Value) -> Value:
        parts, level, _ = words.shape
        return Value(words, level, parts, "coefficients", operand.scale, operand.correction)
