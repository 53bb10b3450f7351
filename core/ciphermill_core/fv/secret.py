"""FV's encryption and decryption. Only clients and self-tests run this."""

import numpy as np
from gmpy2 import mpz

from ciphermill_core.buffers import Words
from ciphermill_core.fv import plaintexts
from ciphermill_core.ring import crt, linear
from ciphermill_core.rlwe import secret


def encrypt(key: secret.SecretKey | secret.PublicKey, plain: Words) -> Words:
    """Encrypt n coefficients below t."""
    params = key.params
    return linear.add(key.encrypt_zero(), plaintexts.scale(plain, params.top_level, params), params)


def decrypt(key: secret.SecretKey, ciphertext: Words) -> tuple[Words, int]:
    """The plaintext, and the noise budget as SEAL counts it. At 0 the plaintext is suspect."""
    params, level = key.params, ciphertext.shape[1]
    q, t = mpz(params.modulus(level)), mpz(params.t)
    half, phase = q // 2, crt.compose(key.phase(ciphertext), params.primes[:level])
    rounded = [divmod(value * t + half, q) for value in phase]
    noise = max(abs(rest - half) for _, rest in rounded)
    plain = np.array([int(quotient % t) for quotient, _ in rounded], np.uint64)
    return plain, max(0, q.bit_length() - noise.bit_length() - 1)


class SecretKey(secret.SecretKey):
    encrypt = encrypt
    open = decrypt

    def decrypt(self, ciphertext: Words) -> Words:
        return self.open(ciphertext)[0]

    def noise_budget(self, ciphertext: Words) -> int:
        return self.open(ciphertext)[1]


class PublicKey(secret.PublicKey):
    encrypt = encrypt
