"""BGV's and CKKS's files, our own keys for them, and Pyfhel's and TenSEAL's wrappers."""

import struct
from dataclasses import replace

import numpy as np
import pytest
import seal
import tenseal

import ciphermill
from ciphermill_core.errors import BadInputError
from ciphermill_core.evaluator.inputs import InMemory
from ciphermill_core.rlwe import formats
from ciphermill_core.rlwe.named import NAMES_BY_SCHEME, named_params
from ciphermill_core.rlwe.security import security_bits
from ciphermill_core.seal.container import Flavour
from ciphermill_core.summary import Summary
from ciphermill_core.uploads import summarize
from tests.schemes.parties import SCALE, T, operand, party, saved, step

pytestmark = pytest.mark.filterwarnings("ignore:n = 64 with")

BITS = (60, *[40] * 4, 60)
KEYS = {"bgv": ciphermill.BgvKeys, "ckks": ciphermill.CkksKeys}
NEGATE = [step("y", "negate", "x")]


@pytest.fixture(params=KEYS)
def p(request):
    return party(request.param, 64, BITS)


def same(found, expected):
    return np.allclose(np.array(found, complex), np.array(expected, complex), rtol=0, atol=1e-7)


def in_version(data, version, p):
    params = formats.load_params(saved(p.parms))
    words, scale = formats.load_with_scale(saved(data), params)
    return b"".join(formats.save_ciphertext(words, params, Flavour(version), scale))


def test_the_named_sets_are_secure_and_have_the_primes_that_seal_chooses():
    for scheme in KEYS:
        assert {security_bits(named_params(x, scheme)) for x in NAMES_BY_SCHEME[scheme]} == {128}
    for name in NAMES_BY_SCHEME["ckks"]:
        params = named_params(name, "ckks")
        theirs = seal.CoeffModulus.Create(params.n, [p.bit_length() for p in params.key_primes])
        assert [each.value() for each in theirs] == list(params.key_primes)


def test_seal_uses_the_keys_that_we_make(p, tmp_path):
    keys = KEYS[p.scheme].generate(saved(p.parms), rotations=[1, 0])
    keys.save(tmp_path)
    secret = p.context.from_secret_str((tmp_path / "secret.key").read_bytes())
    values = p.draw(np.random.default_rng(0), True)
    theirs = seal.Encryptor(p.context, p.context.from_public_str(keys.public_key))
    (tmp_path / "secret.key").unlink()
    for x in (
        theirs.encrypt(p.encode(values)),
        p.load(bytes(keys.encrypt(values))),
        p.load(bytes(KEYS[p.scheme].load(tmp_path).encrypt(values))),
    ):
        e = p.evaluator
        square = e.relinearize(e.square(x), p.context.from_relin_str(keys.relin_keys))
        moved = e.apply_galois(square, 3, p.context.from_galois_str(keys.galois_keys))
        moved = e.mod_switch_to_next(moved)
        expected = np.roll((values**2).reshape(-1, 32), -1, axis=1).ravel()
        decryptor = seal.Decryptor(p.context, secret)
        if p.scheme == "ckks":
            assert same(p.encoder.decode_complex(decryptor.decrypt(moved)), expected)
            assert same(keys.decrypt(saved(moved), as_complex=True), expected)
        else:
            assert same(p.encoder.decode(decryptor.decrypt(moved)) % T, expected % T)
            assert same(keys.decrypt(saved(moved)), expected % T)
            assert keys.noise_budget(saved(moved)) == decryptor.invariant_noise_budget(moved)


def test_the_self_check_tells_whose_keys_they_are(p):
    given = {"relin_keys": p.relin_keys, "galois_keys": p.galois_keys}
    ciphermill.check_keys(p.context, p.maker.secret_key(), **given)
    keys = KEYS[p.scheme].generate(saved(p.parms))
    ciphermill.check_keys(keys)
    with pytest.raises(ciphermill.InvalidInputError, match="not made under"):
        ciphermill.check_keys(keys, **given)
    with pytest.raises(ciphermill.InvalidInputError, match=f"not for {p.scheme.upper()}"):
        ciphermill.FvKeys.generate(saved(p.parms))


def test_ckks_decryption_refuses_garbage_and_warns_of_what_it_leaves_out(local):
    p = party("ckks", 64, BITS)
    keys, values = ciphermill.CkksKeys.generate(saved(p.parms)), np.linspace(-1, 1, 70)
    x, ckks = keys.encrypt(values), local.ckks(keys)
    assert (len(x.chunks), keys.scale, keys.slots) == (3, SCALE, 32)
    assert same(keys.decrypt(x), values)
    wrapped = ckks.evaluate((ckks.input(x) * 1e7).mod_switch_to(1))
    for garbage in (wrapped, saved(p.encrypt([1]))):
        with pytest.raises(ciphermill.InvalidInputError, match="does not decrypt"):
            keys.decrypt(garbage)
    with pytest.warns(ciphermill.CiphermillWarning, match="imaginary parts of up to 0.01"):
        assert same(keys.decrypt(keys.encrypt([1 + 0.01j])), [1])
    for values, scale in [([1e60], None), ([1e308], None), ([1], 0), ([1], 1e80), ([1], 2j)]:
        with pytest.raises(ciphermill.InvalidInputError, match="scale"):
            keys.encrypt(values, scale=scale)


def test_a_secret_key_is_refused_but_a_ckks_plaintext_is_not(p):
    with pytest.raises(BadInputError, match="secret key"):
        summarize(saved(p.maker.secret_key()), None)
    declared = InMemory(data := saved(p.maker.secret_key()), summarize(data, "plaintext"))
    with pytest.raises(BadInputError, match="found a secret key"):
        p.run([step("y", "add", "x", "s")], {"x": p.encrypt([1]), "s": declared}, backend=None)
    if p.scheme == "ckks":
        assert summarize(saved(p.encode([1])), None).scale == SCALE


