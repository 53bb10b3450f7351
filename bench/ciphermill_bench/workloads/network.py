"""A 28 × 28 image through a convolution, a square, 256 → 64, a square, and 64 → 10, in CKKS.

No time depends on the values, so the weights are random.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import ciphermill
from ciphermill_bench.workloads.in_seal import (
    Ckks,
    Layer,
    tenseal_context,
)
from ciphermill_bench.workloads.program import Array, Program, Where, Workload

# TenSEAL's method takes all six levels.
_PRIME_BITS, _SCALE = (31, 26, 26, 26, 26, 26, 26, 31), 2.0**26
_SIDE, _KERNEL, _STRIDE, _CHANNELS, _WINDOWS, _DIGITS = 28, 7, 3, 4, 64, 10


class Model(NamedTuple):
    """Arrays, or what a library makes of them."""

    kernels: Any
    kernel_bias: Any
    hidden: Any
    hidden_bias: Any
    output: Any
    output_bias: Any


def _random_model() -> Model:
    """Its values stay near 1 in every layer."""
    normal = np.random.default_rng(0).normal
    return Model(
        normal(0, 1 / 5, (_CHANNELS, _KERNEL, _KERNEL)),
        normal(0, 0.1, (_CHANNELS, 1, 1)),
        normal(0, 1 / 20, (_CHANNELS * _WINDOWS, 64)),
        normal(0, 0.1, 64),
        normal(0, 1 / 10, (64, _DIGITS)),
        normal(0, 0.1, _DIGITS),
    )


_MODEL = _random_model()


def _windows(image: Array) -> Array:
    """A row for each place of the kernel, with the pixels under it."""
    windows = sliding_window_view(image, (_KERNEL, _KERNEL))[::_STRIDE, ::_STRIDE]
    return windows.reshape(_WINDOWS, -1)


def _in_the_clear(image: Array) -> Array:
    model = _MODEL
    x = model.kernels.reshape(_CHANNELS, -1) @ _windows(image).T + model.kernel_bias[:, 0]
    x = x.ravel() ** 2 @ model.hidden + model.hidden_bias
    return np.asarray(x**2 @ model.output + model.output_bias)


# TenSEAL takes each prime for 2^26, which alone puts its answers some hundredths off.
WORKLOAD = Workload(lambda rng: rng.uniform(0, 1, (_SIDE, _SIDE)), _in_the_clear, 0.1)


class _Ours:
    def __init__(self, where: Where) -> None:
        self._keys = ciphermill.CkksKeys.generate("ckks-8192", prime_bits=_PRIME_BITS)
        self.ckks = where.ckks(self._keys)
        self.blank = self._encrypt(np.zeros((_SIDE, _SIDE)))
        self._keys.add_rotations(self._scores(self.blank, _MODEL).rotations())

    def program(self, model: Model) -> Program:
        return Program(
            self._encrypt,
            lambda image: self.ckks.evaluate(self._scores(image, model)),
            self._keys.decrypt,
        )

    def _encrypt(self, image: Array) -> ciphermill.Ciphertext:
        return self._keys.encrypt(image.ravel())

    def _scores(self, image: ciphermill.Ciphertext, model: Model) -> ciphermill.Encrypted:
        x = self.ckks.input(image).reshape(_SIDE, _SIDE).conv2d(model.kernels, _STRIDE)
        x = (x + model.kernel_bias).reshape(-1) ** 2 @ model.hidden + model.hidden_bias
        y: ciphermill.Encrypted = x**2 @ model.output + model.output_bias
        return y


def ours(where: Where) -> Program:
    our = _Ours(where)
    return our.program(Model(*our.ckks.store_plain(_MODEL)))


def ours_from_arrays(where: Where) -> Program:
    return _Ours(where).program(_MODEL)


def ours_from_new_arrays(where: Where) -> Program:
    """A call with other weights has loaded the keys."""
    our = _Ours(where)
    our.program(Model(*(weights / 2 for weights in _MODEL))).compute(our.blank)
    return our.program(_MODEL)


def in_seal() -> Program:
    """The client lays out the image's windows, which makes the convolution a matrix of blocks."""
    model = _MODEL
    convolution = Layer(model.kernels.reshape(_CHANNELS, -1).T, model.kernel_bias.ravel(), _WINDOWS)
    hidden, output = Layer(model.hidden, model.hidden_bias), Layer(model.output, model.output_bias)
    ckks = Ckks(_PRIME_BITS, convolution.steps | hidden.steps | output.steps)

    def encrypt(image: Array) -> Any:
        pixels = np.pad(_windows(image).T, [(0, 64 - _KERNEL**2), (0, 0)])
        return ckks.encrypt(ckks.encode(pixels.ravel(), _SCALE))

    def compute(x: Any) -> Any:
        return output(ckks, ckks.square(hidden(ckks, ckks.square(convolution(ckks, x)))))

    return Program(encrypt, compute, lambda y: ckks.values(y)[:_DIGITS])


def in_tenseal() -> Program:
    """TenSEAL's own method: the client lays out the windows, and the channels are packed."""
    import tenseal

    context, model = tenseal_context(_PRIME_BITS, _SCALE), _MODEL
    kernels = list(map(tenseal.plain_tensor, model.kernels))
    hidden, output = map(tenseal.plain_tensor, (model.hidden, model.output))

    def encrypt(image: Array) -> Any:
        return tenseal.im2col_encoding(context, image.tolist(), _KERNEL, _KERNEL, _STRIDE)[0]

    def compute(image: Any) -> Any:
        channels = [
            image.conv2d_im2col(kernel, _WINDOWS).add_(bias)
            for kernel, bias in zip(kernels, model.kernel_bias.ravel().tolist(), strict=True)
        ]
        x = tenseal.CKKSVector.pack_vectors(channels).square_()
        x = x.mm_(hidden).add_(model.hidden_bias.tolist()).square_()
        return x.mm_(output).add_(model.output_bias.tolist())

    return Program(encrypt, compute, lambda y: y.decrypt())
