"""BLAKE2Xb in numpy, for installs without the kernels.

`hashlib` makes each root hash, but refuses the tree depth of zero that the leaves have.
"""

import hashlib
import math

import numpy as np

from ciphermill_core.buffers import Words

BLOCK_BYTES = 4096
_LEAVES = BLOCK_BYTES // 64
_BLOCKS_AT_ONCE = 128

# RFC 7693: the fractional parts of the square roots of the first primes, and the word orders.
_IV = np.array([math.isqrt(p << 128) % 2**64 for p in (2, 3, 5, 7, 11, 13, 17, 19)], np.uint64)
_ORDERS = [
    [int(digit, 16) for digit in order]
    for order in (
        *("0123456789abcdef", "ea489fd61c02b753", "b8c052fdae367194", "7931dcbe265a40f8"),
        *("905724afe1bc683d", "2c6a0b834d75fe19", "c51fed4a0763928b", "db7ec13950f4862a"),
        *("6fe9b308c2d714a5", "a2847615fb9e3cd0", "0123456789abcdef", "ea489fd61c02b753"),
    )
]
_COLUMNS = [(0, 4, 8, 12), (1, 5, 9, 13), (2, 6, 10, 14), (3, 7, 11, 15)]
_DIAGONALS = [(0, 5, 10, 15), (1, 6, 11, 12), (2, 7, 8, 13), (3, 4, 9, 14)]


def blake2xb_stream(seed: bytes, first_block: int, blocks: int) -> Words:
    """Blocks of 4,096 bytes, each BLAKE2Xb of its 64-bit number, keyed by the seed."""
    end = first_block + blocks
    starts = range(first_block, end, _BLOCKS_AT_ONCE)
    return np.concatenate([_expand(seed, range(s, min(s + _BLOCKS_AT_ONCE, end))) for s in starts])


def _expand(seed: bytes, counters: range) -> Words:
    roots = b"".join(
        hashlib.blake2b(c.to_bytes(8, "little"), key=seed, node_offset=BLOCK_BYTES << 32).digest()
        for c in counters
    )
    message = np.repeat(np.frombuffer(roots, np.uint64).reshape(-1, 8).T, _LEAVES, axis=1)
    chain = np.repeat(_IV[:, None], message.shape[1], axis=1)
    chain[0] ^= np.uint64(64 | 64 << 32)  # digest length and leaf length
    chain[1] ^= np.tile(np.arange(_LEAVES, dtype=np.uint64), len(counters))  # node offset
    chain[1] ^= np.uint64(BLOCK_BYTES << 32)  # output length
    chain[2] ^= np.uint64(64 << 8)  # inner length
    return _compress_last(chain, message).T.ravel()


def _compress_last(chain: Words, message: Words) -> Words:
    """BLAKE2b's compression of a final 64-byte message, for each column."""
    v = np.vstack([chain, np.repeat(_IV[:, None], chain.shape[1], axis=1)])
    v[12] ^= np.uint64(64)
    v[14] = ~v[14]
    for order in _ORDERS:
        words = iter(order)
        for a, b, c, d in _COLUMNS + _DIAGONALS:
            for first, second in ((32, 24), (16, 63)):
                v[a] += v[b]
                if (index := next(words)) < len(message):
                    v[a] += message[index]
                v[d] = _rotate(v[d] ^ v[a], first)
                v[c] += v[d]
                v[b] = _rotate(v[b] ^ v[c], second)
    digest: Words = chain ^ v[:8] ^ v[8:]
    return digest


def _rotate(words: Words, bits: int) -> Words:
    return words >> np.uint64(bits) | words << np.uint64(64 - bits)
