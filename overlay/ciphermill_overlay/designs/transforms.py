"""Sums of long integers times short ones, by transforms on the lanes for fixed moduli.

Each long integer is cut into digits and read in overlapping windows (overlap-save). The products
of all terms add up in the frequency domain, so each window is transformed back once. Transforms
are negacyclic, so one table holds the weights and the twiddles, forward and inverse.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import gmpy2
import numpy as np

from ciphermill_core.control import Control
from ciphermill_core.errors import UnsupportedError
from ciphermill_core.ring.ntt import bit_reversal
from ciphermill_overlay.isa import Multiplier, Space
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.programs.places import Tile, Vector, Window, ceil_div, log2
from ciphermill_overlay.routine import DeviceWords, Routine
from ciphermill_overlay.runner import Runner

# The Fermat numbers are composite, and these are the longest transforms with the root √2.
_POINTS = {
    Multiplier.SOLINAS_64: 256,
    Multiplier.SOLINAS_32: 1024,
    Multiplier.FERMAT_32: 64,
    Multiplier.FERMAT_64: 128,
    Multiplier.PROTH: 1024,
}


@dataclass(frozen=True)
class _Plan:
    """Lengths are in digits."""

    terms: int
    digit_bits: int
    points: int
    part: int  # a short integer is cut into `parts` of this length
    parts: int
    hop: int  # from one window to the next, and the results that each gives
    windows: int

    @property
    def padding(self) -> int:
        """Zeros below a long integer, so that the first results are its product's lowest digits."""
        return self.points - self.hop + (self.parts - 1) * self.hop

    @property
    def length(self) -> int:
        return self.padding + self.windows * self.hop


