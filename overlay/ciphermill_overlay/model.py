"""The instruction-level model: a routine's instructions, run one after another in numpy.

It reads the same bytes as the device and ignores their waits, so it also shows a missing wait.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.bigint import stream as key_stream
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.ring import modular
from ciphermill_overlay import isa
from ciphermill_overlay.isa import Opcode, Space
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.routine import DeviceWords, Image, Launch, Routine, Stream


class Model:
    """Has the driver's `profile` and `run`."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self._half = profile.rows // 2
        self._kept = np.uint64((1 << profile.kept_bits) - 1)
        self._pad = np.zeros((profile.rows, profile.lanes), np.uint64)

    def run(
        self,
        routine: Routine,
        inputs: Sequence[DeviceWords],
        control: Control,
        key: Sequence[Image] = (),
        stream: Stream | None = None,
    ) -> DeviceWords:
        word = self.profile.word
        output = np.zeros(routine.output_bytes, np.uint8)
        memory = {
            Space.INPUT: np.concatenate([x.astype(word).ravel() for x in inputs]).view(np.uint8),
            Space.WORK: np.zeros(routine.work_bytes, np.uint8),
        }
        vector = {
            Opcode.NTT: self._ntt,
            Opcode.DOT: self._dot,
            Opcode.PERMUTE: self._permute,
            Opcode.JOIN: self._join,
            Opcode.WIDEN: self._widen,
        }
        for launch in routine.launches:
            memory[Space.CONSTANTS] = launch.image.data[launch.constants_offset :]
            memory[Space.OUTPUT] = output[launch.output_offset :]
            if launch.key_part is not None:
                memory[Space.KEY] = key[launch.key_part].data
            for opcode, fields in map(isa.decode, launch.instructions()):
                control.check()
                if opcode in vector:
                    high = fields["modulus_high"]
                    vector[opcode](fields, high and high << isa.STEP_BITS | 1)
                elif opcode == Opcode.EXPAND:
                    assert stream is not None
                    self._expand(fields, launch, stream)
                elif opcode != Opcode.NOP:
                    self._transfer(fields, memory[Space(fields["space"])], opcode == Opcode.STORE)
        return output.view(word)

    def _walk(self, f: dict[str, int]) -> NDArray[np.intp]:
        return np.add.outer(f["row"] + f["row_stride"] * np.arange(f["segments"]), range(f["rows"]))

    def _transfer(self, f: dict[str, int], memory: NDArray[np.uint8], storing: bool) -> None:
        word = self.profile.word
        shape = (f["segments"], f["rows"], self.profile.lanes)
        strides = (f["stride"], self.profile.row_bytes, word.itemsize)
        rows: DeviceWords = np.ndarray(shape, word, memory, f["offset"], strides)
        if storing:
            rows[...] = self._pad[self._walk(f)]
        else:
            self._pad[self._walk(f)] = rows & self._kept

    def _expand(self, f: dict[str, int], launch: Launch, stream: Stream) -> None:
        rows, skipped = self._walk(f), 16 * launch.stream_block
        data = np.zeros(skipped + rows.size * self.profile.row_bits // 8, np.uint8)
        key_stream.fill(data, stream.seed, stream.first + f["term"])
        bits = np.unpackbits(data[skipped:], bitorder="little")
        bits[launch.stream_bits :] = 0
        words = np.packbits(bits, bitorder="little").view(self.profile.digit)
        self._pad[rows] = words.reshape(*rows.shape, -1)

    def _factors(self, f: dict[str, int]) -> Words:
        """The half that does not hold the source, from the first factor on."""
        other = self._pad[self._half :] if f["src"] < self._half else self._pad[: self._half]
        return other.ravel()[f["factors"] :]

    def _rows(self, first: int, offset: int, count: int) -> Words:
        row = first - first % self._half + (first + offset) % self._half
        return self._pad[row : row + count]

    def _times(self, words: Words, factors: Words, q: int) -> Words:
        """words·factors / R mod q."""
        modulus = np.array([q], np.uint64)
        inverse = np.array([pow(self.profile.radix, -1, q)], np.uint64)
        if self.profile.word_bits == 32:
            return words * (factors * inverse % modulus) % modulus
        plain = modular.multiply(factors % modulus, inverse, modulus)
        return modular.multiply(words % modulus, plain, modulus)

    def _ntt(self, f: dict[str, int], q: int) -> None:
        lanes, modulus = self.profile.lanes, np.uint64(q)
        size, first, last = lanes << f["size"], f["first_stage"], f["last_stage"]
        x = self._rows(f["src"], 0, f["rows"]).reshape(-1, size).copy()
        if f["spread"]:
            x = np.tile(x[:, : size >> first], 1 << first)
        for stage in range(first, last - 1, -1) if f["inverse"] else range(first, last + 1):
            groups = 1 << stage
            twiddles = self._factors(f)[groups : 2 * groups, None]
            # Within rows, each stage has turned the bits of a word's place in its pair of rows.
            turns = stage - f["size"] + 1 if f["in_rows"] else -1
            if stage == first:
                x = _turn(x, lanes, -max(0, turns + f["inverse"]))
            pairs = x.reshape(-1, groups, 2, size // groups // 2)
            u, v = pairs[:, :, 0].copy(), pairs[:, :, 1]
            if f["inverse"]:
                t = self._times(_subtract(v, u, modulus), twiddles[::-1], q)
                pairs[:, :, 0], pairs[:, :, 1] = _add(u, v, modulus), t
            else:
                t = self._times(v, twiddles, q)
                pairs[:, :, 0], pairs[:, :, 1] = _add(u, t, modulus), _subtract(u, t, modulus)
        x = _turn(x, lanes, max(0, turns + 1 - f["inverse"]))
        self._pad[f["dst"] :][: f["rows"]] = x.reshape(-1, lanes)

    def _dot(self, f: dict[str, int], q: int) -> None:
        rows, lanes, factors = f["rows"], self.profile.lanes, self._factors(f)
        pairs = []
        for term in range(f["terms"]):
            factor = factors[term : term + 1]
            if f["by_rows"]:
                other = (f["src"] // self._half ^ 1) * self._half + f["factors"] // lanes
                period = self._rows(other, term * f["factor_stride"], min(rows, 1 << f["period"]))
                factor = np.resize(period, (rows, lanes))
            pairs.append((self._rows(f["src"], term * f["src_stride"], rows), factor))
        addend = self._rows(f["addend"], 0, rows) if f["add"] else np.zeros(1, np.uint64)
        if q and not f["carry"]:
            modulus, total = np.uint64(q), np.zeros(1, np.uint64)
            for source, factor in pairs:
                total = _add(total, self._times(source, factor, q), modulus)
            result = _add(addend, total, modulus)
        else:
            whole = np.sum([x.astype(object) * y.astype(object) for x, y in pairs], axis=0)
            result = self._carry(whole) if f["carry"] else self._round(whole, addend)
        self._pad[f["dst"] :][:rows] = result

    def _round(self, sums: NDArray[np.object_], addend: Words) -> Words:
        radix = self.profile.radix
        rounded = (sums + radix // 2) // radix + addend.astype(object)
        return np.array(rounded % (1 << self.profile.kept_bits), np.uint64)

    def _carry(self, sums: NDArray[np.object_]) -> Words:
        words, carry = [], 0
        for value in sums.ravel().tolist():
            carry, word = divmod(carry + value, 1 << self.profile.digit_bits)
            words.append(word)
        return np.array(words, np.uint64).reshape(sums.shape)

    def _join(self, f: dict[str, int], q: int) -> None:
        low, high = (
            self._rows(f["src"], 0, 2 * f["rows"]).reshape(f["rows"], -1, 2).transpose(2, 0, 1)
        )
        weighted = self._times(high, self._factors(f)[:1], q)
        self._pad[f["dst"] :][: f["rows"]] = _add(low, weighted, np.uint64(q))

    def _widen(self, f: dict[str, int], _: int) -> None:
        words = self._rows(f["src"], 0, f["rows"] // 2)
        pairs = np.stack([words, np.zeros_like(words)], axis=-1)
        self._pad[f["dst"] :][: f["rows"]] = pairs.reshape(f["rows"], -1)

    def _permute(self, f: dict[str, int], q: int) -> None:
        lanes, n = self.profile.lanes, 1 << f["size"]
        places = (f["start"] + f["step"] * np.arange(f["rows"] * lanes, dtype=np.int64)) % (2 * n)
        words = self._factors(f)[places % n].reshape(-1, lanes)
        plus, minus = (
            matrix.diagonal() for matrix in np.split(self._rows(f["src"], 0, 2 * lanes), 2)
        )
        signs = np.where(places.reshape(-1, lanes) < n, plus, minus)
        self._pad[f["dst"] :][: f["rows"]] = self._times(signs, words, q)


def _add(word: Words, residue: Words, q: np.uint64) -> Words:
    return np.where(word >= q - residue, word - (q - residue), word + residue)


def _subtract(word: Words, residue: Words, q: np.uint64) -> Words:
    return np.where(word >= residue, word - residue, word + (q - residue))


def _turn(words: Words, lanes: int, turns: int) -> Words:
    """Rotate the bits of each word's place within its pair of rows to the left."""
    top = 1 << turns % lanes.bit_length()
    return words.reshape(-1, top, 2 * lanes // top).transpose(0, 2, 1).reshape(words.shape)
