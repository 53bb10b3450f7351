"""Each way to get a file wrong is refused with its own cause."""

import base64
import json
import struct
import textwrap
import zlib

import numpy as np
import pytest
import seal
import tenseal
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from ciphermill_core import tensors
from ciphermill_core.errors import BadInputError, TooLargeError
from ciphermill_core.rlwe import checks, formats
from ciphermill_core.rlwe.named import named_params
from ciphermill_core.rlwe.params import seal_params
from ciphermill_core.uploads import summarize
from tests.support.seal import session

PARAMS = named_params("seal-4096")
GOOD = session().encrypt([1, 2, 3])


def rewrap(body, compression):
    return GOOD[:5] + bytes([compression, 0, 0]) + struct.pack("<Q", 16 + len(body)) + body


def patched(offset, value):
    return GOOD[:offset] + struct.pack("<Q", value) + GOOD[offset + 8 :]


def other_scheme(scheme):
    parms = seal.EncryptionParameters(scheme)
    parms.set_poly_modulus_degree(4096)
    parms.set_coeff_modulus(seal.CoeffModulus.BFVDefault(4096))
    if scheme == seal.scheme_type.bgv:
        parms.set_plain_modulus(65537)
    context = seal.SEALContext(parms)
    encoder = seal.BatchEncoder if scheme == seal.scheme_type.bgv else seal.CKKSEncoder
    arguments = ([1],) if scheme == seal.scheme_type.bgv else (1.5, 2.0**30)
    encryptor = seal.Encryptor(context, seal.KeyGenerator(context).create_public_key())
    return parms.to_bytes(), encryptor.encrypt(encoder(context).encode(*arguments)).to_string()


def refusal(data, kind="ciphertext"):
    """The code with which a job is refused, from the summary alone."""
    with pytest.raises(BadInputError) as caught:
        checks.check_summary(summarize(data, None), kind, PARAMS)
    return caught.value.code


BAD_CIPHERTEXTS = {
    "empty": (b"", "truncated"),
    "cut in the header": (GOOD[:9], "truncated"),
    "cut in the body": (GOOD[:-1], "truncated"),
    "joined": (GOOD + GOOD, "trailing-data"),
    "final newline": (GOOD + b"\n", "trailing-data"),
    "latin-1 to utf-8": (GOOD.decode("latin-1").encode(), "text-mangled"),
    "replaced": (GOOD.decode(errors="replace").encode(), "text-mangled"),
    "ignored": (GOOD.decode(errors="ignore").encode(), "text-mangled"),
    "utf-16": (GOOD.decode("latin-1").encode("utf-16"), "text-mangled"),
    "crlf": (GOOD.replace(b"\n", b"\r\n"), "text-mangled"),
    "repr": (str(GOOD).encode(), "text-mangled"),
    "hex": (GOOD.hex().encode(), "text-mangled"),
    "utf-16 base64": (base64.b64encode(GOOD).decode().encode("utf-16"), "text-mangled"),
    "cut base64": (base64.b64encode(GOOD)[:-3], "bad-base64"),
    "not seal": (b"hello, world, and more", "unknown-format"),
    "seal 3.5": (GOOD[:3] + b"\3\5" + GOOD[5:], "unsupported-version"),
    "seal 5": (GOOD[:3] + b"\5\0" + GOOD[5:], "unsupported-version"),
    "unknown compression": (rewrap(GOOD[16:], 7), "malformed-object"),
    "short body": (rewrap(GOOD[16:-8], 0), "length-mismatch"),
    "long body": (rewrap(GOOD[16:] + bytes(8), 0), "length-mismatch"),
    "huge array": (patched(105, 2**60), "length-mismatch"),
    "huge degree": (patched(57, 2**40), "malformed-object"),
    "wrong nested size": (patched(97, 24), "length-mismatch"),
    "cut zlib": (rewrap(zlib.compress(GOOD[16:])[:-9], 1), "corrupt-compression"),
    "padded zlib": (rewrap(zlib.compress(GOOD[16:]) + b"x", 1), "corrupt-compression"),
    "not zstd": (rewrap(GOOD[16:], 2), "corrupt-compression"),
    "ckks": (other_scheme(seal.scheme_type.ckks)[1], "wrong-scheme"),
    "bgv": (other_scheme(seal.scheme_type.bgv)[1], "params-mismatch"),
    "other parameters": (session(4096, None, 114689).encrypt([1]), "params-mismatch"),
    "public key": (session().public_key.to_string(), "wrong-kind"),
    "relin keys": (session().relin_bytes, "wrong-kind"),
    "parameters": (session().params_bytes, "wrong-kind"),
}


