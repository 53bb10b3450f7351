"""Microsoft SEAL, through seal-python, on the very keys and ciphertexts that the backends get.

Each step is one call into SEAL, in place wherever its inputs allow, which costs microseconds.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from ciphermill_core.backends.fv_engine import Words
from ciphermill_core.fv import formats
from ciphermill_service.bench.cases import Contender
from ciphermill_service.bench.competitors import require
from ciphermill_service.bench.context import Bench
from ciphermill_service.bench.fv_inputs import FvInputs


class Seal:
    def __init__(self, bench: Bench, inputs: FvInputs) -> None:
        seal = self._seal = require(bench, "SEAL", "seal", "seal-python")
        params = self._params = inputs.params
        parms = seal.EncryptionParameters(seal.scheme_type.bfv)
        parms.set_poly_modulus_degree(params.n)
        parms.set_coeff_modulus([seal.Modulus(prime) for prime in params.key_primes])
        parms.set_plain_modulus(params.t)
        self._context = seal.SEALContext(parms, True, seal.sec_level_type.none)
        self._evaluator = seal.Evaluator(self._context)
        relin = b"".join(formats.save_relin_key(inputs.relin_key, params))
        self._relin_keys = self._context.from_relin_str(relin)

    def multiply(self, a: Words, b: Words, check: Callable[[Words], bool]) -> Contender:
        run = partial(self._product, self._load(a), self._load(b))
        return Contender("SEAL", run, lambda product: check(self._words(product)))

    def _product(self, a: Any, b: Any) -> Any:
        product = self._evaluator.multiply(a, b)
        self._evaluator.relinearize_inplace(product, self._relin_keys)
        return product

    def _load(self, words: Words) -> Any:
        return self._context.from_cipher_str(b"".join(formats.save_ciphertext(words, self._params)))

    def _words(self, ciphertext: Any) -> Words:
        return formats.load_ciphertext(ciphertext.to_string(), self._params)
