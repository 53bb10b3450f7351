"""Products of polynomials modulo any q and any monic f."""

from ciphermill_core.ring import limbs

# Earlier releases had this module here.
__all__ = ["limbs"]
