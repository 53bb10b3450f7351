"""The Rust kernels. This module imports without them; its submodules do not."""

import sys
from functools import cached_property
from importlib import import_module

import numpy as np

from ciphermill_core.backends.integer_engine import IntegerEngine
from ciphermill_core.backends.interface import Backend
from ciphermill_core.backends.ring_engine import AnyRingEngine
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.errors import UnavailableError
from ciphermill_core.ring import limbs
from ciphermill_core.ring.params import RingParams


def release_unused_scratch() -> None:
    """Unmap the scratch memory that no kernel has used since the last call."""
    if kernels := sys.modules.get(f"{__name__}._kernels"):
        kernels.release_unused_scratch()


class NativeBackend(Backend):
    """Vector kernels on `threads` threads, on the path that `CIPHERMILL_SIMD` names or the best."""

    name = "native"

    def __init__(self, threads: int = 1) -> None:
        if reason := self.missing():
            raise UnavailableError(reason)
        from ciphermill_core.backends.native import _kernels

        self.threads = threads
        self.simd = _kernels.choose_instruction_set()

    @staticmethod
    def missing() -> str | None:
        """Why the kernels cannot be used and how to get them, or None if they can."""
        try:
            import_module(f"{__name__}._kernels")
        except ImportError as error:
            return (
                f"the Rust kernels are not built ({error}). Install Rust 1.89 or later from "
                "https://rustup.rs, then install ciphermill again"
            )
        return None

    def describe(self) -> str:
        return f"Rust kernels, {self.simd}, {self.threads} thread{'s' * (self.threads != 1)}"

    def ring(self, params: RingParams) -> AnyRingEngine:
        from ciphermill_core.backends.native.ring import NativeRingEngine

        return NativeRingEngine(params, self.threads, self.simd)

    def integers(self) -> IntegerEngine:
        return self._integers

    def ring_product(self, a: Words, b: Words, size: int, q: int, control: Control) -> Words:
        from ciphermill_core.backends.native import _kernels

        out = np.empty((size, limbs.count(q)), np.uint64)
        modulus = q.to_bytes(q.bit_length() // 8 + 1, "little")
        _kernels.ring_product((a, b), modulus, out, self.threads, self.simd, control)
        return out

    @cached_property
    def _integers(self) -> IntegerEngine:
        from ciphermill_core.backends.native.integer import NativeIntegerEngine

        return NativeIntegerEngine(self.threads, self.simd)