@pytest.mark.parametrize("case", BAD_CIPHERTEXTS)
def test_a_bad_ciphertext_is_refused_at_acceptance_and_at_loading(case):
    data, code = BAD_CIPHERTEXTS[case]
    assert refusal(data) == code
    with pytest.raises(BadInputError) as caught:
        formats.load_ciphertext(data, PARAMS)
    assert caught.value.code == code


def test_a_residue_equal_to_its_prime_is_refused():
    formats.load_ciphertext(patched(113, PARAMS.primes[0] - 1), PARAMS)
    with pytest.raises(BadInputError, match="exceeds its prime"):
        formats.load_ciphertext(patched(113, PARAMS.primes[0]), PARAMS)


@pytest.mark.parametrize("start", [b"", GOOD[16:]], ids=["zeros", "a ciphertext then zeros"])
@pytest.mark.parametrize(("mode", "compress"), [(1, zlib.compress), (2, zstandard.compress)])
def test_a_body_that_expands_past_the_limit(start, mode, compress):
    bomb = rewrap(compress(start + bytes(65 << 20)), mode)
    assert refusal(bomb) == "expands-too-far"
    with pytest.raises(TooLargeError):
        formats.load_ciphertext(bomb, PARAMS)


def test_keys_for_other_parameters():
    other = session(4096, (30, 30, 30)).relin_bytes
    assert refusal(other, "relin_keys") == "params-mismatch"
    with pytest.raises(BadInputError, match="other parameters"):
        formats.load_relin_key(other, PARAMS)


@pytest.mark.parametrize("name", ["ckks", "bgv"])
def test_parameters_of_other_schemes(name):
    summary = summarize(other_scheme(getattr(seal.scheme_type, name))[0], "params")
    with pytest.raises(BadInputError, match=name.upper()):
        summary.expect("params", "fv")


@pytest.mark.parametrize(
    ("n", "primes", "t"),
    [
        (4095, PARAMS.key_primes, 2),
        (4096, (8193, 40961), 2),
        (4096, (40961, 40961), 2),
        (4096, (12289, 40961), 2),
        (4096, PARAMS.key_primes, PARAMS.primes[0]),
        (4096, (40961,), 65537),
        (4096, PARAMS.key_primes, 1),
    ],
)
def test_parameters_that_seal_refuses(n, primes, t):
    with pytest.raises(BadInputError) as caught:
        seal_params(n, primes, t)
    assert caught.value.code == "invalid-params"


def tenseal_context():
    return tenseal.context(tenseal.SCHEME_TYPE.BFV, 4096, 65537, n_threads=1)


