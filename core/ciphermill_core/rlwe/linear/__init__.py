"""Linear maps on slots, such as matrix products, as rotations and plaintext products."""
