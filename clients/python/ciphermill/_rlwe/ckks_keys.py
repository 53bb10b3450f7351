"""CKKS keys that the SDK makes, and encryption and decryption under them."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from ciphermill._errors import InvalidInputError, translated, warn_caller
from ciphermill._rlwe import values as given
from ciphermill._rlwe.keys import Ciphertext, Keys, arranged
from ciphermill._sources import Source
from ciphermill_core.buffers import Buffer
from ciphermill_core.ckks import encoding, secret
from ciphermill_core.rlwe import formats

# Imaginary parts count as error while they are within this share of the real ones, or within what
# rotations leave at the ciphertext's scale, up to a limit.
_RELATIVE_ERROR, _SCALED_ERROR, _LARGEST_ERROR = 2.0**-10, 2.0**26, 0.05


class CkksKeys(Keys):
    """A CKKS key set. Make one with `generate` or `load`.

    `params`, `public_key`, `relin_keys` and `galois_keys` are bytes in SEAL's format. A set without
    its secret key can still encrypt.
    """

    _SCHEME = "ckks"

    @classmethod
    @translated()
    def generate(
        cls,
        params: str | bytes = "ckks-8192",
        *,
        prime_bits: Iterable[int] | None = None,
        rotations: Iterable[int] | Literal["all"] = (),
        galois_elements: Iterable[int] = (),
    ) -> "CkksKeys":
        """New keys for a named set or saved parameters.

        `prime_bits` replaces the set's primes by ones of these sizes, as SEAL would choose them.
        `rotations` is as for `add_rotations`, and `galois_elements` as for `add_galois_elements`.
        Warns if the set has less than 128-bit security.
        """
        return cls._generate(cls._chosen(params, prime_bits), rotations, galois_elements)

    @property
    def scale(self) -> float:
        """The scale that `encrypt` uses: the size of the first prime that a rescaling takes."""
        bits = self._params.primes[-1].bit_length()
        return 2.0 ** (bits if self.top_level > 1 else 2 * bits // 3)

    @translated()
    def encrypt(self, values: Iterable[complex], *, scale: float | None = None) -> Ciphertext:
        """Encrypt real or complex numbers, one a slot. Unused slots hold zero."""
        params, key = self._params, self._secret or self._public
        chosen = self.scale if scale is None else given.number(scale, params)
        if chosen.imag or not 1 < chosen < params.modulus(self.top_level) // 2:
            raise InvalidInputError("invalid-params", f"the scale {scale} is not from 1 to q/2")

        def encrypt(part: Sequence[complex]) -> list[Buffer]:
            words = secret.encrypt(key, encoding.padded(part, params), chosen)
            return formats.save_ciphertext(words, params, scale=chosen)

        return self._encrypt(given.floats(values), encrypt)

    @translated()
    def decrypt(self, ciphertext: Ciphertext | Source, *, as_complex: bool = False) -> list[Any]:
        """The values, as floats or as complex numbers. Their error reveals the secret key.

        So never show them unrounded to anyone who has the ciphertext. Warns if floats leave out
        large imaginary parts, and raises `InvalidInputError` if the values are seen to be garbage.
        """
        chunks = list(self._chunks(ciphertext))
        slots = np.concatenate([secret.decrypt(self._require_secret(), *each) for each in chunks])
        slots = slots[: ciphertext.length] if isinstance(ciphertext, Ciphertext) else slots
        if not as_complex:
            _warn_of_imaginary_parts(slots, min(scale for _, scale in chunks))
        return arranged((slots if as_complex else slots.real).tolist(), ciphertext)


def _warn_of_imaginary_parts(slots: encoding.Slots, scale: float) -> None:
    real, imaginary = (np.abs(part).max(initial=0) for part in (slots.real, slots.imag))
    if imaginary > max(_RELATIVE_ERROR * real, min(_SCALED_ERROR / scale, _LARGEST_ERROR)):
        warn_caller(
            f"imaginary parts of up to {imaginary:.3g} are left out. If the values are complex, "
            "decrypt them as such; if they are real, their error is about that large"
        )
