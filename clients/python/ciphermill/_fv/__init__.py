"""Where earlier releases had `_rlwe`."""
