"""SEAL's objects as parameters and arrays. Loading checks every coefficient.

A ciphertext's array is in its scheme's form, whichever form its file has. Its *scale* is what its
values are multiplied by: CKKS's scale, BGV's correction factor, and 1 under FV.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache

import numpy as np

from ciphermill_core.buffers import Buffer, Words
from ciphermill_core.errors import BadInputError
from ciphermill_core.rlwe import checks, transforms
from ciphermill_core.rlwe.params import SEAL_NUMBERS, RlweParams, seal_params
from ciphermill_core.seal import layout, uncompressed
from ciphermill_core.seal.body import Body
from ciphermill_core.seal.container import Flavour, unwrap, wrap
from ciphermill_core.seal.wrappers import strip_pyfhel_prefix
from ciphermill_core.summary import Summary, wrong_kind, wrong_scheme

# SEAL 4.0 computes on BGV's coefficients. Later versions transform them when they load them.
_BGV_IN_COEFFICIENTS = "4.0"


def summarize_quickly(data: Buffer) -> Summary | None:
    """The summary of an uncompressed ciphertext with no seed, and None for anything else."""
    header = uncompressed.read_header(data)
    return header and _ciphertext_summary(header.fields, header.version)


def summarize(data: Buffer) -> Summary:
    with unwrap(strip_pyfhel_prefix(data)) as body:
        kind = _identify(body)
        if kind == "params":
            params = _read_params(body)
            return Summary(kind, params.scheme, params.key_id.hex())
        if kind == "plaintext":
            plaintext = layout.read_plaintext(body, keep=False)
            params_id = None if plaintext.params_id == layout.ZERO_ID else plaintext.params_id.hex()
            if plaintext.scale == 1:
                return Summary(kind, "fv", params_id)
            return Summary(kind, "ckks", params_id, scale=plaintext.scale)
        if kind == "ciphertext":
            fields = layout.read_ciphertext(body, keep=False).fields
            return _ciphertext_summary(fields, body.version)
        keys = layout.read_switch_keys(body, keep=())
        elements = [2 * index + 1 for index in keys.entries] if kind == "galois_keys" else None
        return Summary(kind, "fv", keys.params_id.hex(), elements=elements)


def load_params(data: Buffer) -> RlweParams:
    with _open(strip_pyfhel_prefix(data), "params") as body:
        return _read_params(body)


def save_params(params: RlweParams, flavour: Flavour) -> list[Buffer]:
    fields = layout.Parameters(params.n, params.key_primes, params.t, SEAL_NUMBERS[params.scheme])
    return wrap(layout.write_parameters(fields, flavour), flavour)


def load_ciphertext(data: Buffer, params: RlweParams) -> tuple[Words, float]:
    """Its words and its scale."""
    if header := uncompressed.read_header(data):
        ciphertext = layout.Ciphertext(header.fields, uncompressed.read_words(data, header))
    else:
        with _open(data, "ciphertext") as body:
            ciphertext = layout.read_ciphertext(body, keep=True)
    fields = ciphertext.fields
    if (scheme := _scheme_of(fields)) not in ("fv", params.scheme):
        raise wrong_scheme("ciphertext", params.scheme, scheme)
    level = checks.level_of(fields.params_id, "ciphertext", params)
    words = _expanded(ciphertext, params.n, params.primes[:level])
    if fields.ntt_form != params.ntt_form:
        transform = transforms.inverse if fields.ntt_form else transforms.forward
        words = transform(words, params.primes)
    if scheme != "bgv":
        return words, fields.scale if params.scheme == "ckks" else 1
    checks.check_correction(fields.correction, params)
    return words, fields.correction


def save_ciphertext(
    words: Words, params: RlweParams, flavour: Flavour, scale: float = 1
) -> list[Buffer]:
    fields = ciphertext_fields(len(words), words.shape[1], params, flavour.version, scale)
    if fields.ntt_form != params.ntt_form:
        words = transforms.inverse(words, params.primes)
    if flavour.compression == "none":
        return uncompressed.write(words, fields, flavour.version)
    return wrap(layout.write_ciphertext(layout.Ciphertext(fields, words), flavour), flavour)


@lru_cache(maxsize=256)
def ciphertext_fields(
    parts: int, level: int, params: RlweParams, version: str, scale: float
) -> layout.CiphertextFields:
    """What this version of SEAL has in the file of such a ciphertext."""
    params_id, shape = params.id_at(level), (parts, level, params.n)
    if params.scheme != "bgv":
        return layout.CiphertextFields(params_id, params.ntt_form, shape, scale)
    check_bgv_version(version)
    ntt_form = version != _BGV_IN_COEFFICIENTS
    return layout.CiphertextFields(params_id, ntt_form, shape, correction=int(scale))


def bgv_version(data: Buffer) -> str:
    """The version of SEAL that wrote a BGV ciphertext."""
    with _open(data, "ciphertext") as body:
        layout.read_ciphertext(body, keep=False)
    check_bgv_version(body.version)
    return body.version


def check_bgv_version(version: str) -> None:
    if Flavour(version).major < 4:
        raise BadInputError(
            "unsupported-version",
            f"SEAL {version}'s format has no correction factor, so it cannot hold a BGV "
            "ciphertext; BGV needs 4.0 or later",
        )


def load_plaintext(data: Buffer, params: RlweParams) -> Words:
    with _open(data, "plaintext") as body:
        plaintext = layout.read_plaintext(body, keep=True)
    if plaintext.scale != 1 and params.scheme != "ckks":
        raise wrong_scheme("plaintext", params.scheme, "ckks")
    if plaintext.params_id == layout.ZERO_ID:
        return checks.padded_plaintext(plaintext.words, params)
    level = checks.level_of(plaintext.params_id, "plaintext", params)
    return _rows(plaintext.words, params.n, params.primes[:level])


def save_plaintext(
    words: Words, params: RlweParams, flavour: Flavour, scale: float = 1
) -> list[Buffer]:
    """Write coefficients of shape (n,), or a transform of shape (primes, n)."""
    params_id = layout.ZERO_ID if words.ndim == 1 else params.id_at(len(words))
    return wrap(layout.write_plaintext(layout.Plaintext(params_id, words, scale), flavour), flavour)


def load_secret_key(data: Buffer, params: RlweParams) -> Words:
    with _open(data, "plaintext") as body:
        key = layout.read_plaintext(body, keep=True)
    checks.check_key_id(key.params_id, "secret key", params)
    return _rows(key.words, params.n, params.key_primes)


def load_public_key(data: Buffer, params: RlweParams) -> Words:
    with _open(data, "ciphertext") as body:
        return _key_component(layout.read_ciphertext(body, keep=True), params)


def save_public_key(words: Words, params: RlweParams, flavour: Flavour) -> list[Buffer]:
    return wrap(layout.write_ciphertext(_key_part(words, params), flavour), flavour)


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
def _ciphertext_summary(fields: layout.CiphertextFields, version: str) -> Summary:
    if fields.scale != 1 and fields.correction != 1:
        raise BadInputError("malformed-object", "it has both a scale and a correction factor")
    return Summary(
        "ciphertext",
        _scheme_of(fields),
        fields.params_id.hex(),
        parts=fields.shape[0],
        scale=None if fields.scale == 1 else fields.scale,
        correction=None if fields.correction == 1 else fields.correction,
        version=version if Flavour(version).major >= 4 else None,
    )


def _scheme_of(fields: layout.CiphertextFields) -> str:
    """As far as these fields tell: any scheme's ciphertext may look like FV's."""
    return "ckks" if fields.scale != 1 else "bgv" if fields.correction != 1 else "fv"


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
    [scheme] = (name for name, number in SEAL_NUMBERS.items() if number == fields.scheme)
    return seal_params(fields.n, fields.primes, fields.t, scheme)


def _key_part(words: Words, params: RlweParams) -> layout.Ciphertext:
    parts, count, n = words.shape
    fields = layout.CiphertextFields(params.id_at(count), True, (parts, count, n))
    return layout.Ciphertext(fields, words)


def _rows(words: Words, n: int, primes: Sequence[int]) -> Words:
    checks.check_shape(words.shape, (len(primes) * n,))
    return checks.reduced(words.reshape(-1, n), primes)


def _expanded(ciphertext: layout.Ciphertext, n: int, primes: Sequence[int]) -> Words:
    checks.check_shape(ciphertext.fields.shape[1:], (len(primes), n))
    if ciphertext.seed is not None:
        ciphertext.words[1] = ciphertext.seed.expand(n, primes)
    return checks.reduced(ciphertext.words, primes)


def _key_component(component: layout.Ciphertext, params: RlweParams) -> Words:
    checks.check_key_id(component.fields.params_id, "key", params)
    if not component.fields.ntt_form or component.fields.shape[0] != 2:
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
    entries = {index: [_key_part(digit, params) for digit in key] for index, key in keys.items()}
    fields = layout.SwitchKeys(params.key_id, entry_count, entries)
    return wrap(layout.write_switch_keys(fields, flavour), flavour)
