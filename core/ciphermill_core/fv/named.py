"""Where earlier releases had `rlwe.named`."""

from ciphermill_core.rlwe.named import NAMES, find_primes, named_params

__all__ = ["NAMES", "find_primes", "named_params"]