def test_a_ciphertext_in_coefficient_form_is_taken(p):
    x = p.encrypt([3])
    ran = p.run(NEGATE, {"x": p.evaluator.transform_from_ntt(x)})
    assert ran.outputs == [saved(p.evaluator.negate(x))]


def test_a_bgv_output_takes_the_earliest_version_among_its_own_inputs():
    p = party("bgv", 64, BITS)
    inputs = {v: in_version(p.encrypt([5], 1), v.replace("_", "."), p) for v in ("4_0", "4_3")}
    steps = [step("a", "negate", "4_3"), step("b", "add", "4_3", "4_0")]
    for fields, expected in [({}, [3, 0]), ({"format": {"version": "4.1"}}, [1, 1])]:
        outputs = p.run(steps, inputs, ["a", "b"], **fields).outputs
        assert [data[4] for data in outputs] == expected
        assert [p.decrypt(data)[0] for data in outputs] == [T - 5, 10]


def test_seal_3_is_refused_by_name_for_bgv():
    p = party("bgv", 64, BITS)
    with pytest.raises(BadInputError, match=r"SEAL 3\.6.*correction factor") as caught:
        p.run(NEGATE, {"x": p.encrypt([1])}, backend=None, format={"version": "3.6"})
    assert (caught.value.code, caught.value.field) == ("unsupported-version", "format.version")
    data = saved(p.encrypt([1]))
    old = data[:3] + bytes([3, 7, 0, 0, 0]) + struct.pack("<Q", len(data) - 8) + data[16:81]
    with pytest.raises(BadInputError, match=r"SEAL 3\.7.*correction factor") as caught:
        p.run(NEGATE, {"x": old + data[89:]}, backend=None)
    assert caught.value.field == "inputs.x"


def test_what_an_earlier_release_stored_works_or_says_what_to_do():
    """It took a fresh BGV ciphertext for FV's, and stored CKKS's with its refusal."""
    p = party("bgv", 64, BITS)
    x = operand(p.encrypt([7]))
    old = InMemory(x.data, Summary("ciphertext", "fv", x.summary.params, parts=2))
    assert p.run(NEGATE, {"x": old}).outputs == p.run(NEGATE, {"x": x}).outputs
    refused = replace(x, summary=Summary(problem_code="wrong-scheme", problem="only BFV"))
    with pytest.raises(BadInputError, match="upload it again"):
        p.run(NEGATE, {"x": refused}, backend=None)


@pytest.mark.parametrize(
    ("scheme", "offset", "field", "code"),
    [
        *[("ckks", 73, struct.pack("<d", x), "malformed-object") for x in (0, -1, np.nan, np.inf)],
        ("ckks", 81, struct.pack("<Q", 2), "malformed-object"),
        ("bgv", 81, struct.pack("<Q", 0), "malformed-object"),
        ("bgv", 81, struct.pack("<Q", T), "out-of-range"),
        ("bgv", 73, struct.pack("<d", 2), "wrong-scheme"),
    ],
)
def test_a_damaged_scale_or_correction_factor_is_refused(scheme, offset, field, code):
    p = party(scheme, 64, BITS)
    data = saved(p.encrypt([1]))
    with pytest.raises(BadInputError) as caught:
        p.run(NEGATE, {"x": data[:offset] + field + data[offset + 8 :]}, backend=None)
    assert caught.value.code == code


class Pyfhel:
    """Stands in for Pyfhel, which does not install from a registry: its methods and its bytes."""

    __module__ = "Pyfhel.Pyfhel"

    def __init__(self, p):
        self.to_bytes_context = lambda: struct.pack("<iQ6id", 0, 6, *BITS, SCALE) + saved(p.parms)
        self.to_bytes_relin_key = lambda: saved(p.relin_keys)
        self.is_relin_key_empty, self.is_rotate_key_empty = lambda: False, lambda: True


class PyCtxt:
    __module__ = "Pyfhel.PyCtxt"

    def __init__(self, pyfhel, bytestring, scheme=None):
        self._pyfhel, self.to_bytes, self.mod_level = pyfhel, lambda: bytestring, 0


def test_pyfhels_result_says_how_many_primes_are_gone(p, local):
    he = Pyfhel(p)
    a, b = PyCtxt(he, saved(p.encrypt([6], 1))), PyCtxt(he, saved(p.encrypt([7])))
    product = getattr(local, p.scheme)(he).multiply(a, b)
    assert (product._pyfhel, product.mod_level) == (he, 2 if p.scheme == "ckks" else 1)
    assert same(p.decrypt(product.to_bytes())[0], 42)


def test_tenseals_saved_objects_come_back_saved(local):
    context = tenseal.context(tenseal.SCHEME_TYPE.CKKS, 4096, -1, [39, 30, 40], n_threads=1)
    context.global_scale = 2.0**30
    ckks = local.ckks(context.serialize())
    for kind, values, options in [
        (tenseal.CKKSVector, [1.0, 2.0], {}),
        (tenseal.CKKSTensor, [[1.0, 2.0], [3.0, 4.0]], {}),
        (tenseal.CKKSTensor, [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], {"batch": True}),
    ]:
        given = kind(context, values, **options)
        result = ckks.evaluate(ckks.input(given.serialize()) * 0.5 + [1, 2])
        found = (kind.load(context, result) + given).decrypt()
        found = found if isinstance(found, list) else np.reshape(found.raw, found.shape)
        assert np.allclose(found, 1.5 * np.array(values) + [1, 2], atol=1e-4)
    with pytest.raises(BadInputError, match="secret key"):
        summarize(context.serialize(save_secret_key=True), None)
