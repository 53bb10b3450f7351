"""Size limits that hold wherever an object is parsed."""

MIB = 1 << 20
GIB = 1 << 30

# A full set of Galois keys takes 3.5 GB at n = 32768.
MAX_OBJECT_BYTES = 16 * GIB
# Base64 is decoded in memory. JavaScript, which writes it, holds strings of 512 MiB at most.
MAX_BASE64_BYTES = GIB

_FREE_EXPANSION_BYTES = 64 * MIB
_MAX_EXPANSION_RATIO = 16


def max_expanded_bytes(stored_bytes: int) -> int:
    """How far a compressed body of this size may expand.

    Keys and ciphertexts are random residues in 64-bit words, so they shrink by less than 5 to 1.
    Plaintexts may shrink by any ratio, but are small.
    """
    return min(MAX_OBJECT_BYTES, max(_FREE_EXPANSION_BYTES, _MAX_EXPANSION_RATIO * stored_bytes))
