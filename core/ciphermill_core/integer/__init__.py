"""FHE over the integers: the CNT and CMNT schemes, written once above `IntegerEngine`."""

from ciphermill_core.bigint import limbs, stream

# Earlier releases had these modules here.
__all__ = ["limbs", "stream"]
