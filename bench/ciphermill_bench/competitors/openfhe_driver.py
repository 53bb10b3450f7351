"""Times OpenFHE's FV multiplication with relinearisation. drivers.py describes the protocol.

It runs in an environment of its own, as OpenFHE's wheel is tied to one version of Python.
"""

import math
import random
import sys
import time
from importlib.metadata import version
from typing import Any

import openfhe


def _context(n: int, t: int, sizes: list[int]) -> Any:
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


def _bits(context: Any) -> int:
    return round(math.log2(context.GetModulus()))


def main() -> None:
    n, t, _special, *sizes = map(int, sys.argv[1:])
    context = _context(n, t, sizes)
    context.Enable(openfhe.PKE)
    context.Enable(openfhe.KEYSWITCH)
    context.Enable(openfhe.LEVELEDSHE)
    keys = context.KeyGen()
    context.EvalMultKeyGen(keys.secretKey)
    x, y = (random.choices(range(t // 2), k=n) for _ in range(2))
    a, b = (context.Encrypt(keys.publicKey, context.MakePackedPlaintext(v)) for v in (x, y))

    print(_bits(context), f"{version('openfhe')}, its own wheel", flush=True)
    for line in sys.stdin:
        if line == "run\n":
            start = time.perf_counter()
            product = context.EvalMult(a, b)
            print(time.perf_counter() - start, flush=True)
        else:
            found = [v % t for v in context.Decrypt(product, keys.secretKey).GetPackedValue()]
            right = found == [u * v % t for u, v in zip(x, y, strict=True)]
            print("true" if right else "false", flush=True)


if __name__ == "__main__":
    main()
