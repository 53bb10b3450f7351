"""The FV (BFV) scheme: its product, its plaintexts and its noise."""

from ciphermill_core.ring import crt, cyclotomic, linear, modular, ntt, samples
from ciphermill_core.rlwe import formats, rotations, sampling, seal_objects, security, slots

# Earlier releases had these modules here.
__all__ = [
    "crt",
    "cyclotomic",
    "formats",
    "linear",
    "modular",
    "ntt",
    "rotations",
    "samples",
    "sampling",
    "seal_objects",
    "security",
    "slots",
]
