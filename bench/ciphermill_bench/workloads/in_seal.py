"""What the workloads' programs in seal-python and TenSEAL share."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import seal

from ciphermill_bench.workloads.program import Array

N = 8192


def _ckks_parameters(prime_bits: Sequence[int]) -> Any:
    parms = seal.EncryptionParameters(seal.scheme_type.ckks)
    parms.set_poly_modulus_degree(N)
    parms.set_coeff_modulus(seal.CoeffModulus.Create(N, list(prime_bits)))
    return parms


def fv_parameters(t: int) -> Any:
    """With SEAL's default primes, which are those of `seal-8192`."""
    parms = seal.EncryptionParameters(seal.scheme_type.bfv)
    parms.set_poly_modulus_degree(N)
    parms.set_coeff_modulus(seal.CoeffModulus.BFVDefault(N))
    parms.set_plain_modulus(t)
    return parms


def tenseal_context(prime_bits: Sequence[int], scale: float) -> Any:
    """On one thread, with the only Galois keys that TenSEAL makes: SEAL's default set."""
    import tenseal

    context = tenseal.context(
        tenseal.SCHEME_TYPE.CKKS, N, coeff_mod_bit_sizes=list(prime_bits), n_threads=1
    )
    context.global_scale = scale
    context.generate_galois_keys()
    return context


class Seal:
    """A context and its tools, with a Galois key for each of the steps."""

    def __init__(self, parms: Any, steps: Iterable[int]) -> None:
        self.context = seal.SEALContext(parms)
        keys = seal.KeyGenerator(self.context)
        self.relin_keys, self.galois_keys = keys.create_relin_keys(), seal.GaloisKeys()
        keys.create_galois_keys(sorted(set(steps)), self.galois_keys)
        self.evaluator = seal.Evaluator(self.context)
        self.encrypt = seal.Encryptor(self.context, keys.secret_key()).encrypt_symmetric
        self.decrypt = seal.Decryptor(self.context, keys.secret_key()).decrypt

    def total(self, ciphertexts: Iterable[Any]) -> Any:
        """Their sum, which overwrites the first."""
        rest = iter(ciphertexts)
        total = next(rest)
        for ciphertext in rest:
            self.evaluator.add_inplace(total, ciphertext)
        return total

    def switch_down(self, ciphertext: Any, primes: int) -> Any:
        while ciphertext.coeff_modulus_size() > primes:
            self.evaluator.mod_switch_to_next_inplace(ciphertext)
        return ciphertext


class Ckks(Seal):
    """Vectors here repeat until they fill the slots, so that they rotate as they should."""

    def __init__(self, prime_bits: Sequence[int], steps: Iterable[int]) -> None:
        super().__init__(_ckks_parameters(prime_bits), steps)
        self._encoder = seal.CKKSEncoder(self.context)

    def encode(self, values: Array, scale: float, like: Any = None) -> Any:
        """At the top level, or at that of the ciphertext `like`."""
        plain = self._encoder.encode(np.tile(values, N // 2 // len(values)), scale)
        if like is not None:
            self.evaluator.mod_switch_to_inplace(plain, like.parms_id())
        return plain

    def values(self, ciphertext: Any) -> Array:
        return np.asarray(self._encoder.decode(self.decrypt(ciphertext)))

    def rotate(self, ciphertext: Any, step: int) -> Any:
        if not step:
            return ciphertext
        return self.evaluator.rotate_vector(ciphertext, step, self.galois_keys)

    def square(self, ciphertext: Any) -> Any:
        self.evaluator.square_inplace(ciphertext)
        self.evaluator.relinearize_inplace(ciphertext, self.relin_keys)
        self.evaluator.rescale_to_next_inplace(ciphertext)
        return ciphertext


class Layer:
    """x @ matrix + bias in CKKS, by baby steps and giant steps.

    The matrix is padded to powers of two, and must be at least as tall as it is wide. It has one
    long diagonal for each column, and the sum over those is folded down to the matrix's width.
    Each value of x may be a `block` of adjacent slots, which are all treated alike.
    The first call encodes the diagonals, and later calls reuse them.
    """

    def __init__(self, matrix: Array, bias: Array | None = None, block: int = 1) -> None:
        height, width = (1 << (side - 1).bit_length() for side in matrix.shape)
        self._matrix = np.pad(matrix, [(0, height - len(matrix)), (0, width - matrix.shape[1])])
        self._bias = None if bias is None else np.pad(bias, (0, width - len(bias)))
        self._block, babies = block, 1 << math.ceil(math.log2(width) / 2)
        self._babies, self._giants = range(babies), range(0, width, babies)
        self._folds = [width << i for i in range((height // width).bit_length() - 1)]
        self._diagonals: dict[int, list[Any]] = {}
        self._encoded_bias: Any = None

    @property
    def steps(self) -> set[int]:
        return {step * self._block for step in (*self._babies, *self._giants, *self._folds)} - {0}

    def __call__(self, ckks: Ckks, x: Any) -> Any:
        evaluator, block = ckks.evaluator, self._block
        self._diagonals = self._diagonals or self._encode_diagonals(ckks, x)
        moved = [ckks.rotate(x, baby * block) for baby in self._babies]
        y = ckks.total(
            ckks.rotate(ckks.total(map(evaluator.multiply_plain, moved, plains)), giant * block)
            for giant, plains in self._diagonals.items()
        )
        evaluator.rescale_to_next_inplace(y)
        for fold in self._folds:
            evaluator.add_inplace(y, ckks.rotate(y, fold * block))
        if self._bias is not None:
            if self._encoded_bias is None:
                self._encoded_bias = ckks.encode(np.repeat(self._bias, block), y.scale(), y)
            evaluator.add_plain_inplace(y, self._encoded_bias)
        return y

    def _encode_diagonals(self, ckks: Ckks, x: Any) -> dict[int, list[Any]]:
        """For each giant step, its diagonals, rotated back by that step."""
        height, width = self._matrix.shape
        i = np.arange(height)

        def encode(giant: int, baby: int) -> Any:
            diagonal = self._matrix[(i + baby) % height, (i - giant) % width]
            return ckks.encode(np.repeat(diagonal, self._block), x.scale(), x)

        return {giant: [encode(giant, baby) for baby in self._babies] for giant in self._giants}
