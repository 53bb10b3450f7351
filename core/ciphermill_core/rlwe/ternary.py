"""Ring products with a ternary polynomial, exactly, by floating-point transforms."""

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.buffers import Words
from ciphermill_core.ring import cyclotomic, modular
from ciphermill_core.rlwe.params import RlweParams

# A centred limb is within 2^29 of zero, so the operands' Euclidean norms multiply to at most
# 2^(29 + 15). Convolution on up to 2^16 points errs by less than 2^(8 − 53) of that, which is 1/2.
_LIMB_BITS = 30
_RADIX = modular.column([1 << _LIMB_BITS])


class Ternary:
    """A polynomial with coefficients from −1 to 1, transformed once."""

    def __init__(self, params: RlweParams, coefficients: NDArray[np.int64]) -> None:
        self._params = params
        self._twist = np.exp(1j * np.pi / params.n * np.arange(params.n // 2))
        self._spectrum = self._forward(coefficients)

    def times(self, residues: Words) -> Words:
        """The product with a polynomial modulo the first key primes, in coefficient form."""
        params, product = self._params, np.empty(residues.shape, np.uint64)
        # A row at a time, so that it stays in the cache.
        for out, row, prime in zip(product, residues, params.key_primes, strict=False):
            q, values = modular.column([prime]), modular.centre(row, prime)
            if prime >> _LIMB_BITS:
                high = values + (1 << _LIMB_BITS - 1) >> _LIMB_BITS
                low = self._convolve(values - (high << _LIMB_BITS), q)
                shifted = modular.multiply(self._convolve(high, q), _RADIX, q)
                out[:] = modular.add(low, shifted, q)
            else:
                out[:] = self._convolve(values, q)
        return product

    def _forward(self, values: NDArray[np.int64]) -> NDArray[np.complex128]:
        n = self._params.n
        if not self._params.negacyclic:
            return np.fft.rfft(values, 2 * n)
        # Modulo x^n + 1, a real polynomial is fixed by its remainder modulo x^(n/2) − i.
        return np.fft.fft((values[: n // 2] + 1j * values[n // 2 :]) * self._twist)

    def _convolve(self, values: NDArray[np.int64], q: Words) -> Words:
        params, spectrum = self._params, self._forward(values) * self._spectrum
        if params.negacyclic:
            folded = np.fft.ifft(spectrum) * self._twist.conj()
            return _residues(np.concatenate([folded.real, folded.imag]), q)
        return cyclotomic.reduce(_residues(np.fft.irfft(spectrum), q), params.m, q)


def _residues(values: NDArray[np.float64], q: Words) -> Words:
    return modular.from_signed(np.rint(values).astype(np.int64), q)
