"""What the CPU backends' engines for NTT form share."""

from ciphermill_core.backends.ring_engine import KeyT, NttEngine, Value, require_ntt_form
from ciphermill_core.buffers import Words
from ciphermill_core.ring import linear, modular
from ciphermill_core.ring.params import RingParams


class HostNttEngine(NttEngine[KeyT]):
    """The base of engines whose values are arrays in NTT form in this process's memory."""

    def __init__(self, params: RingParams, t: int | None) -> None:
        require_ntt_form(params, t)
        self.params, self.t = params, t

    def load(self, words: Words) -> Value:
        return Value(words, words.shape[1], len(words), "ntt")

    def store(self, value: Value) -> Words:
        words: Words = value.data
        return words

    def negate(self, value: Value) -> Value:
        return self._result(linear.negate(value.data, self.params), value)

    def add_constant(self, value: Value, constant: int) -> Value:
        primes = self.params.primes[: value.level]
        words = value.data.copy()
        residues = modular.column([constant % prime for prime in primes])
        words[0] = modular.add(words[0], residues, modular.column(primes))
        return self._result(words, value)

    def drop(self, value: Value, level: int) -> Value:
        if level >= value.level:
            return value
        return self._result(value.data[:, :level].copy(), value)

    @staticmethod
    def _result(words: Words, operand: Value) -> Value:
        parts, level, _ = words.shape
        return Value(words, level, parts, "ntt", operand.scale, operand.correction)
