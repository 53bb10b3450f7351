"""The overlay's ring engine, whose values are coefficients."""

from collections.abc import Sequence

from ciphermill_core.backends.ring_engine import ProductSum, RingEngine, Value
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.errors import UnsupportedError
from ciphermill_core.ring import modular
from ciphermill_core.ring.params import RingParams
from ciphermill_overlay.base_engine import Key, OverlayEngine
from ciphermill_overlay.isa import STEP_BITS
from ciphermill_overlay.ntt_engine import OverlayNttEngine
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.programs import linear
from ciphermill_overlay.programs.fv import FvProgram
from ciphermill_overlay.routine import Block, DeviceWords
from ciphermill_overlay.step_queue import StepQueue


class OverlayRingEngine(OverlayEngine, RingEngine[Key]):
    """A factor's data is its spectra."""

    _form, _program = "coefficients", FvProgram

    def __init__(self, queue: StepQueue, params: RingParams) -> None:
        if reason := unsupported(queue.profile, params):
            raise UnsupportedError(reason)
        super().__init__(queue, params)

    @property
    def nbytes(self) -> int:
        """Its tables are part of its routines, which have a bounded cache of their own."""
        return 0

    def ntt_form(self, t: int | None = None) -> OverlayNttEngine:
        return OverlayNttEngine(self._queue, self.params, t)

    def load_factor(self, words: Words, t: int, level: int) -> Value:
        if words.ndim == 2:
            return Value(self._block(words), level, 1, "ntt")
        primes = modular.column(self.params.primes[:level])
        residues = self._block(modular.from_signed(modular.centre(words, t), primes))
        routine = self._written(FvProgram.transform, level, 1, range(level))
        return Value(self._renewable(routine, residues), level, 1, "ntt")

    def multiply_scaled(
        self, sums: Sequence[ProductSum], t: int, key: Key | None, control: Control
    ) -> list[Value]:
        results = []
        for terms in sums:
            total: list[Block] = []
            for count, (a, b) in enumerate(terms, 1):
                parts = key.parts if key and count == len(terms) else ()
                arguments = bool(total), bool(parts), t
                routine = self._written(FvProgram.multiply, a.level, *arguments)
                total = [self._queue.push(routine, [a.data, b.data, *total], control, parts)]
            results.append(self._result(total[0], terms[0][0]))
            control.advance()
        return results

    def relinearize(self, values: Sequence[Value], key: Key, control: Control) -> list[Value]:
        return self._switch_keys(values, key, control, FvProgram.relinearize)

    def apply_galois(
        self, values: Sequence[Value], element: int, key: Key, control: Control
    ) -> list[Value]:
        return self._switch_keys(values, key, control, FvProgram.apply_galois, element)

    def dot(
        self, values: Sequence[Value], rows: Sequence[Sequence[Value]], control: Control
    ) -> list[Value]:
        first, results = values[0], []
        step = self._terms_a_step(first.nbytes)
        for row in rows:
            total: list[Block] = []
            for start in range(0, len(values), step):
                some, factors = values[start : start + step], row[start : start + step]
                arguments = first.parts, len(some), bool(total)
                routine = self._written(FvProgram.dot_plain, first.level, *arguments)
                operands = [value.data for value in (*some, *factors)]
                total = [self._queue.push(routine, operands + total, control)]
            results.append(self._result(total[0], first))
            control.advance()
        return results

    def switch_down(self, value: Value, level: int) -> Value:
        while value.level > level:
            routine = self._routine(linear.switch_down, value.level, value.parts)
            value = self._result(self._queue.push(routine, [value.data]), value, value.level - 1)
        return value

    def _key_spectra(self, words: Words, first: int) -> DeviceWords:
        words_on_device = super()._key_spectra(words, first)
        if self.params.negacyclic:
            return words_on_device
        indices = range(first, first + len(words))
        routine = self._written(FvProgram.transform, indices.stop, words.shape[1], indices)
        return self._queue.read(self._queue.push(routine, [Block.of(words_on_device)]))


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
