"""A user's program: products of seal-python ciphertexts, timed by its own clock.

It runs as a process of its own, so that nothing of the benchmark's setup helps it, and so that
another release's Python can run it. For that reason it imports only the SDK and seal-python.

Its arguments are who multiplies, the pairs in each call, n, t, and the primes. A t of 0 means
CKKS, whose products are rescaled. It answers as driver.py describes, and has a second work, `copy`.
`Client` finds its service through the environment.
"""

import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import seal

import ciphermill

Pairs = Sequence[tuple[Any, Any]]

_CKKS_SCALE = 2.0**40


class Operands:
    """Pairs that change before every call, so that no cache has seen them."""

    def __init__(self, count: int, n: int, t: int, primes: Sequence[int]) -> None:
        parms = seal.EncryptionParameters(seal.scheme_type.bfv if t else seal.scheme_type.ckks)
        parms.set_poly_modulus_degree(n)
        parms.set_coeff_modulus([seal.Modulus(prime) for prime in primes])
        if t:
            parms.set_plain_modulus(t)
        self.context = seal.SEALContext(parms)
        self.evaluator = seal.Evaluator(self.context)
        keys = seal.KeyGenerator(self.context)
        self.relin_keys = keys.create_relin_keys()
        self.t, self._encoder = t, (seal.BatchEncoder if t else seal.CKKSEncoder)(self.context)
        self._decryptor = seal.Decryptor(self.context, keys.secret_key())
        encryptor = seal.Encryptor(self.context, keys.create_public_key())
        rng = np.random.default_rng(0)
        self.values: Any
        self._step: float
        if t:
            self.values = rng.integers(-(t // 2), t // 2, (2 * count, n))
            plains = [self._encoder.encode(row) for row in self.values]
            self._step, self._plain_step = 1, seal.Plaintext("1")
        else:
            self.values = rng.uniform(-1, 1, (2 * count, n // 2))
            plains = [self._encoder.encode(row, _CKKS_SCALE) for row in self.values]
            self._step, self._plain_step = 2.0**-12, self._encoder.encode(2.0**-12, _CKKS_SCALE)
        self.ciphertexts = [encryptor.encrypt(plain) for plain in plains]

    def renew(self) -> Pairs:
        self.values = self.values + self._step
        self.ciphertexts = [self.evaluator.add_plain(c, self._plain_step) for c in self.ciphertexts]
        return list(zip(self.ciphertexts[::2], self.ciphertexts[1::2], strict=True))

    def save_and_load(self, pairs: Pairs) -> Sequence[Any]:
        """Two ciphertexts out and one in, uncompressed: the least that any outside code pays."""
        saved = [[c.to_string(seal.compr_mode_type.none) for c in pair] for pair in pairs]
        return [self.context.from_cipher_str(a) for a, _ in saved]

    def decrypt_to(self, results: Sequence[Any], expected: Any) -> bool:
        """Whether SEAL takes these as two-part ciphertexts of those rows."""
        found = [self._encoder.decode(self._decryptor.decrypt(result)) for result in results]
        relinearised = all(result.size() == 2 for result in results)
        if not self.t:
            return relinearised and np.allclose(found, expected, rtol=1e-4, atol=1e-4)
        return relinearised and np.array_equal(np.array(found) % self.t, expected % self.t)


def _call(who: str, operands: Operands) -> Callable[[Pairs], Sequence[Any]]:
    def product(a: Any, b: Any) -> Any:
        result = operands.evaluator.multiply(a, b)
        operands.evaluator.relinearize_inplace(result, operands.relin_keys)
        if not operands.t:
            operands.evaluator.rescale_to_next_inplace(result)
        return result

    if who == "SEAL":
        return lambda pairs: [product(a, b) for a, b in pairs]
    where = ciphermill.Local(threads=1) if who == "Local" else ciphermill.Client(progress=False)
    ours = (where.fv if operands.t else where.ckks)(operands.context, operands.relin_keys)
    return lambda pairs: (
        [ours.multiply(*pairs[0])] if len(pairs) == 1 else ours.multiply_many(pairs)
    )


def main(who: str, count: int, n: int, t: int, *primes: int) -> None:
    operands = Operands(count, n, t, primes)
    calls = {"": _call(who, operands), "copy": operands.save_and_load}
    calls[""](operands.renew())  # This loads the keys.
    print("ready", flush=True)
    # Each work's last results, and the values that went in.
    last: dict[str, tuple[Sequence[Any], Any]] = {}
    for line in sys.stdin:
        request, _, work = line.strip().partition(" ")
        if request == "check":
            results, values = last[work]
            expected = values[::2] if work else values[::2] * values[1::2]
            print(str(operands.decrypt_to(results, expected)).lower(), flush=True)
            continue
        last.pop(work, None)
        pairs, start = operands.renew(), time.perf_counter()
        last[work] = calls[work](pairs), operands.values
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
