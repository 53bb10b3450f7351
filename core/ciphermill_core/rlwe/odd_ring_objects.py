"""FV objects in rings other than x^n + 1, as safetensors.

Parameters have the tensor `primes`, and `m`, `t` and `digit_primes` in their metadata. Every
other object has one `uint32` tensor of coefficients, `residues`, and the id of its parameters.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ciphermill_core import tensors
from ciphermill_core.buffers import Buffer, Words
from ciphermill_core.errors import BadInputError
from ciphermill_core.rlwe import checks
from ciphermill_core.rlwe.params import RlweParams, odd_ring_params


def load_params(data: Buffer) -> RlweParams:
    arrays, metadata = tensors.unpack(data, "fv.params")
    try:
        primes = tuple(map(int, _tensor(arrays, "primes").ravel()))
        m, t, digit_primes = (int(metadata[name]) for name in ("m", "t", "digit_primes"))
    except (KeyError, ValueError) as error:
        raise BadInputError("malformed-object", f"damaged parameters: {error}") from error
    return odd_ring_params(m, primes, t, digit_primes)


def save_params(params: RlweParams) -> list[Buffer]:
    metadata = {"m": params.m, "t": params.t, "digit_primes": params.digit_primes}
    text = {"params": params.key_id.hex()} | {name: str(v) for name, v in metadata.items()}
    return [tensors.pack("fv.params", {"primes": np.array(params.primes, np.uint32)}, text)]


def load_ciphertext(data: Buffer, params: RlweParams) -> Words:
    words, params_id = _load(data, "ciphertext")
    level = checks.level_of(params_id, "ciphertext", params)
    checks.check_shape(words.shape[1:], (level, params.n))
    checks.check_parts(len(words))
    return checks.reduced(words, params.primes[:level])


def load_plaintext(data: Buffer, params: RlweParams) -> Words:
    return checks.padded_plaintext(_load(data, "plaintext")[0].ravel(), params)


def load_key(data: Buffer, kind: str, params: RlweParams) -> Words:
    """A `secret_key`, a `public_key` or `relin_keys`."""
    words, params_id = _load(data, kind)
    checks.check_key_id(params_id, kind, params)
    digits = len(params.digits(params.top_level))
    outer = {"secret_key": (), "public_key": (2,), "relin_keys": (digits, 2)}[kind]
    checks.check_shape(words.shape, (*outer, params.top_level, params.n))
    return checks.reduced(words, params.primes)


def save(words: Words, kind: str, params: RlweParams) -> list[Buffer]:
    metadata = {} if kind == "plaintext" else {"params": params.id_at(words.shape[-2]).hex()}
    return [tensors.pack(f"fv.{kind}", {"residues": words.astype(np.uint32)}, metadata)]


def _load(data: Buffer, kind: str) -> tuple[Words, bytes]:
    arrays, metadata = tensors.unpack(data, f"fv.{kind}")
    return _tensor(arrays, "residues"), checks.id_from_hex(metadata.get("params"))


def _tensor(arrays: Mapping[str, NDArray[np.generic]], name: str) -> Words:
    if name not in arrays or arrays[name].dtype != np.uint32:
        raise BadInputError("malformed-object", f"the object has no uint32 tensor `{name}`")
    return arrays[name].astype(np.uint64)
