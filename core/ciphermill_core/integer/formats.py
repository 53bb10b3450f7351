"""Keys and ciphertexts as safetensors. docs/integers.md lists their fields."""

import math
import re
from collections.abc import Mapping
from typing import Any, Literal, overload

import gmpy2
import numpy as np
from gmpy2 import mpz
from numpy.typing import NDArray

from ciphermill_core import tensors
from ciphermill_core.bigint import limbs, stream
from ciphermill_core.buffers import Buffer
from ciphermill_core.errors import BadInputError
from ciphermill_core.integer.keys import AnyKey, Ciphertext, CmntKey, CntKey, PublicKey, SecretKey
from ciphermill_core.integer.params import CHECK_PRIME_BITS, CntParams, Params, named_params


def save_secret_key(key: SecretKey) -> bytes:
    return _pack("secret_key", key, {"p": limbs.to_bytes(key.p)})


def save_public_key(key: AnyKey) -> bytes:
    fields: dict[str, NDArray[Any]] = {
        "x0": limbs.to_bytes(key.x0),
        "seed": np.frombuffer(key.seed, np.uint8),
        "delta": key.corrections,
        "check_prime": np.array([key.check_prime], np.uint64),
        "residues": key.residues,
    }
    if isinstance(key.params, CntParams):
        fields["y"] = limbs.to_bytes(key.y_offset)
    return _pack("public_key", key, fields)


def save_ciphertext(ciphertext: Ciphertext) -> bytes:
    fields = {"c": limbs.to_bytes(ciphertext.value)}
    return _pack("ciphertext", ciphertext, fields, noise_bits=repr(ciphertext.noise_bits))


def load_secret_key(data: Buffer) -> SecretKey:
    stored = _Stored(data, "secret_key", None)
    p = stored.integer("p", stored.params.eta)
    if p.bit_length() != stored.params.eta or not gmpy2.is_prime(p, 1):
        raise stored.damaged(f"p is not a prime of {stored.params.eta} bits")
    return SecretKey(stored.params, stored.fingerprint, p)


@overload
def load_public_key(data: Buffer, scheme: Literal["cnt"]) -> CntKey: ...
@overload
def load_public_key(data: Buffer, scheme: Literal["cmnt"]) -> CmntKey: ...
@overload
def load_public_key(data: Buffer, scheme: str | None = None) -> AnyKey: ...
def load_public_key(data: Buffer, scheme: str | None = None) -> AnyKey:
    """A key of this scheme, or of either."""
    stored = _Stored(data, "public_key", scheme)
    params = stored.params
    width = limbs.byte_length(params.correction_bits)
    key = PublicKey(
        params,
        stored.integer("x0", params.gamma),
        stored.array("seed", np.uint8, (stream.SEED_BYTES,)).tobytes(),
        stored.array("delta", np.uint8, (params.elements, width)),
        int(stored.array("check_prime", np.uint64, (1,))[0]),
        stored.array("residues", np.uint64, (params.elements,)),
        stored.integer("y", params.kappa + 1) if isinstance(params, CntParams) else mpz(0),
    )
    if key.x0.bit_length() != params.gamma or key.x0.is_even():
        raise stored.damaged(f"x0 is not an odd number of {params.gamma} bits")
    if key.check_prime.bit_length() != CHECK_PRIME_BITS or not gmpy2.is_prime(key.check_prime):
        raise stored.damaged(f"check_prime is not a prime of {CHECK_PRIME_BITS} bits")
    if int(key.residues.max()) >= key.check_prime:
        raise stored.damaged("a residue is not below check_prime")
    if key.fingerprint != stored.fingerprint:
        raise stored.damaged("its contents do not match its fingerprint")
    return key


def load_ciphertext(data: Buffer, key: AnyKey | SecretKey | None = None) -> Ciphertext:
    """A ciphertext, which must have been made under `key` if one is given."""
    stored = _Stored(data, "ciphertext", None)
    value = stored.integer("c", stored.params.gamma)
    try:
        noise_bits = float(stored.metadata["noise_bits"])
    except (KeyError, ValueError):
        noise_bits = math.nan
    if not 0 <= noise_bits <= stored.params.eta - 2:
        raise stored.damaged(f"noise_bits is not a number from 0 to {stored.params.eta - 2}")
    ciphertext = Ciphertext(stored.params, stored.fingerprint, value, noise_bits)
    if key is not None:
        ciphertext.require_key(key)
    if isinstance(key, PublicKey) and value >= key.x0:
        raise stored.damaged("c is not below the key's x0")
    return ciphertext


def _pack(
    what: str,
    item: AnyKey | SecretKey | Ciphertext,
    fields: Mapping[str, NDArray[Any]],
    **metadata: str,
) -> bytes:
    metadata |= {"params": item.params.name, "key": item.fingerprint}
    return tensors.pack(f"{item.params.scheme}.{what}", fields, metadata)


class _Stored:
    """An unpacked object, whose fields are checked as they are read."""

    def __init__(self, data: Buffer, what: str, scheme: str | None) -> None:
        if scheme is None:
            scheme = "cmnt" if tensors.check(data)["kind"].startswith("cmnt.") else "cnt"
        self.kind = f"{scheme}.{what}"
        self.fields, self.metadata = tensors.unpack(data, self.kind)
        self.params: Params = named_params(scheme, self.metadata.get("params", ""))
        self.fingerprint = self.metadata.get("key", "")
        if not re.fullmatch("[0-9a-f]{32}", self.fingerprint):
            raise self.damaged("it has no valid key fingerprint")

    def array(self, name: str, dtype: type[np.generic], shape: tuple[int, ...]) -> NDArray[Any]:
        tensor = self._field(name)
        if (tensor.dtype, tensor.shape) != (np.dtype(dtype), shape):
            raise self.damaged(
                f"{name} is {tensor.dtype} of shape {tensor.shape}, but {self.params.name} needs "
                f"{np.dtype(dtype)} of shape {shape}"
            )
        return tensor

    def integer(self, name: str, bits: int) -> mpz:
        value = limbs.from_bytes(self.array(name, np.uint8, (self._field(name).size,)))
        if value.bit_length() > bits:
            raise self.damaged(
                f"{name} has {value.bit_length()} bits, but {self.params.name} allows {bits}"
            )
        return value

    def damaged(self, cause: str) -> BadInputError:
        return BadInputError("malformed-object", f"this {self.kind} is damaged: {cause}")

    def _field(self, name: str) -> NDArray[Any]:
        if name not in self.fields:
            raise self.damaged(f"it has no tensor {name}")
        return self.fields[name]
