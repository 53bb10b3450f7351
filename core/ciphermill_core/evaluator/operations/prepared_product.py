"""One FV product, kept ready for a caller that asks for it again on other ciphertexts."""

import time
from collections.abc import Mapping

from ciphermill_core.backends.ring_engine import Handle
from ciphermill_core.control import Control
from ciphermill_core.evaluator.operation import CallOperand, PreparedResult
from ciphermill_core.fv.scheme import FvScheme
from ciphermill_core.rlwe import checks
from ciphermill_core.seal import uncompressed


class PreparedProduct:
    """At n = 4096, checking, planning and looking up take as long as the product itself.

    So this does none of them. It takes only operands whose header is `header`, which settles their
    parameters, level and parts, and it still checks every coefficient.
    """

    def __init__(
        self,
        scheme: FvScheme,
        key: Handle,
        pair: tuple[str, str],
        header: uncompressed.CiphertextHeader,
        version: str,
    ) -> None:
        self._scheme, self._key, self._header, self._version = scheme, key, header, version
        self._ids = list(dict.fromkeys(pair))
        self._primes = scheme.params.primes[: header.shape[1]]
        self._control = Control()

    def __call__(self, operands: Mapping[str, CallOperand]) -> PreparedResult | None:
        scheme, header, loaded = self._scheme, self._header, []
        for object_id in self._ids:
            data, _, budget = operands[object_id]
            if uncompressed.read_header(data) != header:
                return None
            words = checks.reduced(uncompressed.read_words(data, header), self._primes)
            loaded.append(scheme.load(words, budget))
        start = time.perf_counter()
        [product] = scheme.multiply([[(loaded[0], loaded[-1])]], self._key, self._control)
        words, budget = scheme.store(product)
        computed = time.perf_counter()
        content = b"".join(uncompressed.write(words, header.params_id, self._version))
        return PreparedResult(content, budget, computed - start, time.perf_counter() - computed)
