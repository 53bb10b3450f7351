"""What the overlay's two ring engines share. A value's data is a block of the device's words."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal
from weakref import WeakValueDictionary

import numpy as np

from ciphermill_core.backends.ring_engine import BaseEngine, Value
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.ring.params import RingParams
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.programs import linear
from ciphermill_overlay.programs.switching import KeyLayout
from ciphermill_overlay.routine import Block, DeviceWords, Image, Routine
from ciphermill_overlay.routine_cache import written
from ciphermill_overlay.step_queue import StepQueue

# What one step of a long sum reads, at most. All of it must be on the device at once.
_SUM_BYTES = 8 << 20


@dataclass(frozen=True)
class Key:
    parts: tuple[Image, ...]

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.parts)


@dataclass(frozen=True)
class _Ring(RingParams):
    """The ring alone, so that all the schemes and plaintext moduli over it share its routines."""

    n: int
    m: int
    primes: tuple[int, ...]
    special_prime: int | None
    digit_primes: int


class OverlayEngine(BaseEngine[Key]):
    _form: ClassVar[Literal["coefficients", "ntt"]]
    # The class whose methods write the engine's own routines.
    _program: ClassVar[type]

    def __init__(self, queue: StepQueue, params: RingParams) -> None:
        self.params, self._queue, self._profile = params, queue, queue.profile
        self._ring = _Ring(
            params.n, params.m, params.primes, params.special_prime, params.digit_primes
        )
        self._word = self._profile.word
        # Quicker than `written`, which hashes the profile and the ring at every step.
        self._routines: WeakValueDictionary[Hashable, Routine] = WeakValueDictionary()

    def load(self, words: Words) -> Value:
        return Value(self._block(words), words.shape[1], len(words), self._form)

    def store(self, value: Value) -> Words:
        words = self._queue.read(value.data).astype(np.uint64, copy=False)
        return words.reshape(value.parts, value.level, -1)

    def load_key(self, key: Words, control: Control | None = None) -> Key:
        by_prime = key.reshape(-1, *key.shape[2:]).swapaxes(0, 1)
        step = KeyLayout(self._profile, self.params).primes_a_part
        parts = []
        for start in range(0, len(by_prime), step):
            if control:
                control.check()
            parts.append(Image.of(self._key_spectra(by_prime[start : start + step], start)))
        return Key(tuple(parts))

    def add(self, a: Value, b: Value) -> Value:
        return self._weighted_sum(a, [a.data, b.data], ((a.parts, 1), (b.parts, 1)))

    def subtract(self, a: Value, b: Value) -> Value:
        return self._weighted_sum(a, [a.data, b.data], ((a.parts, 1), (b.parts, -1)))

    def negate(self, value: Value) -> Value:
        return self._weighted_sum(value, [value.data], ((value.parts, -1),))

    def _key_spectra(self, words: Words, first: int) -> DeviceWords:
        """A key's words (primes, polynomials, n), modulo the primes from number `first` on."""
        return words.astype(self._word, order="C")

    def _weighted_sum(
        self, first: Value, operands: list[Block], terms: Sequence[tuple[int, int]]
    ) -> Value:
        routine = self._routine(linear.weighted_sum, first.level, terms)
        return self._result(self._queue.push(routine, operands), first)

    def _switch_keys(
        self,
        values: Sequence[Value],
        key: Key,
        control: Control,
        write: Callable[..., Routine],
        *arguments: Hashable,
    ) -> list[Value]:
        results = []
        for value in values:
            routine = self._written(write, value.level, *arguments)
            block = self._queue.push(routine, [value.data], control, key.parts)
            results.append(self._result(block, value))
            control.advance()
        return results

    def _terms_a_step(self, term_bytes: int) -> int:
        return max(1, _SUM_BYTES // term_bytes)

    def _renewable(self, routine: Routine, operand: Block) -> Block:
        """A result that callers keep for later jobs, and so must outlast a job that is stopped."""
        block = self._queue.push(routine, [operand])
        block.recipe = routine, [operand]
        return block

    def _block(self, words: Words) -> Block:
        return Block.of(words.astype(self._word, copy=False))

    def _result(self, block: Block, operand: Value, level: int | None = None) -> Value:
        level = level or operand.level
        parts = block.nbytes // (level * self.params.n * self._word.itemsize)
        return Value(block, level, parts, self._form, operand.scale, operand.correction)

    def _written(self, method: Callable[..., Routine], level: int, *arguments: Any) -> Routine:
        """The routine that a method of `_program` writes."""
        return self._routine(_write, level, self._program, method, *arguments)

    def _routine(self, write: Callable[..., Routine], level: int, *arguments: Any) -> Routine:
        """`write(profile, ring, level, *arguments)`, which is written only once."""
        key = write, level, arguments
        if not (routine := self._routines.get(key)):
            routine = written(write, self._profile, self._ring, level, *arguments)
            self._routines[key] = routine
        return routine


def _write(
    profile: Profile,
    ring: RingParams,
    level: int,
    program: type,
    method: Callable[..., Routine],
    *arguments: Any,
) -> Routine:
    return method(program(profile, ring, level), *arguments)
