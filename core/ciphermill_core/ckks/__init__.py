"""The CKKS scheme: its encoding, its precision, and its scales and levels."""
