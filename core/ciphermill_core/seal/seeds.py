"""Expansion of the seed that stands for a ciphertext's random part."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ciphermill_core.buffers import Words
from ciphermill_core.seal.blake2xb import BLOCK_BYTES

try:
    from ciphermill_core.backends.native._kernels import blake2xb_stream
except ImportError:
    from ciphermill_core.seal.blake2xb import blake2xb_stream

BLAKE2XB, SHAKE256 = 1, 2
_BLOCK_WORDS = BLOCK_BYTES // 8
_MAX_WORD = 2**64 - 1


@dataclass(frozen=True)
class Seed:
    generator: int
    key: bytes

    def expand(self, n: int, primes: Sequence[int]) -> Words:
        """The uniform polynomial that SEAL draws from this seed, of shape (primes, n)."""
        stream = _Stream(self)
        polynomial = stream.take(len(primes) * n).reshape(-1, n)
        for row, prime in zip(polynomial, primes, strict=True):
            bound = np.uint64(_MAX_WORD - _MAX_WORD % prime - 1)
            # Each rejected word takes the stream's next acceptable one, so they fill in order.
            rejected = np.flatnonzero(row >= bound)
            while rejected.size:
                drawn = stream.take(rejected.size)
                accepted = drawn[drawn < bound]
                row[rejected[: accepted.size]] = accepted
                rejected = rejected[accepted.size :]
            row %= np.uint64(prime)
        return polynomial


class _Stream:
    def __init__(self, seed: Seed) -> None:
        self._seed = seed
        self._next_block = 0
        self._spare: Words = np.empty(0, np.uint64)

    def take(self, count: int) -> Words:
        if count > self._spare.size:
            blocks = -((self._spare.size - count) // _BLOCK_WORDS)
            self._spare = np.concatenate([self._spare, self._generate(blocks)])
            self._next_block += blocks
        taken, self._spare = self._spare[:count], self._spare[count:]
        return taken

    def _generate(self, blocks: int) -> Words:
        key, first = self._seed.key, self._next_block
        if self._seed.generator == BLAKE2XB:
            return blake2xb_stream(key, first, blocks)
        inputs = (key + counter.to_bytes(8, "little") for counter in range(first, first + blocks))
        stream = b"".join(hashlib.shake_256(data).digest(BLOCK_BYTES) for data in inputs)
        return np.frombuffer(stream, np.uint64)
