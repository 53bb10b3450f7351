"""SEAL's objects as FV parameters and arrays. Loading checks every coefficient."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache

import numpy as np

from ciphermill_core.buffers import Buffer, Words
from ciphermill_core.errors import BadInputError
from ciphermill_core.ring import ntt
from ciphermill_core.rlwe import checks
from ciphermill_core.rlwe.params import RlweParams, seal_params
from ciphermill_core.seal import layout, uncompressed
from ciphermill_core.seal.body import Body
from ciphermill_core.seal.container import Flavour, unwrap, wrap
from ciphermill_core.seal.wrappers import strip_pyfhel_prefix
from ciphermill_core.summary import Summary, wrong_kind


def summarize_quickly(data: Buffer) -> Summary | None:
    """The summary of an uncompressed ciphertext with no seed, and None for anything else."""
    header = uncompressed.read_header(data)
    return header and _ciphertext_summary(header.params_id, header.shape[0])


def summarize(data: Buffer) -> Summary:
    with unwrap(strip_pyfhel_prefix(data)) as body:
        kind = _identify(body)
        if kind == "params":
            return Summary(kind, "fv", _read_params(body).key_id.hex())
        if kind == "plaintext":
            params_id = layout.read_plaintext(body, keep=False).params_id
            return Summary(kind, "fv", None if params_id == layout.ZERO_ID else params_id.hex())
        if kind == "ciphertext":
            ciphertext = layout.read_ciphertext(body, keep=False)
            return _ciphertext_summary(ciphertext.params_id, ciphertext.shape[0])
        keys = layout.read_switch_keys(body, keep=())
        elements = [2 * index + 1 for index in keys.entries] if kind == "galois_keys" else None
        return Summary(kind, "fv", keys.params_id.hex(), elements=elements)


def load_params(data: Buffer) -> RlweParams:
    with _open(strip_pyfhel_prefix(data), "params") as body:
        return _read_params(body)


def save_params(params: RlweParams, flavour: Flavour) -> list[Buffer]:
    fields = layout.Parameters(params.n, params.key_primes, params.t)
    return wrap(layout.write_parameters(fields, flavour), flavour)


def load_ciphertext(data: Buffer, params: RlweParams) -> Words:
    if header := uncompressed.read_header(data):
        level = checks.level_of(header.params_id, "ciphertext", params)
        checks.check_shape(header.shape[1:], (level, params.n))
        return checks.reduced(uncompressed.read_words(data, header), params.primes[:level])
    with _open(data, "ciphertext") as body:
        ciphertext = layout.read_ciphertext(body, keep=True)
    level = checks.level_of(ciphertext.params_id, "ciphertext", params)
    words = _expanded(ciphertext, params.n, params.primes[:level])
    return ntt.inverse(words, params.primes) if ciphertext.ntt_form else words


def save_ciphertext(words: Words, params: RlweParams, flavour: Flavour) -> list[Buffer]:
    if flavour.compression == "none":
        return uncompressed.write(words, params.id_at(words.shape[1]), flavour.version)
    return wrap(layout.write_ciphertext(_fields(words, params, ntt_form=False), flavour), flavour)


def load_plaintext(data: Buffer, params: RlweParams) -> Words:
    with _open(data, "plaintext") as body:
        plaintext = layout.read_plaintext(body, keep=True)
    if plaintext.params_id == layout.ZERO_ID:
        return checks.padded_plaintext(plaintext.words, params)
    level = checks.level_of(plaintext.params_id, "plaintext", params)
    return _rows(plaintext.words, params.n, params.primes[:level])


def save_plaintext(words: Words, params: RlweParams, flavour: Flavour) -> list[Buffer]:
    """Write coefficients of shape (n,), or a transform of shape (primes, n)."""
    params_id = layout.ZERO_ID if words.ndim == 1 else params.id_at(len(words))
    return wrap(layout.write_plaintext(layout.Plaintext(params_id, words), flavour), flavour)


def load_secret_key(data: Buffer, params: RlweParams) -> Words:
    with _open(data, "plaintext") as body:
        key = layout.read_plaintext(body, keep=True)
    checks.check_key_id(key.params_id, "secret key", params)
    return _rows(key.words, params.n, params.key_primes)


def load_public_key(data: Buffer, params: RlweParams) -> Words:
    with _open(data, "ciphertext") as body:
        return _key_component(layout.read_ciphertext(body, keep=True), params)


def save_public_key(words: Words, params: RlweParams, flavour: Flavour) -> list[Buffer]:
    return wrap(layout.write_ciphertext(_fields(words, params, ntt_form=True), flavour), flavour)


def load_relin_key(data: Buffer, params: RlweParams) -> Words:
    keys = _load_switch_keys(data, "relin_keys", params, {0})
    if not keys:
        raise BadInputError("missing-key", "these relinearisation keys are empty")
    return keys[0]


def save_relin_key(key: Words, params: RlweParams, flavour: Flavour) -> list[Buffer]:
    return _save_switch_keys({0: key}, 1, params, flavour)


def load_galois_keys(
    data: Buffer, params: RlweParams, elements: Collection[int] | None = None
) -> dict[int, Words]:
    """The keys for these elements, or all. The others are stepped over and cost no memory."""
    indices = range(params.n) if elements is None else {element // 2 for element in elements}
    keys = _load_switch_keys(data, "galois_keys", params, indices)
    if missing := [element for element in elements or () if element // 2 not in keys]:
        raise BadInputError("missing-key", f"the Galois keys lack element {missing[0]}")
    return {2 * index + 1: key for index, key in keys.items()}


def save_galois_keys(
    keys: Mapping[int, Words], params: RlweParams, flavour: Flavour
) -> list[Buffer]:
    entries = {element // 2: key for element, key in keys.items()}
    return _save_switch_keys(entries, params.n, params, flavour)


@lru_cache(maxsize=256)
def _ciphertext_summary(params_id: bytes, parts: int) -> Summary:
    return Summary("ciphertext", "fv", params_id.hex(), parts=parts)


@contextmanager
def _open(data: Buffer, kind: str) -> Iterator[Body]:
    with unwrap(data) as body:
        if (found := _identify(body)) != kind:
            raise wrong_kind(kind, found)
        yield body


def _identify(body: Body) -> str:
    kind = layout.identify(body.head(layout.HEAD_BYTES), body.major)
    if kind is None:
        raise BadInputError("malformed-object", "SEAL's header is on a body of no known layout")
    return kind


def _read_params(body: Body) -> RlweParams:
    fields = layout.read_parameters(body)
    return seal_params(fields.n, fields.primes, fields.t)


def _fields(words: Words, params: RlweParams, ntt_form: bool) -> layout.Ciphertext:
    parts, count, n = words.shape
    return layout.Ciphertext(params.id_at(count), ntt_form, (parts, count, n), words)


def _rows(words: Words, n: int, primes: Sequence[int]) -> Words:
    checks.check_shape(words.shape, (len(primes) * n,))
    return checks.reduced(words.reshape(-1, n), primes)


def _expanded(ciphertext: layout.Ciphertext, n: int, primes: Sequence[int]) -> Words:
    checks.check_shape(ciphertext.shape[1:], (len(primes), n))
    if ciphertext.seed is not None:
        ciphertext.words[1] = ciphertext.seed.expand(n, primes)
    return checks.reduced(ciphertext.words, primes)


def _key_component(component: layout.Ciphertext, params: RlweParams) -> Words:
    checks.check_key_id(component.params_id, "key", params)
    if not component.ntt_form or component.shape[0] != 2:
        raise BadInputError("malformed-object", "a key must have two parts, in NTT form")
    return _expanded(component, params.n, params.key_primes)


def _load_switch_keys(
    data: Buffer, kind: str, params: RlweParams, indices: Collection[int]
) -> dict[int, Words]:
    with _open(data, kind) as body:
        checks.check_key_id(body.head(len(layout.ZERO_ID)), kind, params)
        entries = dict(layout.read_switch_keys(body, indices).entries)
    return {
        index: np.stack([_key_component(component, params) for component in entries.pop(index)])
        for index in indices
        if index in entries
    }


def _save_switch_keys(
    keys: Mapping[int, Words], entry_count: int, params: RlweParams, flavour: Flavour
) -> list[Buffer]:
    entries = {
        index: [_fields(digit, params, ntt_form=True) for digit in key]
        for index, key in keys.items()
    }
    fields = layout.SwitchKeys(params.key_id, entry_count, entries)
    return wrap(layout.write_switch_keys(fields, flavour), flavour)
