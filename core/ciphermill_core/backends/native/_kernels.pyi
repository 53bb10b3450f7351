"""The Rust kernels. The caller brings the outputs, and every call releases the GIL.

Big integers are little-endian arrays in C order.
A wrong shape, or a handle made for other parameters, raises `ValueError`.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.backends.integer_engine import SeededIntegers
from ciphermill_core.bigint.limbs import Bytes
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.ring.params import RingParams

MAX_MULTIPLIER_BYTES: int
MAX_MODULUS_BITS: int

def instruction_sets() -> list[str]:
    """The paths that this processor runs, slowest first."""

def choose_instruction_set() -> str:
    """The path that `CIPHERMILL_SIMD` names, or else the fastest."""

def release_unused_scratch() -> None:
    """Unmap the scratch memory that no kernel has used since the last call."""

def blake2xb_stream(seed: bytes, first_block: int, blocks: int) -> Words:
    """Blocks of 512 words from SEAL's default generator, for a seed of 64 bytes."""

def ring_product(
    operands: tuple[Words, Words], q: bytes, out: Words, threads: int, simd: str, control: Control
) -> None:
    """`Backend.ring_product`, with q lowest byte first and the size that of `out`."""

class SlotTransform:
    def __init__(self, n: int, t: int) -> None: ...
    def apply(self, row: Words, inverse: bool) -> None:
        """`ntt.forward` or `ntt.inverse` modulo t, in place."""

class Key:
    @property
    def nbytes(self) -> int: ...

class Plain:
    @property
    def nbytes(self) -> int: ...

class Engine:
    def __init__(self, params: RingParams, threads: int, simd: str) -> None: ...
    @property
    def nbytes(self) -> int: ...
    def load_key(self, key: Words, control: Control) -> Key: ...
    def load_plain(self, plain: Words, t: int, level: int) -> Plain: ...
    def multiply_scaled(
        self,
        sums: Sequence[Sequence[tuple[Words, Words]]],
        t: int,
        key: Key | None,
        outputs: list[Words],
        control: Control,
    ) -> None: ...
    def relinearize(
        self, inputs: Sequence[Words], key: Key, outputs: list[Words], control: Control
    ) -> None: ...
    def apply_galois(
        self,
        inputs: Sequence[Words],
        element: int,
        key: Key,
        outputs: list[Words],
        control: Control,
    ) -> None: ...
    def apply_galois_many(
        self,
        input: Words,
        keys: Sequence[tuple[int, Key]],
        outputs: list[Words],
        control: Control,
    ) -> None: ...
    def dot_plain(
        self,
        inputs: Sequence[Words],
        rows: Sequence[Sequence[Plain]],
        outputs: list[Words],
        control: Control,
    ) -> None: ...
    def combine(self, a: Words, b: Words, subtract: bool, out: Words) -> None: ...
    def switch_down(self, input: Words, out: Words) -> None: ...

class NttKey:
    @property
    def nbytes(self) -> int: ...

class NttEngine:
    def __init__(self, engine: Engine, t: int | None) -> None: ...
    def load_key(self, key: Words, control: Control) -> NttKey: ...
    def transform_plain(self, plain: Words, t: int, out: Words) -> None: ...
    def forward(self, input: Words, out: Words) -> None: ...
    def inverse(self, input: Words, out: Words) -> None: ...
    def scale_and_add(self, input: Words, constants: list[tuple[int, int]], out: Words) -> None:
        """For each prime, a factor for all parts and an addend for the first."""

    def multiply(
        self,
        sums: Sequence[Sequence[tuple[Words, Words]]],
        key: NttKey | None,
        switch_down: bool,
        outputs: list[Words],
        control: Control,
    ) -> None: ...
    def relinearize(
        self, inputs: Sequence[Words], key: NttKey, outputs: list[Words], control: Control
    ) -> None: ...
    def apply_galois(
        self,
        inputs: Sequence[Words],
        element: int,
        key: NttKey,
        outputs: list[Words],
        control: Control,
    ) -> None: ...
    def apply_galois_many(
        self,
        input: Words,
        keys: Sequence[tuple[int, NttKey]],
        outputs: list[Words],
        control: Control,
    ) -> None: ...
    def dot(
        self,
        inputs: Sequence[Words],
        rows: Sequence[Sequence[Words]],
        outputs: list[Words],
        control: Control,
    ) -> None: ...
    def switch_down(self, input: Words, out: Words) -> None: ...

class IntegerKernels:
    is_fused: bool

    def __init__(self, threads: int, simd: str) -> None: ...
    def sums(
        self,
        terms: SeededIntegers,
        corrections: NDArray[np.uint8] | None,
        multipliers: NDArray[np.uint8],
        outs: list[NDArray[np.uint64]],
        control: Control,
    ) -> bool:
        """`corrected_sums` into `outs`, or False at once if a χ_i is too short for its δ_i."""

    def multiples(
        self, number: Bytes, multipliers: Bytes, outs: list[NDArray[np.uint64]], control: Control
    ) -> None:
        """Write `number` times each row's one multiplier to `outs`."""

    def table_bytes(self, count: int, bits: int, width: int) -> int | None: ...
    def table(self, terms: list[Bytes], bits: int, width: int, control: Control) -> Table: ...
    def seeded_table(
        self, terms: SeededIntegers, corrections: Bytes, width: int, control: Control
    ) -> Table | None: ...
    def table_sums(
        self, table: Table, multipliers: Bytes, outs: list[NDArray[np.uint64]], control: Control
    ) -> None: ...
    def fold(
        self,
        terms: SeededIntegers,
        piece_words: int,
        powers: NDArray[np.uint8],
        out: NDArray[np.uint64],
        control: Control,
    ) -> None:
        """Write Σ_k powers[0, k]·(piece k of χ_i) to the i-th equal share of `out`."""

    def products(
        self,
        sums: Sequence[
            tuple[Transform, Sequence[tuple[Bytes, Bytes | Spectra]], NDArray[np.uint64]]
        ],
        control: Control,
    ) -> None:
        """For each (transform, pairs, out), write Σ a·b to `out`."""

    def spectra(self, transform: Transform, number: Bytes, control: Control) -> Spectra: ...
    def dots(
        self,
        terms: SeededIntegers,
        weights: NDArray[np.uint64],
        out: NDArray[np.uint64],
        control: Control,
    ) -> None:
        """`seeded_dots` into `out`."""

class Table:
    """Terms as residues, for the kernels that made it."""

    nbytes: int

class Spectra:
    """A second factor, transformed for one `Transform` on the kernels that made it."""

class Transform:
    """A length and primes that are exact for sums of up to so many products."""

    bits: int
    spectra_bytes: int

    @staticmethod
    def whole(a_bytes: int, b_bytes: int, terms: int) -> Transform:
        """For whole products."""

    @staticmethod
    def wrapping(a_bytes: int, b_bytes: int, least_bits: int) -> Transform:
        """For a signed number that is congruent to one product modulo 2^`bits` + 1."""

def residue(number: Bytes, modulus: int) -> int: ...
def sum_residues(weights: NDArray[np.uint64], multipliers: Bytes, modulus: int) -> list[int]: ...
