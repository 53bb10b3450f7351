"""The overlay's engine for values in NTT form, on which CKKS and BGV run."""

from collections.abc import Sequence

from ciphermill_core.backends.ring_engine import NttEngine, ProductSum, Value, require_ntt_form
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.errors import UnsupportedError
from ciphermill_core.ring import modular
from ciphermill_core.ring.params import RingParams
from ciphermill_overlay.base_engine import Key, OverlayEngine
from ciphermill_overlay.isa import STEP_BITS
from ciphermill_overlay.programs import division, linear
from ciphermill_overlay.programs.ntt_form import NttProgram
from ciphermill_overlay.routine import Block, Routine
from ciphermill_overlay.step_queue import StepQueue


class OverlayNttEngine(OverlayEngine, NttEngine[Key]):
    _form, _program = "ntt", NttProgram

    def __init__(self, queue: StepQueue, params: RingParams, t: int | None) -> None:
        require_ntt_form(params, t)
        if t is not None and not division.takes(profile := queue.profile, t):
            raise UnsupportedError(
                f"the overlay's profile {profile.name} does not divide modulo t = {t}: it takes a "
                f"t of up to {profile.prime_bits} bits that is 1 modulo {1 << STEP_BITS}, or any "
                f"up to {division.largest_small_t(profile)}"
            )
        super().__init__(queue, params)
        self.t = t

    def load_coefficients(self, words: Words) -> Value:
        value = self.load(words)
        return self._convert(value, self._written(NttProgram.forward, value.level, value.parts))

    def store_coefficients(self, value: Value) -> Words:
        routine = self._written(NttProgram.inverse, value.level, value.parts)
        return self.store(self._result(self._queue.push(routine, [value.data]), value))

    def multiply(
        self,
        sums: Sequence[ProductSum],
        key: Key | None,
        control: Control,
        switch_down: bool = False,
    ) -> list[Value]:
        results = []
        for terms in sums:
            value = self._sum_products(terms, control)
            if key:
                routine = self._written(NttProgram.relinearize, value.level, self.t)
                block = self._queue.push(routine, [value.data], control, key.parts)
                value = self._result(block, value)
            results.append(self.switch_down(value, value.level - switch_down))
            control.advance()
        return results

    def relinearize(self, values: Sequence[Value], key: Key, control: Control) -> list[Value]:
        return self._switch_keys(values, key, control, NttProgram.relinearize, self.t)

    def apply_galois(
        self, values: Sequence[Value], element: int, key: Key, control: Control
    ) -> list[Value]:
        return self._switch_keys(values, key, control, NttProgram.apply_galois, self.t, element)

    def dot(
        self, values: Sequence[Value], rows: Sequence[Sequence[Value]], control: Control
    ) -> list[Value]:
        results = []
        for row in rows:
            results.append(self._sum_products(list(zip(values, row, strict=True)), control))
            control.advance()
        return results

    def multiply_constant(self, value: Value, constant: int) -> Value:
        return self._with_constant(value, constant, adds=False)

    def add_constant(self, value: Value, constant: int) -> Value:
        return self._with_constant(value, constant, adds=True)

    def switch_down(self, value: Value, level: int) -> Value:
        while value.level > level:
            routine = self._written(NttProgram.switch_down, value.level, self.t, value.parts)
            value = self._result(self._queue.push(routine, [value.data]), value, value.level - 1)
        return value

    def drop(self, value: Value, level: int) -> Value:
        if level >= value.level:
            return value
        routine = self._routine(linear.drop, value.level, value.parts, level)
        return self._convert(value, routine, level)

    def _sum_products(self, terms: ProductSum, control: Control) -> Value:
        first, total = terms[0][0], list[Block]()
        step = self._terms_a_step(first.nbytes + terms[0][1].nbytes)
        for start in range(0, len(terms), step):
            some = terms[start : start + step]
            shapes = tuple((a.parts, b.parts, b.level) for a, b in some)
            routine = self._written(NttProgram.sum_products, first.level, shapes, bool(total))
            operands = [value.data for term in some for value in term]
            total = [self._queue.push(routine, operands + total, control)]
        return self._result(total[0], first)

    def _with_constant(self, value: Value, constant: int, adds: bool) -> Value:
        """The constant is an operand, so that one routine serves them all."""
        scaled = constant * self._profile.radix
        residues = modular.column([scaled % prime for prime in self.params.primes[: value.level]])
        rows = self._block(residues.repeat(self._profile.lanes, axis=1))
        routine = self._routine(linear.with_constant, value.level, value.parts, adds)
        return self._result(self._queue.push(routine, [value.data, rows]), value)

    def _convert(self, value: Value, routine: Routine, level: int | None = None) -> Value:
        """A value of one part is a plaintext, which callers keep."""
        if value.parts == 1:
            return self._result(self._renewable(routine, value.data), value, level)
        return self._result(self._queue.push(routine, [value.data]), value, level)
