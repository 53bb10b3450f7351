"""The ring arithmetic that a backend offers. Schemes are written over it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, Protocol, TypeAlias, TypeVar

from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.errors import UnsupportedError
from ciphermill_core.ring import linear, modular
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


class BaseEngine(ABC, Generic[KeyT]):
    """Arithmetic in one ring, at every level: what `RingEngine` and `NttEngine` have in common.

    Arrays cross only in `store` and the loads, and hold words in the engine's own form.
    Arrays are aligned, C-contiguous and fully reduced. They may be read-only and are never changed.
    Each method that takes a `Control` advances it by one for each result.

    *NTT form* is SEAL's: word i is a(ψ^(2·rev(i)+1)), for the smallest primitive 2n-th root ψ.
    Only rings x^n + 1 have it.
    """

    params: RingParams

    @abstractmethod
    def load(self, words: Words) -> Value:
        """Take words of shape (parts, level, n). The engine may keep the array."""

    @abstractmethod
    def store(self, value: Value) -> Words:
        """The words of any value but a factor, of shape (parts, level, n)."""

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

    def apply_galois_many(
        self, value: Value, keys: Sequence[tuple[int, KeyT]], control: Control
    ) -> list[Value]:
        """One two-part value under several automorphisms, each given as (element, key).

        An engine may cut the value into digits once for all of them (Halevi and Shoup, 2018). The
        results then have the plaintexts of `apply_galois` and no more noise, but not its bits.
        """
        return [self.apply_galois([value], element, key, control)[0] for element, key in keys]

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


class NttEngine(BaseEngine[KeyT]):
    """Arithmetic on values in NTT form, for schemes whose products are not scaled.

    Its keys and values are its own, and not those of the `RingEngine` that made it. A plaintext is
    any value of one part, from `load`, `load_coefficients` or `load_factor`. It can be added at its
    own level, and be a factor in `dot` at that level or a lower one.

    Key switching and `switch_down` divide by a prime p. Without `t`, the quotient is rounded to
    nearest. With `t`, it is (x − δ)/p for the δ in [0, p·t) that is x modulo p and 0 modulo t, so
    it is x/p modulo t. Every operation gives SEAL's bits.
    """

    t: int | None

    def load_factor(self, words: Words, t: int, level: int) -> Value:
        if words.ndim == 2:
            return self.load(words[None])
        primes = modular.column(self.params.primes[:level])
        return self.load_coefficients(modular.from_signed(modular.centre(words, t), primes)[None])

    @abstractmethod
    def load_coefficients(self, words: Words) -> Value:
        """Take coefficients of shape (parts, level, n), and transform them."""

    @abstractmethod
    def store_coefficients(self, value: Value) -> Words:
        """The coefficients of a value, of shape (parts, level, n)."""

    @abstractmethod
    def multiply(
        self,
        sums: Sequence[ProductSum],
        key: KeyT | None,
        control: Control,
        switch_down: bool = False,
    ) -> list[Value]:
        """For each sum, Σ a·b, relinearised if there is a key, then one level down if asked.

        Operands have two parts, and within a sum one level. A sum has any number of terms from
        one up. The result has the bits of the separate steps, for less work.
        """

    @abstractmethod
    def multiply_constant(self, value: Value, constant: int) -> Value:
        """The product with an integer of any size and sign."""

    @abstractmethod
    def add_constant(self, value: Value, constant: int) -> Value:
        """Add an integer of any size and sign, as a constant polynomial, to the first part."""

    @abstractmethod
    def drop(self, value: Value, level: int) -> Value:
        """Keep the residues of the first `level` primes, without dividing."""


def require_ntt_form(params: RingParams, t: int | None) -> None:
    """Refuse what no `NttEngine` takes."""
    if not params.negacyclic or params.digit_primes != 1:
        raise UnsupportedError("only rings x^n + 1 with one prime to a digit have NTT form")
    if t is not None and (t < 2 or math.gcd(t, math.prod(params.key_primes)) != 1):
        raise UnsupportedError(f"t = {t} must be at least 2, and prime to every key prime")


class RingEngine(BaseEngine[KeyT]):
    """Arithmetic on values that come and go as coefficients."""

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The memory that the engine's tables hold."""

    @abstractmethod
    def multiply_scaled(
        self, sums: Sequence[ProductSum], t: int, key: KeyT | None, control: Control
    ) -> list[Value]:
        """For each sum, Σ a·b scaled by t/q and rounded, then relinearised if there is a key.

        Operands have two parts, and within a sum one level. A sum has any number of terms from
        one up; `a is b` marks a square. Engines may round differently, within SEAL's noise.
        """

    def ntt_form(self, t: int | None = None) -> NttEngine[Any]:
        """The engine for values in NTT form, whose divisions keep them modulo `t` if it is given.

        It shares this engine's tables. The ring is x^n + 1, and t is prime to every key prime.
        """
        raise UnsupportedError("this backend has no arithmetic in NTT form, for CKKS and BGV")


AnyRingEngine: TypeAlias = RingEngine[Any]
AnyNttEngine: TypeAlias = NttEngine[Any]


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
