"""What every scheme does with a ring engine. Each result comes with an estimate of its noise."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from ciphermill_core.backends.ring_engine import BaseEngine, Handle, Value
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.rlwe.params import RlweParams


class Ciphertext(NamedTuple):
    """`noise` is in its scheme's `Noise` terms."""

    value: Value
    noise: float


class Factor(NamedTuple):
    """A plaintext as the engine multiplies by it, and the bits of noise that this adds."""

    value: Value
    growth: float

    @property
    def nbytes(self) -> int:
        return self.value.nbytes


Products: TypeAlias = Sequence[Sequence[tuple[Ciphertext, Ciphertext]]]


class Noise(ABC):
    """A scheme's estimate of its noise, as a logarithm to base 2, made without the secret key."""

    key_switch: Callable[[int], float]
    """What a key switch at this level adds."""

    @staticmethod
    def total(noises: Sequence[float]) -> float:
        """The noise of a sum whose terms all line up."""
        peak = max(noises)
        return peak + math.log2(sum([2 ** (noise - peak) for noise in noises]))


class Scheme(ABC):
    """Operands have the levels and parts that the engine asks for: a circuit's plan sees to it."""

    params: RlweParams
    engine: BaseEngine[Any]
    _model: Noise

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The memory that its engine's tables hold."""

    @abstractmethod
    def load(self, words: Words, budget: float | None) -> Ciphertext:
        """A ciphertext with this estimated noise budget. One with none counts as fresh."""

    @abstractmethod
    def store(self, ciphertext: Ciphertext) -> tuple[Words, float]:
        """Its words, and its estimated noise budget in bits."""

    @abstractmethod
    def load_addend(self, plain: Words, level: int) -> Ciphertext:
        """A plaintext as a ciphertext of one part, to add to others."""

    @abstractmethod
    def load_factor(self, plain: Words, level: int) -> Factor: ...

    @abstractmethod
    def multiply(self, sums: Products, key: Handle | None, control: Control) -> list[Ciphertext]:
        """Each Σ a·b, in two parts if there is a key and otherwise in three."""

    @abstractmethod
    def switch_down(self, a: Ciphertext, level: int) -> Ciphertext:
        """The same plaintext at a lower level, as SEAL's `mod_switch_to` gives it."""

    def relinearize(
        self, ciphertexts: Sequence[Ciphertext], key: Handle, control: Control
    ) -> list[Ciphertext]:
        values = self.engine.relinearize([c.value for c in ciphertexts], key, control)
        return self._switched(ciphertexts, values)

    def apply_galois(
        self, ciphertexts: Sequence[Ciphertext], element: int, key: Handle, control: Control
    ) -> list[Ciphertext]:
        values = self.engine.apply_galois([c.value for c in ciphertexts], element, key, control)
        return self._switched(ciphertexts, values)

    def dot(
        self, ciphertexts: Sequence[Ciphertext], rows: Sequence[Sequence[Factor]], control: Control
    ) -> list[Ciphertext]:
        """For each row, Σ ciphertexts[j]·row[j]."""
        factors = [[factor.value for factor in row] for row in rows]
        values = self.engine.dot([c.value for c in ciphertexts], factors, control)
        noises = (
            self._model.total([c.noise + f.growth for c, f in zip(ciphertexts, row, strict=True)])
            for row in rows
        )
        return list(map(Ciphertext, values, noises))

    def add(self, a: Ciphertext, b: Ciphertext) -> Ciphertext:
        noise = self._model.total([a.noise, b.noise])
        return Ciphertext(self.engine.add(a.value, b.value), noise)

    def subtract(self, a: Ciphertext, b: Ciphertext) -> Ciphertext:
        noise = self._model.total([a.noise, b.noise])
        return Ciphertext(self.engine.subtract(a.value, b.value), noise)

    def negate(self, a: Ciphertext) -> Ciphertext:
        return Ciphertext(self.engine.negate(a.value), a.noise)

    def _switched(self, before: Sequence[Ciphertext], after: Sequence[Value]) -> list[Ciphertext]:
        model = self._model
        return [
            Ciphertext(value, model.total([c.noise, model.key_switch(value.level)]))
            for c, value in zip(before, after, strict=True)
        ]
