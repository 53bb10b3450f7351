"""Times one operation in OpenFHE. drivers.py describes the protocol.

It runs in an environment of its own, as OpenFHE's wheel is tied to one version of Python.
"""

import math
import random
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import openfhe

# An operation, and the check of its result.
Work = tuple[Callable[[], Any], Callable[[Any], bool]]


def _fv_context(n: int, t: int, sizes: list[int]) -> Any:
    """OpenFHE sizes q from the work that it is told of, so ask for more until q is as wanted.

    HPS-P-over-Q with BV key switching is its fastest method that computes on all of q.
    """
    for depth in range(1, 100):
        params = openfhe.CCParamsBFVRNS()
        params.SetSecurityLevel(openfhe.HEStd_NotSet)
        params.SetRingDim(n)
        params.SetPlaintextModulus(t)
        params.SetScalingModSize(round(sum(sizes) / len(sizes)))
        params.SetMultiplicationTechnique(openfhe.HPSPOVERQ)
        params.SetKeySwitchTechnique(openfhe.BV)
        params.SetMultiplicativeDepth(depth)
        context = openfhe.GenCryptoContext(params)
        if _bits(context) > sum(sizes) - sizes[0] / 2:
            return context
    raise ValueError(f"no depth gives a q of {sum(sizes)} bits")


def _levelled_context(n: int, t: int, sizes: list[int]) -> Any:
    """BGV, or CKKS if t is 0. As in SEAL, each prime is a digit, and nothing rescales unasked."""
    params = openfhe.CCParamsBGVRNS() if t else openfhe.CCParamsCKKSRNS()
    params.SetSecurityLevel(openfhe.HEStd_NotSet)
    params.SetRingDim(n)
    if t:
        params.SetPlaintextModulus(t)
    params.SetScalingTechnique(openfhe.FIXEDMANUAL)
    params.SetFirstModSize(sizes[0])
    params.SetScalingModSize(sizes[-1])
    params.SetMultiplicativeDepth(len(sizes) - 1)
    params.SetKeySwitchTechnique(openfhe.HYBRID)
    params.SetNumLargeDigits(len(sizes))
    return openfhe.GenCryptoContext(params)


def _bits(context: Any) -> int:
    return round(math.log2(context.GetModulus()))


def _exact_product(context: Any, keys: Any, n: int, t: int) -> Work:
    x, y = (random.choices(range(t // 2), k=n) for _ in range(2))
    a, b = (context.Encrypt(keys.publicKey, context.MakePackedPlaintext(v)) for v in (x, y))

    def is_right(product: Any) -> bool:
        found = [v % t for v in context.Decrypt(product, keys.secretKey).GetPackedValue()]
        return found == [u * v % t for u, v in zip(x, y, strict=True)]

    return lambda: context.EvalMult(a, b), is_right


def _approximate(context: Any, keys: Any, n: int, rotates: bool) -> Work:
    x, y = ([random.uniform(-1, 1) for _ in range(n // 2)] for _ in range(2))
    a, b = (context.Encrypt(keys.publicKey, context.MakeCKKSPackedPlaintext(v)) for v in (x, y))
    context.EvalRotateKeyGen(keys.secretKey, [1])
    expected = x[1:] + x[:1] if rotates else [u * v for u, v in zip(x, y, strict=True)]

    def multiply() -> Any:
        product = context.EvalMult(a, b)
        context.RescaleInPlace(product)
        return product

    def is_right(result: Any) -> bool:
        found = context.Decrypt(result, keys.secretKey).GetRealPackedValue()
        return all(abs(u - v) < 1e-4 for u, v in zip(found, expected, strict=True))

    return (lambda: context.EvalRotate(a, 1)) if rotates else multiply, is_right


def main() -> None:
    name, *numbers = ["fv", *sys.argv[1:]] if sys.argv[1].isdigit() else sys.argv[1:]
    n, t, _special, *sizes = map(int, numbers)
    context = (_fv_context if name == "fv" else _levelled_context)(n, t, sizes)
    context.Enable(openfhe.PKE)
    context.Enable(openfhe.KEYSWITCH)
    context.Enable(openfhe.LEVELEDSHE)
    keys = context.KeyGen()
    context.EvalMultKeyGen(keys.secretKey)
    run, is_right = (
        _exact_product(context, keys, n, t)
        if t
        else _approximate(context, keys, n, name == "rotate")
    )

    print(_bits(context), f"{version('openfhe')}, its own wheel", flush=True)
    for line in sys.stdin:
        if line == "run\n":
            start = time.perf_counter()
            result = run()
            print(time.perf_counter() - start, flush=True)
        else:
            print("true" if is_right(result) else "false", flush=True)


if __name__ == "__main__":
    main()