def sum_of_products(runner: Runner, longs: Sequence[int], shorts: Sequence[int]) -> int:
    """Σ long·short. The host cuts the digits, and joins residues and carries once at the end."""
    profile = runner.profile
    plan = _plan(profile, len(longs), max(longs).bit_length(), max(shorts).bit_length())
    inputs = [
        _digits(profile, plan, x << plan.padding * plan.digit_bits, plan.length) for x in longs
    ]
    part_bits = plan.part * plan.digit_bits
    for short in shorts:
        parts = (short >> part_bits * j & (1 << part_bits) - 1 for j in reversed(range(plan.parts)))
        inputs += [_digits(profile, plan, part, plan.points) for part in parts]
    output = runner.run(_routine(profile, plan), inputs, Control())

    size, product = profile.word_bits // 8, math.prod(profile.moduli)
    sums = np.zeros(plan.windows * plan.hop, object)
    for q, residues in zip(profile.moduli, np.split(output, len(profile.moduli)), strict=True):
        words = residues.view(f"V{size}").reshape(plan.windows, -1)[:, -plan.hop :].ravel()
        values = np.array([int.from_bytes(word, "little") for word in words.tolist()], object)
        sums += values * (product // q * pow(product // q, -1, q))
    # Every `apart`-th coefficient can be laid end to end without overlap.
    apart = ceil_div(product.bit_length(), plan.digit_bits)
    layers = ((sums[i::apart] % product).tolist() for i in range(apart))
    packed = (gmpy2.pack(layer, apart * plan.digit_bits) for layer in layers)
    return int(sum(number << i * plan.digit_bits for i, number in enumerate(packed)))


def digit_bits(profile: Profile, terms: int, short_bits: int) -> int:
    """The widest digit for which no coefficient wraps, even when every bit is set."""
    for bits in range(min(profile.value_bits - 3, 63), 0, -1):
        if terms * ceil_div(short_bits, bits) * ((1 << bits) - 1) ** 2 < math.prod(profile.moduli):
            return bits
    raise UnsupportedError(f"{terms} terms of {short_bits} bits overflow {profile.name}'s moduli")


def _plan(profile: Profile, terms: int, long_bits: int, short_bits: int) -> _Plan:
    points, bits = _POINTS[profile.multiplier], digit_bits(profile, terms, max(short_bits, 1))
    short = ceil_div(max(short_bits, 1), bits)
    part = min(short, points // 2)
    hop = part if short > part else (points - part + 1) // profile.lanes * profile.lanes
    windows = ceil_div(ceil_div(long_bits, bits) + short, hop)
    return _Plan(terms, bits, points, part, ceil_div(short, part), hop, windows)


def _routine(profile: Profile, plan: _Plan) -> Routine:
    machine, lanes = Machine(profile), profile.lanes
    size, hop = plan.points // lanes, plan.hop // lanes
    longs = machine.vectors(Space.INPUT, plan.terms, plan.length // lanes)
    shorts = machine.vectors(Space.INPUT, plan.terms, plan.parts * size)
    spectra = machine.vectors(Space.WORK, plan.terms, plan.parts * size)
    buffers = Tile(0, machine.half).split(2)
    twiddles, scale = machine.factors.take(size), machine.factors.take(1)
    factors = [machine.factors.take(plan.parts * size, 1) for _ in range(2)]
    room = machine.factors.first + machine.factors.rows - factors[1].row - factors[1].rows
    at_once = min(buffers[0].rows // size - plan.parts + 1, room // size)
    if at_once < 1:
        raise UnsupportedError(f"the short integers are too long for {profile.name}'s scratchpad")
    total = machine.factors.take(at_once * size, 1)
    stages = range(log2(plan.points))

    def transform(tile: Tile, vector: Vector, window: Window, q: int) -> Tile:
        tile = machine.load(tile.cut(0, window.segments * size), vector, window)
        return machine.stages(tile, tile, size, q, twiddles, stages)

    for modulus in profile.moduli:
        # The lanes know their moduli, so an instruction's field need only tell two apart.
        q = modulus % (1 << 64)
        (output,) = machine.vectors(Space.OUTPUT, 1, plan.windows * size)
        machine.table(twiddles, _words(profile, _twiddles(profile, modulus, plan.points)))
        undo = profile.radix**2 * pow(plan.points, -1, modulus) % modulus
        machine.table(scale, _words(profile, [undo] * lanes))
        for term, (short, spectrum) in enumerate(zip(shorts, spectra, strict=True)):
            tile = transform(buffers[term % 2], short, Window(0, size, plan.parts, size), q)
            machine.store(machine.multiply(tile, [tile], [scale], q), spectrum)
        for first in range(0, plan.windows, at_once):
            count = min(at_once, plan.windows - first)
            window, rows = Window(first * hop, size, count + plan.parts - 1, hop), count * size
            for term, (long, spectrum) in enumerate(zip(longs, spectra, strict=True)):
                parts = machine.load(factors[term % 2], spectrum).split(plan.parts)
                tile = transform(buffers[term % 2], long, window, q)
                sources = [tile.cut(j * size, rows) for j in range(plan.parts)]
                addend = total.cut(0, rows) if term else None
                # The last sum goes where the inverse transform can read it.
                target = sources[0] if term == plan.terms - 1 else total.cut(0, rows)
                machine.multiply(target, sources, parts, q, addend)
            machine.stages(target, target, size, q, twiddles, stages[::-1])
            machine.store(target, output.cut(first * size, rows))
    return machine.finish()


def _twiddles(profile: Profile, q: int, points: int) -> list[int]:
    if gmpy2.is_prime(q):
        roots = (pow(base, (q - 1) // (2 * points), q) for base in range(2, q))
        root = next(root for root in roots if pow(root, points, q) == q - 1)
    else:
        quarter = q.bit_length() // 4
        root = (1 << 3 * quarter) - (1 << quarter)
    return [pow(root, int(power), q) * profile.radix % q for power in bit_reversal(points)]


def _words(profile: Profile, values: Sequence[int]) -> DeviceWords:
    data = b"".join(value.to_bytes(profile.word_bits // 8, "little") for value in values)
    return np.frombuffer(data, profile.word)


def _digits(profile: Profile, plan: _Plan, number: int, count: int) -> DeviceWords:
    data = number.to_bytes(ceil_div(count * plan.digit_bits, 8), "little")
    bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
    words = np.zeros((count, profile.word_bits), np.uint8)
    words[:, : plan.digit_bits] = bits[: count * plan.digit_bits].reshape(count, -1)
    return np.packbits(words, bitorder="little").view(profile.word)
