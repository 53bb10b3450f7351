"""Where earlier releases had `rlwe.params`."""

from ciphermill_core.rlwe.params import ODD_RINGS, RlweParams, odd_ring_params, seal_params

FvParams = RlweParams

__all__ = ["ODD_RINGS", "FvParams", "odd_ring_params", "seal_params"]
