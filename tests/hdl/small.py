"""The smallest builds of the coprocessor, which compile quickly."""

from ciphermill_overlay.profiles import Profile

NARROW = Profile("narrow", 32, 8, 1024, 64, 16, 32, 150)
TRIMMED = Profile("trimmed", 64, 8, 1024, 64, 16, 32, 150, dropped_bits=15)
WIDE = Profile("wide", 64, 8, 1024, 128, 64, 40, 200)
