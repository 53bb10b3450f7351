"""SIMON-64/128 on many encrypted blocks at once, under an encrypted key.

    python examples/simon.py                                      # 2,048 blocks, 44 rounds
    python examples/simon.py --params hepcloud-toy --rounds 8     # 16 blocks, in seconds

Each ciphertext holds one bit of every block, a block a slot. The first block is the cipher's
published test vector and the others are random.
"""

import argparse
import math
import secrets
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import ciphermill

# From Beaulieu and others, "The SIMON and SPECK Families of Lightweight Block Ciphers" (2013).
KEY = 0x1B1A1918_13121110_0B0A0908_03020100
BLOCK = 0x656B696C_20646E75
ENCRYPTED_BLOCK = 0x44C8FC20_B9DFA07A
Z3 = "11011011101011000110010111100000010010001010011100110100001111"
ROUNDS, WORD = 44, 32

# What q must hold: a product's noise for each round to come, and relinearisation's once.
BITS_A_ROUND, SPARE_BITS, PRIME_BITS = 16.7, 112, 30

Bits: TypeAlias = list[Any]
"""Lowest first. They are integers, or handles, on which + is XOR and * is AND, modulo 2."""


def rotate(word: Bits, left: int) -> Bits:
    return word[-left:] + word[:-left]


def xor(*words: Bits) -> Bits:
    return [sum(bits[1:], bits[0]) for bits in zip(*words, strict=True)]


def simon(block: Bits, key: Bits, rounds: int, tidy: Callable[[Bits, int], Bits]) -> Bits:
    """`tidy` may rewrite a word, given how many rounds are left."""
    y, x = block[:WORD], block[WORD:]
    keys = [key[start : start + WORD] for start in range(0, 4 * WORD, WORD)]
    for done in range(rounds):
        x, y, *keys = (tidy(word, rounds - done) for word in (x, y, *keys))
        mixed = [a * b for a, b in zip(rotate(x, 1), rotate(x, 8), strict=True)]
        x, y = xor(mixed, rotate(x, 2), y, keys[0]), x
        spread = xor(rotate(keys[3], -3), keys[1])
        constant = 0xFFFFFFFC | int(Z3[done])
        new = xor(keys[0], spread, rotate(spread, -1))
        keys = [*keys[1:], [bit + 1 if constant >> i & 1 else bit for i, bit in enumerate(new)]]
    return y + x


def in_the_clear(block: int, rounds: int) -> int:
    bits = simon(bits_of(block, 64), bits_of(KEY, 128), rounds, lambda w, _: [b % 2 for b in w])
    return sum(bit % 2 << i for i, bit in enumerate(bits))


def bits_of(value: int, count: int) -> list[int]:
    return [value >> i & 1 for i in range(count)]


def drop_primes(top_level: int, word: Bits, rounds_left: int) -> Bits:
    """Primes that the remaining rounds do not need only slow them down."""
    needed = math.ceil((SPARE_BITS + BITS_A_ROUND * rounds_left) / PRIME_BITS)
    return [bit.mod_switch_to(min(needed, top_level)) for bit in word]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--params", default="hepcloud", choices=["hepcloud", "hepcloud-toy"])
    parser.add_argument("--rounds", type=int, default=ROUNDS, choices=range(1, 45), metavar="1-44")
    options = parser.parse_args()

    start = time.monotonic()
    keys, client = ciphermill.FvKeys.generate(options.params), ciphermill.Client()
    fv = client.fv(keys)
    blocks = [BLOCK] + [secrets.randbits(64) for _ in range(keys.slots - 1)]
    planes = [[block >> i & 1 for block in blocks] for i in range(64)]
    planes += [[bit] * keys.slots for bit in bits_of(KEY, 128)]
    wires = [fv.store([keys.encrypt(plane)])[0] for plane in planes]
    print(f"keys, encryption and upload: {time.monotonic() - start:.0f} s", flush=True)

    tidy = partial(drop_primes, keys.top_level)
    try:
        results = fv.evaluate_many(simon(wires[:64], wires[64:], options.rounds, tidy))
    finally:
        fv.delete(wires)
    if client.last_job and (metrics := client.last_job.metrics):
        print(f"{options.rounds} rounds on {len(blocks)} blocks: {metrics.total_s:.1f} s", end=" ")
        print(f"on {metrics.backend}, {metrics.threads} threads")

    slots = zip(*map(keys.decrypt, results), strict=True)
    found = [sum(bit << i for i, bit in enumerate(bits)) for bits in slots]
    right = sum(f == in_the_clear(b, options.rounds) for f, b in zip(found, blocks, strict=True))
    print(f"noise budget left: {min(map(keys.noise_budget, results))} bits")
    print(f"{right} of {len(blocks)} blocks are right; the first is {found[0]:016x}")
    if right < len(blocks) or (options.rounds == ROUNDS and found[0] != ENCRYPTED_BLOCK):
        sys.exit("the result is wrong")


if __name__ == "__main__":
    main()
