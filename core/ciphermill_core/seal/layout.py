"""The fields of each SEAL object, read and written with no knowledge of the parameters.

Readers check structure and sizes. With `keep` false they step over the coefficients.
"""

import struct
import sys
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ciphermill_core.buffers import Buffer, Words
from ciphermill_core.errors import BadInputError
from ciphermill_core.ring.params import MAX_DEGREE, MAX_PARTS, MAX_PRIME_BITS, MAX_PRIMES
from ciphermill_core.seal.body import Body
from ciphermill_core.seal.container import MAGIC, Flavour, unwrap_nested, wrap_nested
from ciphermill_core.seal.seeds import BLAKE2XB, SHAKE256, Seed

BFV, CKKS, BGV = 1, 2, 3
ZERO_ID = bytes(32)
HEAD_BYTES = 96

_WORD = struct.Struct("<Q")
_PARAMS = struct.Struct("<BQQ")
_PLAINTEXT = struct.Struct("<32sQd")
_CIPHERTEXT = struct.Struct("<32s?QQQd")
_KEYS = struct.Struct("<32sQ")
_SEED = struct.Struct("<B64s")


@dataclass(frozen=True)
class Parameters:
    n: int
    primes: tuple[int, ...]
    t: int
    scheme: int = BFV


@dataclass(frozen=True)
class Plaintext:
    params_id: bytes
    words: Words
    scale: float = 1.0


class CiphertextFields(NamedTuple):
    """Only CKKS has a scale other than 1, and only BGV such a correction factor."""

    params_id: bytes
    ntt_form: bool
    shape: tuple[int, int, int]
    scale: float = 1.0
    correction: int = 1


@dataclass(frozen=True)
class Ciphertext:
    """`words` has room for a seeded part too, and is empty if it was not kept."""

    fields: CiphertextFields
    words: Words
    seed: Seed | None = None


@dataclass(frozen=True)
class SwitchKeys:
    params_id: bytes
    entry_count: int
    entries: Mapping[int, Sequence[Ciphertext]]


def identify(head: bytes, major: int) -> str | None:
    """The kind of object with these first `HEAD_BYTES` of body, by where a header nests in it.

    A public key passes for a ciphertext, and a secret key for a plaintext.
    """

    def nested_at(offset: int) -> bool:
        return head[offset : offset + len(MAGIC)] == MAGIC

    if nested_at(_PARAMS.size):
        return "params"
    if nested_at(_CIPHERTEXT.size + (_WORD.size if major >= 4 else 0)):
        return "ciphertext"
    if len(head) < _PLAINTEXT.size or head[:32] == ZERO_ID:
        return "plaintext" if nested_at(_PLAINTEXT.size) else None
    entries, first_count = struct.unpack_from("<QQ", head, 32)
    if first_count > MAX_PRIMES:  # Read as a word, a plaintext's scale is huge.
        return "plaintext" if nested_at(_PLAINTEXT.size) else None
    return "relin_keys" if entries < MAX_PARTS else "galois_keys"


def read_parameters(body: Body) -> Parameters:
    scheme, n, count = body.unpack(_PARAMS)
    _check_range("the scheme's number", scheme, BFV, BGV)
    _check_range("the number of primes", count, 1, MAX_PRIMES)
    moduli = []
    for _ in range(count + 1):
        with unwrap_nested(body):
            moduli.append(body.word())
    return Parameters(n, tuple(moduli[:-1]), moduli[-1], scheme)


def write_parameters(parameters: Parameters, flavour: Flavour) -> list[Buffer]:
    body: list[Buffer] = [_PARAMS.pack(parameters.scheme, parameters.n, len(parameters.primes))]
    for modulus in (*parameters.primes, parameters.t):
        body += wrap_nested([_WORD.pack(modulus)], flavour)
    return body


def is_like_a_secret_key(head: bytes) -> bool:
    """Whether a plaintext that starts so is in NTT form with a scale of 1, as no CKKS one is."""
    params_id, _, scale = _PLAINTEXT.unpack_from(head)
    return bool(params_id != ZERO_ID and scale == 1)


def read_plaintext(body: Body, keep: bool) -> Plaintext:
    params_id, count, scale = body.unpack(_PLAINTEXT)
    _check_scale(scale)
    _check_range("a plaintext's length", count, 0, MAX_DEGREE * MAX_PRIMES)
    words = np.empty(count if keep else 0, np.uint64)
    _read_array(body, words, (count,))
    return Plaintext(params_id, words, scale)


