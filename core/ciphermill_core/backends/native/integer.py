"""Big-integer arithmetic on the Rust kernels."""

from ciphermill_core.backends.integer_engine import IntegerEngine
from ciphermill_core.errors import UnsupportedError


def NativeIntegerEngine(threads: int, simd: str) -> IntegerEngine:
    raise UnsupportedError("native does not multiply integers")
