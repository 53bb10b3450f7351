"""Plain bits, on their way into a ciphertext."""

import re
from collections.abc import Sequence

from gmpy2 import mpz

from ciphermill_core.bigint import stream
from ciphermill_core.errors import BadInputError
from ciphermill_core.integer.params import Params


def parse_bits(text: str) -> list[int]:
    """Read a string such as "0110". An error names a position and never repeats the bits."""
    if not text:
        raise BadInputError("invalid-bits", "there are no bits to encrypt")
    if stray := re.search("[^01]", text):
        raise BadInputError(
            "invalid-bits", f"bits are written as 0 and 1; character {stray.end()} is neither"
        )
    return [int(bit) for bit in text]


def check_bits(bits: Sequence[int]) -> None:
    for index, bit in enumerate(bits):
        if bit not in (0, 1):
            raise BadInputError("invalid-bits", f"bit {index} is neither 0 nor 1")


def masked(bit: int, params: Params) -> mpz:
    """m + 2r, for a new secret r."""
    return mpz(int(bit) + 2 * stream.random_noise(params.mask_bits))


def add_masked(values: list[mpz], bits: Sequence[int], params: Params, x0: mpz) -> None:
    """Add m + 2r to each reduced value, modulo x_0. In place, as a batch can be large."""
    for row, bit in enumerate(bits):
        value = values[row] + masked(bit, params)
        values[row] = value if 0 <= value < x0 else value % x0
