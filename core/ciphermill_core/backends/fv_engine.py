"""The FV operations that a backend offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

from ciphermill_core.buffers import Words as Words
from ciphermill_core.control import Control
from ciphermill_core.fv import linear
from ciphermill_core.fv.params import FvParams

ProductSum: TypeAlias = Sequence[tuple[Words, Words]]


class Handle(Protocol):
    """A value in the form that its backend computes on."""

    @property
    def nbytes(self) -> int:
        """The memory that it holds, for caches of bounded size."""


KeyT = TypeVar("KeyT", bound=Handle)
PlainT = TypeVar("PlainT", bound=Handle)


class FvEngine(ABC, Generic[KeyT, PlainT]):
    """FV arithmetic for one parameter set, at every level.

    A ciphertext is an aligned, C-contiguous array of shape (parts, level, n), fully reduced and
    in coefficient form. Inputs may be read-only and are never changed. Each method that takes a
    `Control` advances it by one for each result.

    *NTT form* is SEAL's: word i is a(ψ^(2·rev(i)+1)), for the smallest primitive 2n-th root ψ.
    Only rings x^n + 1 have it.
    """

    params: FvParams

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The memory that the engine's tables hold."""

    @abstractmethod
    def load_key(self, key: Words) -> KeyT:
        """Take a key from s′ to s, of shape (digits, 2, key primes, n), for use at any level.

        It is in NTT form in rings x^n + 1 and in coefficient form in others. Digit i is (b, a),
        where b + a·s is noise plus P·s′ in the residues of that digit only; P is the special
        prime, or 1.
        """

    @abstractmethod
    def load_plain(self, plain: Words, level: int) -> PlainT:
        """Take a plaintext factor for ciphertexts at `level`.

        Shape (n,) holds coefficients below t, of which those from (t + 1) // 2 up stand for
        negatives. Shape (level, n) is that centred polynomial in NTT form.
        """

    @abstractmethod
    def multiply(
        self, sums: Sequence[ProductSum], key: KeyT | None, control: Control
    ) -> list[Words]:
        """For each sum, Σ a·b scaled by t/q and rounded, then relinearised if there is a key.

        Operands have two parts, and within a sum one level. A sum has any number of terms from
        one up; `a is b` marks a square. Backends may round differently, within SEAL's noise.
        """

    @abstractmethod
    def relinearize(self, ciphertexts: Sequence[Words], key: KeyT, control: Control) -> list[Words]:
        """Bring three-part ciphertexts to two parts.

        Digits are taken in [0, their modulus), and the division by P is rounded to nearest, so
        all backends agree bit for bit, with each other and with SEAL.
        """

    @abstractmethod
    def apply_galois(
        self, ciphertexts: Sequence[Words], element: int, key: KeyT, control: Control
    ) -> list[Words]:
        """Map x to x^element in two-part ciphertexts and switch back to s. Rings x^n + 1 only.

        Bit for bit what SEAL gives: the automorphism comes before the cut into digits.
        """

    @abstractmethod
    def dot_plain(
        self, ciphertexts: Sequence[Words], rows: Sequence[Sequence[PlainT]], control: Control
    ) -> list[Words]:
        """For each row, Σ ciphertexts[j]·row[j], exactly. The ciphertexts share one shape."""

    def add(self, a: Words, b: Words) -> Words:
        """The sum of ciphertexts at one level, of any numbers of parts."""
        return linear.add(a, b, self.params)

    def subtract(self, a: Words, b: Words) -> Words:
        return linear.subtract(a, b, self.params)

    def switch_down(self, ciphertext: Words, level: int) -> Words:
        """Divide by one prime after another, rounding as SEAL does, until `level` are left."""
        return linear.switch_down(ciphertext, level, self.params)


AnyFvEngine: TypeAlias = FvEngine[Any, Any]