SECRET = session().secret_bytes
SECRETS = {
    "plain": SECRET,
    "cut off": SECRET[:5000],
    "zlib": rewrap(zlib.compress(SECRET[16:]), 1),
    "zstd": rewrap(zstandard.compress(SECRET[16:]), 2),
    "base64": base64.encodebytes(SECRET),
    "base64 in json": b'"' + base64.b64encode(SECRET) + b'"',
    "base64 in utf-16": base64.b64encode(SECRET).decode().encode("utf-16"),
    "after its parameters": session().params_bytes + SECRET,
    "tenseal": tenseal_context().serialize(save_secret_key=True),
    "ours": tensors.pack("cnt.secret_key", {"p": np.ones(9, np.uint8)}, {}),
}
SPELLINGS = {
    "base64": base64.b64encode,
    "url-safe base64": lambda data: base64.urlsafe_b64encode(data).rstrip(b"="),
    "escaped base64": lambda data: json.dumps(base64.encodebytes(data).decode()).encode(),
    "hexadecimal": lambda data: data.hex().encode(),
    "an array": lambda data: json.dumps(list(data)).encode(),
    "signed bytes": lambda data: json.dumps(np.frombuffer(data, np.int8).tolist()).encode(),
    "a Buffer": lambda data: json.dumps({"type": "Buffer", "data": list(data)}).encode(),
    "a Uint8Array": lambda data: json.dumps(dict(enumerate(data[:20_000]))).encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_secret_key_spelt_out_in_text_is_not_taken(spelling):
    cases = ["plain", "zlib", "ours", *["zstd", "tenseal"] * (spelling != "a Uint8Array")]
    for case in cases:
        with pytest.raises(BadInputError, match="secret key"):
            summarize(SPELLINGS[spelling](SECRETS[case]), "integer")
    assert summarize(SPELLINGS[spelling](GOOD), "integer").kind == "integer"


def test_a_large_private_tenseal_context_in_base64_is_not_taken():
    context = tenseal.context(tenseal.SCHEME_TYPE.BFV, 16384, 65537, n_threads=1)
    with pytest.raises(BadInputError, match="secret key"):
        summarize(base64.b64encode(context.serialize(save_secret_key=True)), None)


@pytest.mark.parametrize("padded", [True, False])
def test_url_safe_base64_is_taken(padded):
    for data in (GOOD, session().params_bytes, session().relin_bytes):
        text = base64.urlsafe_b64encode(data).rstrip(b"" if padded else b"=")
        assert summarize(text, None) == summarize(data, None)
    loaded = formats.load_ciphertext(SPELLINGS["url-safe base64"](GOOD), PARAMS)
    assert (loaded == formats.load_ciphertext(GOOD, PARAMS)).all()


def test_what_is_not_seals_is_named():
    vector = tenseal.bfv_vector(tenseal_context(), [1]).serialize()
    # How OpenFHE 1.6 starts a context in each of its two formats.
    openfhe = b"\1\0\0\0@\1\0\0\x80\1\0\0\0\1\0\0\x80 " + bytes(7) + b"lbcrypto::CryptoParam"
    openfhe_json = b'{\n    "value0": {' + b" " * 750 + b'"polymorphic_name": "lbcrypto::Crypto'
    for data, words in [
        (base64.b64encode(vector), "a TenSEAL object in base64"),
        (base64.b64encode(tenseal_context().serialize()), "a TenSEAL object in base64"),
        (SPELLINGS["an array"](GOOD), "SEAL's, written as a JSON array of bytes"),
        (SPELLINGS["a Uint8Array"](GOOD), "SEAL's, written as a JSON array of bytes"),
        (b"data:;base64," + base64.b64encode(GOOD), "base64, with other text before it"),
        (openfhe, "OpenFHE"),
        (openfhe_json, "OpenFHE"),
        (b"[1, 2, 3, 4, 5, 6, 7, 8]", "it starts with 5b 31"),
    ]:
        with pytest.raises(BadInputError, match=words):
            summarize(data, "ciphertext")
    with pytest.raises(BadInputError, match="TenSEAL object; give"):
        formats.load_ciphertext(vector, PARAMS)


@pytest.mark.parametrize("case", SECRETS)
@pytest.mark.parametrize("kind", [None, "ciphertext", "integer"])
def test_a_secret_key_is_never_taken(case, kind):
    with pytest.raises(BadInputError) as caught:
        summarize(SECRETS[case], kind)
    assert caught.value.code == "secret-key"


def test_a_secret_key_called_a_plaintext_is_not_computed_on():
    with pytest.raises(BadInputError, match="secret key"):
        checks.check_summary(summarize(SECRET, "plaintext"), "plaintext", PARAMS)


def test_tenseal_containers_point_to_the_sdk():
    context = tenseal_context()
    assert refusal(context.serialize(), "params") == "tenseal-container"
    assert refusal(tenseal.bfv_vector(context, [1]).serialize()) == "tenseal-container"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig"])
def test_base64_as_editors_save_it(ending, encoding):
    text = ending.join(textwrap.wrap(base64.b64encode(GOOD).decode(), 76)) + ending
    loaded = formats.load_ciphertext(text.encode(encoding), PARAMS)
    assert (loaded == formats.load_ciphertext(GOOD, PARAMS)).all()


def test_a_pyfhel_context_gives_its_parameters():
    prefix = struct.pack("<iQ3id", 128, 3, 36, 36, 37, 1.0)
    assert formats.load_params(prefix + session().params_bytes) == PARAMS


@given(st.integers(0, 120), st.integers(1, 255))
def test_a_changed_header_byte_never_changes_the_ciphertext(offset, flip):
    data = bytearray(GOOD)
    data[offset] ^= flip
    try:
        loaded = formats.load_ciphertext(data, PARAMS)
    except BadInputError:
        return
    ntt_flag, first_word = 48, 113
    unchanged = (loaded == formats.load_ciphertext(GOOD, PARAMS)).all()
    assert unchanged == (offset != ntt_flag and offset < first_word)
