"""Polynomial products by schoolbook blocks of K coefficients, one block on each of P lanes.

Any profile that serves jobs runs them, with DOT alone. Wide coefficients are split into residues.
"""

import math
from collections.abc import Sequence

import numpy as np

from ciphermill_core.backends.gmp import GmpBackend
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.errors import UnsupportedError
from ciphermill_core.ring import limbs
from ciphermill_overlay.isa import Space
from ciphermill_overlay.programs import tables
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.programs.places import Window, ceil_div
from ciphermill_overlay.runner import Runner

# The most products that the lanes sum before they reduce.
_MAX_BLOCK = 128


class BlockBackend(GmpBackend):
    """Gives `poly.multiply` its products, with which that reduces modulo any f."""

    def __init__(self, runner: Runner, block: int = 32) -> None:
        if not 1 <= block <= _MAX_BLOCK:
            raise UnsupportedError(f"a block has 1 to {_MAX_BLOCK} coefficients, not {block}")
        self._runner, self._block = runner, block

    def ring_product(self, a: Words, b: Words, size: int, q: int, control: Control) -> Words:
        x, y = limbs.to_integers(a), limbs.to_integers(b)
        primes = tables.basis(self._runner.profile, 1, min(len(x), len(y)) * (q - 1) ** 2)
        product = math.prod(primes)
        sums = np.zeros(2 * size, object)
        for prime in primes:
            rest = product // prime
            residues = self._convolve([c % prime for c in x], y, prime, control)
            sums[: len(residues)] += residues.astype(object) * (rest * pow(rest, -1, prime))
        low, high = (sums % product).reshape(2, size)
        return limbs.from_integers(low - high, q)

    def _convolve(self, a: Sequence[int], b: Sequence[int], prime: int, control: Control) -> Words:
        """Row r of group g holds, in lane l, the product's coefficient (g·P + l)·K + r."""
        profile, k = self._runner.profile, self._block
        machine, lanes = Machine(profile), profile.lanes
        length = len(a) + len(b) - 1
        # Row m holds a's coefficients m − below + l·K, so the rows of a block lie together.
        below = (lanes + 1) * k
        padded = np.pad(np.array(a, profile.word), (below, below + k))
        rows = np.lib.stride_tricks.sliding_window_view(padded, lanes * k)[:, ::k]
        (source,) = machine.vectors(Space.INPUT, 1, len(rows))
        outputs = machine.vectors(Space.OUTPUT, ceil_div(length, lanes * k), k)
        for group, output in enumerate(outputs):
            total, addend = machine.factors.take(k, 1), None
            for start in range(0, len(b), k):
                weights, first = b[start : start + k][::-1], group * lanes * k - start
                lowest = first - len(weights) + 1
                if first + lanes * k <= 0 or lowest >= len(a):
                    continue
                window = machine.data.take(k + len(weights) - 1, 1)
                machine.load(window, source, Window(lowest + below, window.rows))
                shifts = [window.cut(shift, k) for shift in range(len(weights))]
                addend = machine.combine(total, shifts, weights, prime, addend)
                machine.data.free(window)
            machine.store(total, output)
            machine.factors.free(total)
        words = self._runner.run(machine.finish(), [rows], control)
        return words.reshape(-1, k, lanes).transpose(0, 2, 1).ravel()[:length].astype(np.uint64)
