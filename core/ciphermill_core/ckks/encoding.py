"""n/2 complex numbers as one polynomial with integer coefficients, as in SEAL.

Slot k is the polynomial's value at ζ^(3^k), for ζ = exp(πi/n). Slots here include their scale.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.buffers import Words
from ciphermill_core.errors import BadInputError
from ciphermill_core.ring import modular, ntt
from ciphermill_core.rlwe.params import RlweParams

Slots: TypeAlias = NDArray[np.complex128]

# A double is cut into integers of this size, which fit a signed word.
_LIMB = 2.0**60
# Past this, a transform of doubles could overflow.
LARGEST = 2.0**1000


def padded(values: Sequence[complex] | Slots, params: RlweParams) -> Slots:
    """These values in the first slots, and zero in the rest."""
    slots = np.zeros(params.n // 2, np.complex128)
    slots[: len(values)] = values
    return slots


def encode(slots: Slots, level: int, params: RlweParams) -> Words:
    """The nearest polynomial, as residues of shape (level, n)."""
    return residues(nearest(slots, level, params), params.primes[:level])


def nearest(slots: Slots, level: int, params: RlweParams) -> NDArray[np.float64]:
    """The nearest polynomial's coefficients.

    Where x^(n/2) is i, it is a complex polynomial of half the degree. Those are the points of the
    even slots, and the conjugates of the others'.
    """
    check_fits(float(np.abs(slots).max()), level, params)
    order, untwist = _half_tables(params.n)
    values = slots.astype(np.complex128)
    values.imag[1::2] *= -1
    halves = np.fft.fft(values[order])
    halves *= untwist
    coefficients: NDArray[np.float64] = np.rint(np.concatenate([halves.real, halves.imag]))
    return coefficients


def decode(coefficients: NDArray[np.float64]) -> Slots:
    positions, twist = _tables(len(coefficients))
    slots: Slots = np.fft.ifft(coefficients * twist, norm="forward")[positions]
    return slots


def centred(residues: Words, primes: Sequence[int]) -> NDArray[np.float64]:
    """The coefficients nearest zero with these residues, as doubles.

    They are found digit by digit in the mixed radix of the primes. Most have one or two digits.
    """
    total, weight = np.zeros(residues.shape[1]), 1
    while residues.any():
        (prime, *primes), digits = primes, modular.centre(residues[0], primes[0])
        if weight * prime > LARGEST:
            raise BadInputError("out-of-range", "its values are too large for floating point")
        total += digits * float(weight)
        weight *= prime
        q = modular.column(primes)
        rest = modular.subtract(residues[1:], modular.from_signed(digits, q), q)
        residues = modular.multiply(rest, modular.column([pow(prime, -1, p) for p in primes]), q)
    return total


def check_fits(size: float, level: int, params: RlweParams) -> None:
    """Refuse a plain value that, with its scale, is this large."""
    q = params.modulus(level)
    if not size < min(q // 2, LARGEST):
        raise BadInputError(
            "value-too-large",
            f"a plain value times its scale is {power_of_two(size)}, which does not fit the "
            f"{q.bit_length()} bits of level {level}",
        )


def power_of_two(number: float) -> str:
    return f"2^{math.log2(number):.4g}"


def residues(integers: NDArray[np.float64], primes: Sequence[int]) -> Words:
    q, high = modular.column(primes), np.rint(integers / _LIMB)
    low = modular.from_signed((integers - high * _LIMB).astype(np.int64), q)
    if not high.any():
        return low
    shifted = modular.multiply(residues(high, primes), modular.column([int(_LIMB)]), q)
    return modular.add(shifted, low, q)


@cache
def _tables(n: int) -> tuple[NDArray[np.intp], Slots]:
    """Which odd power of ζ each slot is at, and ζ^i for each coefficient."""
    positions = ntt.powers(3, n // 2, 2 * n).astype(np.intp) // 2
    return positions, np.exp(1j * np.pi / n * np.arange(n))


@cache
def _half_tables(n: int) -> tuple[NDArray[np.intp], Slots]:
    """The slot that gives the value at each ζ^(4j + 1), and ζ^−i / (n/2) for each coefficient."""
    positions, twist = _tables(n)
    order = np.argsort(np.where(positions % 2, n - 1 - positions, positions))
    return order, twist[: n // 2].conj() / (n // 2)
