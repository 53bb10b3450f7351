"""FHE over the integers: the CNT and CMNT schemes, written once above `IntegerEngine`."""
