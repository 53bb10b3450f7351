"""A program that saved a `Ciphertext` with Python's own tools looks for its class here."""

from ciphermill._rlwe.keys import Ciphertext

__all__ = ["Ciphertext"]
