"""The FV (BFV) scheme, written once above the backend interface."""

from ciphermill_core.ring import crt, cyclotomic, linear, modular, ntt, samples

# Earlier releases had these modules here.
__all__ = ["crt", "cyclotomic", "linear", "modular", "ntt", "samples"]
