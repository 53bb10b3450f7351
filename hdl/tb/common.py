"""What the testbenches share."""

import json
import os
import random

from ciphermill_overlay.isa import Multiplier
from ciphermill_overlay.profiles import Profile


def profile():
    settings = json.loads(os.environ["MILL_SETTINGS"])
    return Profile(**{**settings, "multiplier": Multiplier(settings["multiplier"])})


def edgy(limit):
    """A number below `limit`: half of the time 0, 1, the largest, or next to a power of two."""
    if random.random() < 0.5:
        return random.randrange(limit)
    power = 1 << random.randrange(limit.bit_length())
    return random.choice([0, 1, limit - 1, limit - 1, limit - 2, power, power - 1]) % limit


def join(words, bits):
    return sum(word << bits * i for i, word in enumerate(words))


def split(number, bits, count):
    return [number >> bits * i & (1 << bits) - 1 for i in range(count)]
