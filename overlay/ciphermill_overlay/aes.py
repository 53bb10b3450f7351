"""AES-128's S-box and key schedule (FIPS 197). The device runs the rounds."""

from functools import lru_cache


def _double(byte: int) -> int:
    return (byte << 1) ^ (0x11B if byte & 0x80 else 0)


def _substitution_box() -> bytes:
    powers = [1]  # of 3, which generates the field's units
    while len(powers) < 255:
        powers.append(powers[-1] ^ _double(powers[-1]))
    inverses = {power: powers[-exponent] for exponent, power in enumerate(powers)}

    def affine(byte: int) -> int:
        spread = byte ^ byte << 1 ^ byte << 2 ^ byte << 3 ^ byte << 4
        return (spread ^ spread >> 8 ^ 0x63) & 0xFF

    return bytes(affine(inverses.get(byte, 0)) for byte in range(256))


SBOX = _substitution_box()


@lru_cache(maxsize=16)  # The keys are public seeds.
def round_keys(key: bytes) -> bytes:
    """The eleven round keys, end to end."""
    schedule, constant = bytearray(key), 1
    while len(schedule) < 176:
        word = schedule[-4:]
        if len(schedule) % 16 == 0:
            word = (word[1:] + word[:1]).translate(SBOX)
            word[0] ^= constant
            constant = _double(constant)
        schedule += bytes(a ^ b for a, b in zip(schedule[-16:-12], word, strict=True))
    return bytes(schedule)
