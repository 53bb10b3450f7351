"""Microsoft SEAL, through seal-python, on the very keys and ciphertexts that the backends get.

Each step is one call into SEAL, in place wherever its inputs allow, which costs microseconds.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ciphermill_bench.competitors import require
from ciphermill_bench.contenders import Contender
from ciphermill_bench.context import Bench
from ciphermill_bench.fv_inputs import FvInputs
from ciphermill_bench.ntt_inputs import NttInputs
from ciphermill_core.buffers import Words
from ciphermill_core.rlwe import formats
from ciphermill_core.seal.container import Flavour

_IN_MEMORY = "seal-python's arithmetic alone, with operands and keys in memory"
# The first version to keep BGV in NTT form.
_BGV_FLAVOUR = Flavour("4.1")


class Seal:
    def __init__(self, bench: Bench, inputs: FvInputs | NttInputs, scale: float = 1) -> None:
        seal = self._seal = require(bench, "SEAL", "seal", "seal-python")
        params = self._params = inputs.params
        self._scale = scale
        self._flavour = _BGV_FLAVOUR if params.scheme == "bgv" else formats.DEFAULT
        scheme = "bfv" if params.scheme == "fv" else params.scheme
        parms = seal.EncryptionParameters(getattr(seal.scheme_type, scheme))
        parms.set_poly_modulus_degree(params.n)
        parms.set_coeff_modulus([seal.Modulus(prime) for prime in params.key_primes])
        if params.t:
            parms.set_plain_modulus(params.t)
        self._context = seal.SEALContext(parms, True, seal.sec_level_type.none)
        self._evaluator = seal.Evaluator(self._context)
        relin = b"".join(formats.save_relin_key(inputs.relin_key, params))
        self._relin_keys = self._context.from_relin_str(relin)

    def multiply(self, a: Words, b: Words, check: Callable[[Words], bool]) -> Contender:
        run = partial(self._product, self._load(a), self._load(b))
        return Contender("SEAL", run, lambda product: check(self._words(product)), note=_IN_MEMORY)

    def rotate(
        self, a: Words, element: int, key: Words, check: Callable[[Words], bool]
    ) -> Contender:
        keys = self._load_galois({element: key})
        run = partial(self._evaluator.apply_galois, self._load(a), element, keys)
        return Contender("SEAL", run, lambda moved: check(self._words(moved)), note=_IN_MEMORY)

    def dot(
        self, a: Words, b: Words, keys: Mapping[int, Words], check: Callable[[Words], bool]
    ) -> Contender:
        """Multiply, then add the image under each key's Galois element."""
        evaluator, x, y = self._evaluator, self._load(a), self._load(b)
        galois_keys = self._load_galois(keys)

        def run() -> Any:
            total = self._product(x, y)
            for element in keys:
                evaluator.add_inplace(total, evaluator.apply_galois(total, element, galois_keys))
            return total

        return Contender("SEAL", run, lambda total: check(self._words(total)), note=_IN_MEMORY)

    def dot_plain(
        self,
        query: Sequence[Words],
        table: Sequence[Sequence[Words]],
        check: Callable[[list[Words]], bool],
    ) -> Contender:
        """Each ciphertext is transformed once, and each row's sum is transformed back once."""
        evaluator, ciphertexts = self._evaluator, [self._load(words) for words in query]
        rows = [[self._load_transformed(plain) for plain in row] for row in table]

        def run() -> list[Any]:
            first, *others = map(evaluator.transform_to_ntt, ciphertexts)
            sums = []
            for row in rows:
                total = evaluator.multiply_plain(first, row[0])
                for ciphertext, plain in zip(others, row[1:], strict=True):
                    evaluator.add_inplace(total, evaluator.multiply_plain(ciphertext, plain))
                evaluator.transform_from_ntt_inplace(total)
                sums.append(total)
            return sums

        return Contender(
            "SEAL", run, lambda sums: check(list(map(self._words, sums))), note=_IN_MEMORY
        )

    def multiply_files(
        self, pairs: Sequence[tuple[Path, Path]], folder: Path, check: Callable[[Words], bool]
    ) -> Contender:
        """Load, multiply and save, uncompressed and unsynced. `check` gets the last product."""
        x, y = self._seal.Ciphertext(), self._seal.Ciphertext()
        outputs = [folder / f"product-{index}" for index in range(len(pairs))]
        names = [(str(a), str(b), str(out)) for (a, b), out in zip(pairs, outputs, strict=True)]

        def run() -> None:
            for a, b, out in names:
                x.load(self._context, a)
                y.load(self._context, b)
                self._evaluator.multiply_inplace(x, y)
                self._evaluator.relinearize_inplace(x, self._relin_keys)
                x.save(out, self._seal.compr_mode_type.none)

        def last_is_right(_: None) -> bool:
            return check(formats.load_ciphertext(outputs[-1].read_bytes(), self._params))

        return Contender(
            "SEAL",
            run,
            last_is_right,
            note="seal-python loads, multiplies and saves files, without syncing",
        )

    def _product(self, a: Any, b: Any) -> Any:
        product = self._evaluator.multiply(a, b)
        self._evaluator.relinearize_inplace(product, self._relin_keys)
        if self._params.scheme == "ckks":
            self._evaluator.rescale_to_next_inplace(product)
        return product

    def _load_galois(self, keys: Mapping[int, Words]) -> Any:
        saved = formats.save_galois_keys(keys, self._params, self._flavour)
        return self._context.from_galois_str(b"".join(saved))

    def _load(self, words: Words) -> Any:
        saved = formats.save_ciphertext(words, self._params, self._flavour, self._scale)
        return self._context.from_cipher_str(b"".join(saved))

    def _load_transformed(self, plain: Words) -> Any:
        loaded = self._context.from_plain_str(b"".join(formats.save_plaintext(plain, self._params)))
        self._evaluator.transform_to_ntt_inplace(loaded, self._context.first_parms_id())
        return loaded

    def _words(self, ciphertext: Any) -> Words:
        return formats.load_ciphertext(ciphertext.to_string(), self._params)
