"""AES-128-CTR key streams: the public χ_i, and secret random numbers in bulk."""

import secrets

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from gmpy2 import mpz, next_prime

from ciphermill_core.bigint.limbs import Blank, Bytes, byte_length, cut_to_bits

SEED_BYTES = 16

_ZEROS = memoryview(bytes(1 << 17))


def fill(out: Bytes, seed: bytes, index: int) -> None:
    """Write the start of stream number `index` over `out`."""
    counter = index.to_bytes(8, "big") + bytes(8)
    encryptor = Cipher(algorithms.AES(seed), modes.CTR(counter)).encryptor()
    for start in range(0, len(out), len(_ZEROS)):
        piece = out[start : start + len(_ZEROS)]
        encryptor.update_into(_ZEROS[: len(piece)], piece.data)


def expand(seed: bytes, index: int, bits: int) -> mpz:
    """χ_index, as `SeededIntegers` defines it."""
    blank = Blank(byte_length(bits))
    fill(blank.bytes, seed, index)
    cut_to_bits(blank.bytes, bits)
    return blank.finish()


def random_numbers(shape: tuple[int, ...], bits: int) -> Bytes:
    """Secret numbers, uniform below 2^bits. Their bytes lie along one more axis."""
    numbers = np.empty((*shape, byte_length(bits)), np.uint8)
    fill(numbers.reshape(-1), secrets.token_bytes(SEED_BYTES), 0)
    cut_to_bits(numbers, bits)
    return numbers


def random_noise(bits: int) -> int:
    """A secret number, uniform in (−2^bits, 2^bits)."""
    return secrets.randbelow((2 << bits) - 1) - (1 << bits) + 1


def random_prime(bits: int) -> mpz:
    return prime_between(1 << bits - 1, 1 << bits)


def prime_between(low: int, high: int) -> mpz:
    while (prime := next_prime(low + secrets.randbelow(high - low))) >= high:
        pass
    return prime
