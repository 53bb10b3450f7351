"""What every scheme does with a ring engine. Each result comes with an estimate of its noise."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.backends.ring_engine import (
    AnyNttEngine,
    AnyRingEngine,
    BaseEngine,
    Handle,
    Value,
)
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.rlwe import slots
from ciphermill_core.rlwe.noise import InvariantNoise, Noise
from ciphermill_core.rlwe.params import RlweParams

# A shrunken result keeps this much budget. Its rounding then takes at most a quarter of the room,
# so it also decrypts if its inputs were noisier than was known, as long as it had a bit left.
_SPARE_BITS = 2


class Ciphertext(NamedTuple):
    """`noise` is in its scheme's `Noise` terms. Under CKKS, a plan's run sets `scale`."""

    value: Value
    noise: float
    scale: float = 1


class Factor(NamedTuple):
    """A plaintext as the engine multiplies by it, and the bits of noise that this adds."""

    value: Value
    growth: float

    @property
    def nbytes(self) -> int:
        return self.value.nbytes


Plaintext: TypeAlias = NDArray[Any]
"""The words of a plaintext's file, or what a scheme's `encode` or `scaled` gives."""
Products: TypeAlias = Sequence[Sequence[tuple[Ciphertext, Ciphertext]]]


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
    def load(self, words: Words, budget: float | None, scale: float = 1) -> Ciphertext:
        """A ciphertext with this estimated noise budget. One with none counts as fresh."""

    @abstractmethod
    def store(self, ciphertext: Ciphertext) -> tuple[Words, float]:
        """Its words, and its estimated noise budget in bits."""

    @abstractmethod
    def load_addend(self, plain: Plaintext, level: int) -> Ciphertext:
        """A plaintext as a ciphertext of one part, to add to others."""

    @abstractmethod
    def load_factor(self, plain: Plaintext, level: int) -> Factor: ...

    @abstractmethod
    def multiply(self, sums: Products, key: Handle | None, control: Control) -> list[Ciphertext]:
        """Each Σ a·b, in two parts if there is a key and otherwise in three."""

    @abstractmethod
    def switch_down(self, a: Ciphertext, level: int) -> Ciphertext:
        """The same plaintext at a lower level, as SEAL's `mod_switch_to` gives it."""

    def encode(self, values: Sequence[Any] | NDArray[Any], in_slots: bool) -> Plaintext:
        """Values for the first slots, or else coefficients from the lowest degree."""
        params = self.params
        if in_slots:
            return slots.encode(params, values)
        plain = np.zeros(params.n, np.uint64)
        plain[: len(values)] = [value % params.t for value in values]
        return plain

    def shrunk(self, a: Ciphertext) -> Ciphertext:
        """Under FV and BGV, at the lowest level where it is estimated still to decrypt."""
        model, value = self._model, a.value
        assert isinstance(model, InvariantNoise)
        for level in range(self.params.lowest_level, value.level):
            if model.budget(model.switched(a.noise, level, value.parts)) >= _SPARE_BITS:
                return self.switch_down(a, level)
        return a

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

    def apply_galois_many(
        self, a: Ciphertext, keys: Sequence[tuple[int, Handle]], control: Control
    ) -> list[Ciphertext]:
        return self._switched(
            [a] * len(keys), self.engine.apply_galois_many(a.value, keys, control)
        )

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

    def shift(self, a: Ciphertext, steps: int) -> Ciphertext | None:
        """The product with x^−steps, if there is a quicker way to it than `dot`."""
        return None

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


class NttScheme(Scheme):
    """A scheme whose ciphertexts stay in NTT form, and whose product is a plain ring product."""

    engine: AnyNttEngine

    def __init__(self, params: RlweParams, ring: AnyRingEngine) -> None:
        self.params, self.engine, self._ring = params, ring.ntt_form(params.t or None), ring

    @property
    def nbytes(self) -> int:
        return self._ring.nbytes

    def multiply(
        self, sums: Products, key: Handle | None, control: Control, rescale: bool = False
    ) -> list[Ciphertext]:
        """With `rescale`, each sum is divided by its last prime in the same step."""
        pairs = [[(a.value, b.value) for a, b in terms] for terms in sums]
        values = self.engine.multiply(pairs, key, control, rescale)
        results = []
        for value, terms in zip(values, sums, strict=True):
            level, noises = value.level + rescale, [self._product_noise(*pair) for pair in terms]
            if key is not None:
                noises.append(self._model.key_switch(level))
            noise = self._model.total(noises)
            if rescale:
                noise = self._divided_noise(noise, level, value)
            results.append(Ciphertext(value, noise))
        return results

    def divide(self, a: Ciphertext, level: int) -> Ciphertext:
        """Divide by the primes above this level."""
        value = self.engine.switch_down(a.value, level)
        return Ciphertext(value, self._divided_noise(a.noise, a.value.level, value))

    def multiply_constant(self, a: Ciphertext, constant: float) -> Ciphertext:
        """The product with the integer nearest to the constant."""
        whole = _nearest(constant)
        noises = [a.noise + math.log2(abs(whole) or 1)]
        if whole != constant:
            noises.append(math.log2(abs(whole - constant)) + math.log2(a.scale))
        return Ciphertext(self.engine.multiply_constant(a.value, whole), self._model.total(noises))

    def add_constant(self, a: Ciphertext, constant: float) -> Ciphertext:
        return Ciphertext(self.engine.add_constant(a.value, _nearest(constant)), a.noise)

    @abstractmethod
    def scaled(self, plains: Sequence[Plaintext], times: complex) -> Plaintext:
        """The product of these plaintexts and a number."""

    @abstractmethod
    def _product_noise(self, a: Ciphertext, b: Ciphertext) -> float: ...

    @abstractmethod
    def _divided_noise(self, noise: float, level: int, quotient: Value) -> float:
        """What becomes of this noise, at this level, in the quotient."""


def _nearest(number: float) -> int:
    """Halves go away from zero, as in SEAL's encoder."""
    whole = int(number)
    return whole + int(2 * (number - whole))