def write_plaintext(plaintext: Plaintext, flavour: Flavour) -> list[Buffer]:
    fields = _PLAINTEXT.pack(plaintext.params_id, plaintext.words.size, plaintext.scale)
    return [fields, *_write_array(plaintext.words, flavour)]


def read_ciphertext_fields(body: Body) -> CiphertextFields:
    params_id, ntt_form, parts, n, level, scale = body.unpack(_CIPHERTEXT)
    correction = body.word() if body.major >= 4 else 1
    _check_scale(scale)
    _check_range("a ciphertext's correction factor", correction, 1, 1 << MAX_PRIME_BITS)
    _check_range("a ciphertext's number of parts", parts, 2, MAX_PARTS)
    _check_range("a ciphertext's degree", n, 2, MAX_DEGREE)
    _check_range("a ciphertext's number of primes", level, 1, MAX_PRIMES)
    return CiphertextFields(params_id, ntt_form, (parts, level, n), scale, correction)


def read_ciphertext(body: Body, keep: bool) -> Ciphertext:
    fields = read_ciphertext_fields(body)
    parts, level, n = fields.shape
    whole = parts * level * n
    # A claim of up to 256 MiB costs nothing until words arrive to fill its pages.
    words = np.empty(fields.shape if keep else 0, np.uint64)
    count = _read_array(body, words.ravel(), (whole, level * n) if parts == 2 else (whole,))
    return Ciphertext(fields, words, _read_seed(body) if count < whole else None)


def write_ciphertext(ciphertext: Ciphertext, flavour: Flavour) -> list[Buffer]:
    params_id, ntt_form, (parts, level, n), scale, correction = ciphertext.fields
    assert correction == 1 or flavour.major >= 4
    fields = _CIPHERTEXT.pack(params_id, ntt_form, parts, n, level, scale)
    fields += _WORD.pack(correction) if flavour.major >= 4 else b""
    return [fields, *_write_array(ciphertext.words, flavour)]


def read_switch_keys(body: Body, keep: Container[int]) -> SwitchKeys:
    """Every entry that is not empty, with the coefficients of those in `keep`."""
    params_id, entry_count = body.unpack(_KEYS)
    _check_range("the number of keys", entry_count, 0, MAX_DEGREE)
    entries: dict[int, list[Ciphertext]] = {}
    for index in range(entry_count):
        digits = body.word()
        _check_range("a key's number of components", digits, 0, MAX_PRIMES)
        for _ in range(digits):
            with unwrap_nested(body):
                component = read_ciphertext(body, index in keep)
            parts, level, n = component.fields.shape
            found = parts, level, component.fields.params_id
            if found != (2, digits + 1, params_id) or index >= n:
                raise BadInputError("malformed-object", f"key {index} has a misshapen component")
            entries.setdefault(index, []).append(component)
    return SwitchKeys(params_id, entry_count, entries)


def write_switch_keys(keys: SwitchKeys, flavour: Flavour) -> list[Buffer]:
    body: list[Buffer] = [_KEYS.pack(keys.params_id, keys.entry_count)]
    for index in range(keys.entry_count):
        components = keys.entries.get(index, ())
        body.append(_WORD.pack(len(components)))
        for component in components:
            body += wrap_nested(write_ciphertext(component, flavour), flavour)
    return body


def _read_array(body: Body, out: Words, counts: tuple[int, ...]) -> int:
    with unwrap_nested(body):
        count = body.word()
        if count not in counts:
            raise BadInputError(
                "length-mismatch", f"an array states {count} words where its shape has {counts[0]}"
            )
        if out.size:
            body.read_words(out[:count])
        else:
            body.skip(count * _WORD.size)
    return count


def _write_array(words: Words, flavour: Flavour) -> list[Buffer]:
    content = np.ascontiguousarray(words).ravel().view(np.uint8).data
    return wrap_nested([_WORD.pack(words.size), content], flavour)


def _read_seed(body: Body) -> Seed:
    with unwrap_nested(body):
        seed = Seed(*body.unpack(_SEED))
    _check_range("a seed's generator", seed.generator, BLAKE2XB, SHAKE256)
    return seed


def _check_range(name: str, value: int, low: int, high: int) -> None:
    if not low <= value <= high:
        raise BadInputError("malformed-object", f"{name} is {value}; it must be {low} to {high}")


def _check_scale(scale: float) -> None:
    if not sys.float_info.min <= scale <= sys.float_info.max:
        raise BadInputError("malformed-object", f"its scale is {scale}, not a positive number")
