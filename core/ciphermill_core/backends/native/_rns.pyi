"""The ring and FV kernels. `FvEngine` documents the methods; here the caller brings the outputs.

A wrong shape, or a handle made for other parameters, raises `ValueError`.
"""

from collections.abc import Sequence

from ciphermill_core.backends.fv_engine import ProductSum, Words
from ciphermill_core.control import Control
from ciphermill_core.fv.params import FvParams

def instruction_sets() -> list[str]:
    """The paths that this processor runs, slowest first."""

def choose_instruction_set() -> str:
    """The path that `CIPHERMILL_SIMD` names, or else the fastest."""

def blake2xb_stream(seed: bytes, first_block: int, blocks: int) -> Words:
    """Blocks of 512 words from SEAL's default generator, for a seed of 64 bytes."""

def ring_product(
    operands: tuple[Words, Words], q: bytes, out: Words, threads: int, simd: str, control: Control
) -> None:
    """`Backend.ring_product`, with q lowest byte first and the size that of `out`."""

class Key:
    @property
    def nbytes(self) -> int: ...

class Plain:
    @property
    def nbytes(self) -> int: ...

class Engine:
    def __init__(self, params: FvParams, threads: int, simd: str) -> None: ...
    @property
    def nbytes(self) -> int: ...
    def load_key(self, key: Words, control: Control) -> Key: ...
    def load_plain(self, plain: Words, level: int) -> Plain: ...
    def multiply(
        self, sums: Sequence[ProductSum], key: Key | None, outputs: list[Words], control: Control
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
    def dot_plain(
        self,
        inputs: Sequence[Words],
        rows: Sequence[Sequence[Plain]],
        outputs: list[Words],
        control: Control,
    ) -> None: ...
    def combine(self, a: Words, b: Words, subtract: bool, out: Words) -> None: ...
    def switch_down(self, input: Words, out: Words) -> None: ...
