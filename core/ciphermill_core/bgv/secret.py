"""BGV's encryption and decryption. Only clients and self-tests run this."""

import numpy as np

from ciphermill_core.buffers import Words
from ciphermill_core.ring import crt, linear, modular
from ciphermill_core.rlwe import transforms
from ciphermill_core.rlwe.secret import PublicKey, SecretKey


def encrypt(key: SecretKey | PublicKey, plain: Words) -> Words:
    """Encrypt n coefficients below t, with a correction factor of 1."""
    params = key.params
    message = modular.from_signed(modular.centre(plain, params.t), modular.column(params.primes))
    return transforms.forward(linear.add(key.encrypt_zero(), message[None], params), params.primes)


def decrypt(key: SecretKey, ciphertext: Words, correction: int) -> tuple[Words, int]:
    """The plaintext, and the noise budget as SEAL counts it. At 0 the plaintext is suspect."""
    params, level = key.params, ciphertext.shape[1]
    primes, q, t = params.primes[:level], params.modulus(level), params.t
    phase = crt.compose(key.phase(transforms.inverse(ciphertext, primes)), primes)
    centred = [value - q if 2 * value > q else value for value in map(int, phase)]
    undo = pow(correction, -1, t)
    plain = np.array([value * undo % t for value in centred], np.uint64)
    return plain, max(0, q.bit_length() - max(map(abs, centred)).bit_length() - 1)
