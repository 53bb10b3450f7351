"""Objects as bytes: SEAL's format in rings x^n + 1, safetensors in the others.

Writers return the pieces of a file, the large ones as views of their arrays. Keys are in NTT
form in rings x^n + 1, and in coefficient form in the others.
"""

from ciphermill_core import tensors
from ciphermill_core.buffers import Buffer, Words
from ciphermill_core.rlwe import checks
from ciphermill_core.rlwe import odd_ring_objects as odd
from ciphermill_core.rlwe import seal_objects as seal
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.rlwe.seal_objects import load_galois_keys as load_galois_keys
from ciphermill_core.rlwe.seal_objects import save_galois_keys as save_galois_keys
from ciphermill_core.seal.container import Flavour

DEFAULT = Flavour()


def load_params(data: Buffer) -> RlweParams:
    return odd.load_params(data) if tensors.peek(data) else seal.load_params(data)


def save_params(params: RlweParams) -> list[Buffer]:
    return seal.save_params(params, DEFAULT) if params.negacyclic else odd.save_params(params)


def load_ciphertext(data: Buffer, params: RlweParams) -> Words:
    """Shape (parts, level, n), in the scheme's form."""
    return load_with_scale(data, params)[0]


def load_with_scale(data: Buffer, params: RlweParams) -> tuple[Words, float]:
    """A ciphertext, and CKKS's scale or BGV's correction factor."""
    if not params.negacyclic:
        return odd.load_ciphertext(data, params), 1
    loaded = seal.load_ciphertext(data, params)
    checks.check_parts(len(loaded[0]))
    return loaded


def save_ciphertext(
    words: Words, params: RlweParams, flavour: Flavour = DEFAULT, scale: float = 1
) -> list[Buffer]:
    if params.negacyclic:
        return seal.save_ciphertext(words, params, flavour, scale)
    return odd.save(words, "ciphertext", params)


def load_plaintext(data: Buffer, params: RlweParams) -> Words:
    """Coefficients of shape (n,), or a transform of shape (level, n)."""
    if params.negacyclic:
        return seal.load_plaintext(data, params)
    return odd.load_plaintext(data, params)


def save_plaintext(words: Words, params: RlweParams, scale: float = 1) -> list[Buffer]:
    if params.negacyclic:
        return seal.save_plaintext(words, params, DEFAULT, scale)
    return odd.save(words, "plaintext", params)


def load_secret_key(data: Buffer, params: RlweParams) -> Words:
    if params.negacyclic:
        return seal.load_secret_key(data, params)
    return odd.load_key(data, "secret_key", params)


def save_secret_key(words: Words, params: RlweParams) -> list[Buffer]:
    if params.negacyclic:
        return seal.save_plaintext(words, params, DEFAULT)
    return odd.save(words, "secret_key", params)


def load_public_key(data: Buffer, params: RlweParams) -> Words:
    if params.negacyclic:
        return seal.load_public_key(data, params)
    return odd.load_key(data, "public_key", params)


def save_public_key(words: Words, params: RlweParams) -> list[Buffer]:
    if params.negacyclic:
        return seal.save_public_key(words, params, DEFAULT)
    return odd.save(words, "public_key", params)


def load_relin_key(data: Buffer, params: RlweParams) -> Words:
    if params.negacyclic:
        return seal.load_relin_key(data, params)
    return odd.load_key(data, "relin_keys", params)


def save_relin_key(words: Words, params: RlweParams) -> list[Buffer]:
    if params.negacyclic:
        return seal.save_relin_key(words, params, DEFAULT)
    return odd.save(words, "relin_keys", params)
