"""The product of two long integers, reduced if there is a modulus."""

import gmpy2
import numpy as np
from gmpy2 import mpz

from ciphermill_core.backends.integer_engine import IntegerEngine
from ciphermill_core.bigint import limbs, stream
from ciphermill_core.buffers import Buffer
from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError, TooLargeError
from ciphermill_core.integer import barrett, checked
from ciphermill_core.integer.params import CHECK_PRIME_BITS

MAX_OPERAND_BITS = 1 << 28
# Room for a zero sign byte, or for padding to whole words.
MAX_OPERAND_BYTES = MAX_OPERAND_BITS // 8 + 8


def check_size(size: int) -> int:
    """Refuse an operand by its length in bytes, before it is read. Returns that length."""
    if size > MAX_OPERAND_BYTES:
        raise _too_large(8 * size)
    return size


def load_operand(data: Buffer) -> mpz:
    """Unsigned bytes, lowest first. No bytes at all are zero."""
    check_size(len(data))
    value = limbs.from_bytes(np.frombuffer(data, np.uint8))
    if value.bit_length() > MAX_OPERAND_BITS:
        raise _too_large(value.bit_length())
    return value


def load_modulus(data: Buffer) -> mpz:
    modulus = load_operand(data)
    if not modulus:
        raise BadInputError("zero-modulus", "the modulus is zero")
    return modulus


def save_result(value: mpz) -> Buffer:
    """As few bytes as hold it, lowest first. Zero is one zero byte."""
    return limbs.to_bytes(value).data if value else b"\0"


def multiply(engine: IntegerEngine, a: mpz, b: mpz, modulus: mpz | None, control: Control) -> mpz:
    """a·b, or a·b mod `modulus`, checked modulo a new random prime. Calls `control.begin`."""
    lengths = a.bit_length() + b.bit_length(), modulus.bit_length() if modulus else 0
    control.begin(1 + barrett.count_products(*lengths))
    prime = int(stream.random_prime(CHECK_PRIME_BITS))
    [product] = engine.products([(a, b)], control)
    if modulus is None:
        checked.require_congruent(engine, [(a, b)], product, prime)
        return product
    if engine.divides:
        quotient, remainder = gmpy2.f_divmod(product, modulus)
    else:
        quotient, remainder = barrett.divide(engine, product, modulus, control)
    checked.require_congruent(engine, [(a, b), (-quotient, modulus)], remainder, prime)
    return remainder


def _too_large(bits: int) -> TooLargeError:
    return TooLargeError(
        "operand-too-large", f"an operand may have {MAX_OPERAND_BITS} bits, but this has {bits}"
    )
