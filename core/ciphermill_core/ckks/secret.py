"""CKKS's encryption and decryption. Only clients and self-tests run this."""

import numpy as np

from ciphermill_core.buffers import Words
from ciphermill_core.ckks import encoding
from ciphermill_core.ckks.encoding import Slots
from ciphermill_core.errors import BadInputError
from ciphermill_core.ring import linear
from ciphermill_core.rlwe import transforms
from ciphermill_core.rlwe.secret import PublicKey, SecretKey


def encrypt(key: SecretKey | PublicKey, slots: Slots, scale: float) -> Words:
    params = key.params
    with np.errstate(all="ignore"):  # Encoding refuses what has overflowed.
        message = encoding.encode(slots * scale, params.top_level, params)
    return transforms.forward(linear.add(key.encrypt_zero(), message[None], params), params.primes)


def decrypt(key: SecretKey, ciphertext: Words, scale: float) -> Slots:
    """Refuses a ciphertext whose coefficients are spread over q, as garbage's are."""
    params, level = key.params, ciphertext.shape[1]
    primes, q = params.primes[:level], params.modulus(level)
    coefficients = encoding.centred(key.phase(transforms.inverse(ciphertext, primes)), primes)
    # Values that fit have a root mean square below q/2, so their coefficients' is below q/(2√n).
    # Garbage's is q/√12, and a value that has wrapped round leaves much the same.
    half = float(min(q // 2, encoding.LARGEST))
    if np.square(coefficients / half).sum() > 1:
        raise BadInputError(
            "overflow",
            f"this ciphertext does not decrypt: its values exceed ±{half / scale:.3g}, which is "
            f"all that level {level} holds at its scale, or it or its keys were made under another "
            "secret key",
        )
    return encoding.decode(coefficients) / scale
