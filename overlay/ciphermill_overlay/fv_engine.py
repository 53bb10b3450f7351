"""Ring arithmetic on the overlay. The host narrows and widens words, and centres plaintexts."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ciphermill_core.backends.fv_engine import ArrayEngine
from ciphermill_core.backends.ring_engine import HostRingEngine, ProductSum, Value
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.errors import UnsupportedError
from ciphermill_core.ring import modular
from ciphermill_core.ring.params import RingParams, RingWithPlainModulus
from ciphermill_overlay.isa import STEP_BITS
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.programs.fv import FvProgram
from ciphermill_overlay.programs.switching import KeyLayout
from ciphermill_overlay.routine import DeviceWords, Image, Routine
from ciphermill_overlay.routine_cache import written
from ciphermill_overlay.runner import Runner

# The ciphertexts that one run of a plaintext sum takes, at most.
_DOT_BYTES = 8 << 20


@dataclass(frozen=True)
class Key:
    parts: tuple[Image, ...]

    @property
    def nbytes(self) -> int:
        return sum(part.data.nbytes for part in self.parts)


class OverlayRingEngine(HostRingEngine[Key]):
    """A factor's data is its spectra, in the device's words."""

    def __init__(self, runner: Runner, params: RingParams) -> None:
        if reason := unsupported(runner.profile, params):
            raise UnsupportedError(reason)
        self.params, self._runner, self._profile = params, runner, runner.profile

    @property
    def nbytes(self) -> int:
        """Its tables are part of its routines, which have a bounded cache of their own."""
        return 0

    def load_key(self, key: Words, control: Control | None = None) -> Key:
        by_prime = key.reshape(-1, *key.shape[2:]).swapaxes(0, 1)
        step = KeyLayout(self._profile, self.params).primes_a_part
        parts = []
        for start in range(0, len(by_prime), step):
            if control:
                control.check()
            words = by_prime[start : start + step]
            if self.params.negacyclic:
                parts.append(Image.of(words.astype(self._profile.word, order="C")))
            else:
                parts.append(Image.of(self._transform(words, start)))
        return Key(tuple(parts))

    def load_factor(self, words: Words, t: int, level: int) -> Value:
        if words.ndim == 2:
            return Value(words.astype(self._profile.word), level, 1, "ntt")
        primes = modular.column(self.params.primes[:level])
        residues = modular.from_signed(modular.centre(words, t), primes)
        return Value(self._transform(residues[:, None], 0), level, 1, "ntt")

    def multiply_scaled(
        self, sums: Sequence[ProductSum], t: int, key: Key | None, control: Control
    ) -> list[Value]:
        results = []
        for terms in sums:
            total: list[Words] = []
            for count, (a, b) in enumerate(terms, 1):
                parts = key.parts if key and count == len(terms) else ()
                routine = self._routine(FvProgram.multiply, a.level, bool(total), bool(parts), t)
                total = [self._run(routine, [a.data, b.data, *total], parts, control)]
            results.append(self._result(total[0], terms[0][0]))
            control.advance()
        return results

    def relinearize(self, values: Sequence[Value], key: Key, control: Control) -> list[Value]:
        return self._switch(values, key, control, FvProgram.relinearize)

    def apply_galois(
        self, values: Sequence[Value], element: int, key: Key, control: Control
    ) -> list[Value]:
        return self._switch(values, key, control, FvProgram.apply_galois, element)

    def dot(
        self, values: Sequence[Value], rows: Sequence[Sequence[Value]], control: Control
    ) -> list[Value]:
        first, word = values[0], self._profile.word
        step = max(1, _DOT_BYTES // (first.data.size * word.itemsize))
        totals = [np.zeros_like(first.data) for _ in rows]
        for start in range(0, len(values), step):
            some = [value.data for value in values[start : start + step]]
            image = Image.of(np.array(some, word))
            routine = self._routine(FvProgram.dot_plain, first.level, first.parts, len(some))
            for index, row in enumerate(rows):
                inputs = [totals[index], *(factor.data for factor in row[start : start + step])]
                totals[index] = self._run(routine, inputs, [image], control)
                control.advance(start + step >= len(values))
        return [self._result(total, first) for total in totals]

    def _switch(
        self,
        values: Sequence[Value],
        key: Key,
        control: Control,
        write: Callable[..., Routine],
        *arguments: int,
    ) -> list[Value]:
        results = []
        for value in values:
            routine = self._routine(write, value.level, *arguments)
            words = self._run(routine, [value.data], key.parts, control)
            results.append(self._result(words, value))
            control.advance()
        return results

    def _transform(self, residues: Words, first: int) -> DeviceWords:
        """The spectra of an array (primes, count, n), modulo the primes from number `first` on."""
        indices = range(first, first + len(residues))
        routine = self._routine(FvProgram.transform, indices.stop, residues.shape[1], indices)
        return self._runner.run(routine, [residues], Control())

    def _run(
        self,
        routine: Routine,
        inputs: Sequence[DeviceWords],
        key: Sequence[Image],
        control: Control,
    ) -> Words:
        output = self._runner.run(routine, inputs, control, key)
        return output.astype(np.uint64, copy=False).reshape(-1, *inputs[0].shape[1:])

    def _routine(self, write: Callable[..., Routine], level: int, *arguments: Hashable) -> Routine:
        return written(_write, write, self._profile, self.params, level, *arguments)


class OverlayFvEngine(ArrayEngine):
    """The same on plain arrays, as `Backend.fv` gives it, for a runner that has no backend."""

    def __init__(self, runner: Runner, params: RingWithPlainModulus) -> None:
        super().__init__(OverlayRingEngine(runner, params), params.t)


def _write(
    write: Callable[..., Routine], profile: Profile, params: RingParams, level: int, *arguments: Any
) -> Routine:
    return write(FvProgram(profile, params, level), *arguments)


def unsupported(profile: Profile, params: RingParams) -> str | None:
    """Why the profile does not take these parameters."""
    widest = max(params.key_primes).bit_length()
    if widest > profile.prime_bits:
        return (
            f"the overlay's profile {profile.name} takes primes of up to {profile.prime_bits} "
            f"bits, but these parameters have one of {widest}: a wide profile takes them"
        )
    if params.n < 2 * profile.lanes or any(q % (1 << STEP_BITS) != 1 for q in params.key_primes):
        return (
            f"the overlay takes primes that are 1 modulo {1 << STEP_BITS}, as all are from "
            f"n = {1 << STEP_BITS - 1} up, and n of at least {2 * profile.lanes}"
        )
    return None
