"""FV on the Rust kernels."""

from collections.abc import Iterable, Sequence

import numpy as np

from ciphermill_core.backends.fv_engine import FvEngine, ProductSum, Words
from ciphermill_core.backends.native._kernels import Engine, Key, Plain
from ciphermill_core.control import Control
from ciphermill_core.errors import UnsupportedError
from ciphermill_core.fv.params import FvParams


class NativeFvEngine(FvEngine[Key, Plain]):
    """Several threads may call one engine at once."""

    def __init__(self, params: FvParams, threads: int, simd: str) -> None:
        self.params = params
        try:
            self._engine = Engine(params, threads, simd)
        except (ValueError, OverflowError) as error:
            raise UnsupportedError(f"native does not take these parameters: {error}") from error

    @property
    def nbytes(self) -> int:
        return self._engine.nbytes

    def load_key(self, key: Words) -> Key:
        return self._engine.load_key(key, Control())

    def load_plain(self, plain: Words, level: int) -> Plain:
        return self._engine.load_plain(plain, level)

    def multiply(
        self, sums: Sequence[ProductSum], key: Key | None, control: Control
    ) -> list[Words]:
        outputs = _allocate(3 if key is None else 2, (terms[0][0] for terms in sums))
        self._engine.multiply(sums, key, outputs, control)
        return outputs

    def relinearize(self, ciphertexts: Sequence[Words], key: Key, control: Control) -> list[Words]:
        outputs = _allocate(2, ciphertexts)
        self._engine.relinearize(ciphertexts, key, outputs, control)
        return outputs

    def apply_galois(
        self, ciphertexts: Sequence[Words], element: int, key: Key, control: Control
    ) -> list[Words]:
        if not self.params.negacyclic:
            raise UnsupportedError("only rings x^n + 1 have Galois keys")
        outputs = _allocate(2, ciphertexts)
        self._engine.apply_galois(ciphertexts, element, key, outputs, control)
        return outputs

    def dot_plain(
        self, ciphertexts: Sequence[Words], rows: Sequence[Sequence[Plain]], control: Control
    ) -> list[Words]:
        outputs = [np.empty_like(ciphertexts[0]) for _ in rows]
        self._engine.dot_plain(ciphertexts, rows, outputs, control)
        return outputs

    def add(self, a: Words, b: Words) -> Words:
        return self._combine(a, b, subtract=False)

    def subtract(self, a: Words, b: Words) -> Words:
        return self._combine(a, b, subtract=True)

    def switch_down(self, ciphertext: Words, level: int) -> Words:
        if level >= ciphertext.shape[1]:
            return ciphertext
        out = np.empty_like(ciphertext[:, :level], order="C")
        self._engine.switch_down(ciphertext, out)
        return out

    def _combine(self, a: Words, b: Words, subtract: bool) -> Words:
        [out] = _allocate(max(len(a), len(b)), [a])
        self._engine.combine(a, b, subtract, out)
        return out


def _allocate(parts: int, models: Iterable[Words]) -> list[Words]:
    """A ciphertext of so many parts at the level of each model."""
    return [np.empty((parts, *model.shape[1:]), np.uint64) for model in models]
