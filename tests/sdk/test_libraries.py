"""Objects of seal-python, TenSEAL and Pyfhel go in, and the same kinds come out."""

import struct

import httpx
import numpy as np
import pytest
import seal
import tenseal

import ciphermill
from tests.support.seal import SealSession, session

T = 1032193


@pytest.fixture(scope="module")
def context():
    context = tenseal.context(tenseal.SCHEME_TYPE.BFV, 8192, T)
    context.generate_galois_keys()
    return context


@pytest.fixture(scope="module")
def fv(url, context):
    with ciphermill.Client(url) as client:
        yield client.fv(context)


def test_a_seal_user_gets_a_product(client):
    s = session()
    a, b = (s.encrypt(values) for values in ([1, 2, 3], [4, 5, 6]))
    product = client.fv(s.context, s.relin_keys).multiply(s.load(a), s.load(b))
    assert isinstance(product, seal.Ciphertext)
    assert s.decrypt(product.to_string())[:4] == [4, 10, 18, 0]
    assert s.budget(product.to_string()) >= s.budget(s.multiply(a, b)) - 2
    assert client.last_job.op == "fv.multiply"


def test_seals_files_give_bytes(client, tmp_path):
    s = session()
    s.parms.save(str(tmp_path / "params"))
    s.relin_keys.save(str(tmp_path / "relin"))
    s.load(s.encrypt([7])).save(str(tmp_path / "x"))
    fv = client.fv(tmp_path / "params", str(tmp_path / "relin"))
    assert s.decrypt(fv.multiply(tmp_path / "x", tmp_path / "x"))[0] == 49


def test_a_circuit_runs_on_just_the_rotations_that_it_lists(client):
    s = session(8192)
    x, w = s.random_values(1), s.random_values(2)

    def circuit(fv):
        return (fv.input(s.load(s.encrypt(x))) * fv.plain(s.encode(w)) + 5).rotate_rows(-3).sum()

    needed = circuit(client.fv(s.context)).rotations()
    assert needed == [-3, 0, *(1 << i for i in range(12))]
    fv = client.fv(s.context, galois_keys=s.galois_keys(needed))
    result = fv.evaluate(circuit(fv)).to_string()
    assert s.decrypt(result)[0] == sum(a * b + 5 for a, b in zip(x, w, strict=True)) % s.t
    assert 0 <= s.budget(result) - client.last_job.metrics.noise_budget_bits < 20


@pytest.mark.long
def test_the_largest_galois_keys(client, tmp_path):
    s, path = SealSession(32768), tmp_path / "galois"
    s.galois_keys().save(str(path))
    assert path.stat().st_size > 3.5e9
    fv, x = client.fv(s.context, galois_keys=path), s.random_values()
    assert s.decrypt(fv.evaluate(fv.input(s.encrypt(x)).sum()))[0] == sum(x) % s.t


def test_a_plaintext_in_ntt_form_is_taken_but_a_secret_key_is_not(client):
    s = session()
    x, plain = s.load(s.encrypt([2, 3])), s.encode([10, 100])
    s.evaluator.transform_to_ntt_inplace(plain, x.parms_id())
    fv = client.fv(s.context)
    assert s.decrypt(fv.evaluate(fv.input(x) * fv.plain(plain)).to_string())[:2] == [20, 300]
    for secret in (s.keygen.secret_key(), s.secret_bytes):
        with pytest.raises(ciphermill.InvalidInputError, match="secret key"):
            fv.plain(secret)


@pytest.mark.parametrize("length", [1, 3, 4097, 8192, 9000])
def test_a_tenseal_vector_keeps_its_length(fv, context, length):
    values = [i % 7 + 1 for i in range(length)]
    weights = [i % 3 - 1 for i in range(length)]
    x = fv.input(tenseal.bfv_vector(context, values))
    mixed, total, centred = fv.evaluate_many([x * x - x * weights + 2, x.sum(), x - x.sum()])
    assert mixed.decrypt() == [v * v - v * w + 2 for v, w in zip(values, weights, strict=True)]
    assert total.decrypt() == [sum(values)]
    assert centred.decrypt() == [v - sum(values) for v in values]


def test_tenseal_goes_on_computing_with_a_result(fv, context):
    x = tenseal.bfv_vector(context, [1, 2, 3])
    square = fv.multiply(x, x)
    assert (square * x + [1, 1, 1]).decrypt() == [2, 9, 28]
    assert square.sum().decrypt() == [14]


def test_a_tenseal_tensor_keeps_its_shape(fv, context):
    x = fv.input(tenseal.bfv_tensor(context, [[1, 2], [3, 4]]))
    squares, total = fv.evaluate_many([x * x + 1, x.sum()])
    assert squares.decrypt().tolist() == [[2, 5], [10, 17]]
    assert total.decrypt().tolist() == [4, 6]


def test_tenseals_secret_key_never_leaves(url, context, monkeypatch):
    sent, send = [], httpx.Client.send

    def recorded(self, request, **options):
        sent.append(request.read())
        return send(self, request, **options)

    monkeypatch.setattr(httpx.Client, "send", recorded)
    private = tenseal.context(tenseal.SCHEME_TYPE.BFV, 4096, T)
    saved, x = private.serialize(save_secret_key=True), tenseal.bfv_vector(private, [3])
    with ciphermill.Client(url) as client:
        product = client.fv(saved).multiply(x.serialize(), x.serialize())
        assert tenseal.bfv_vector_from(private, product).decrypt() == [9]
        with pytest.raises(ciphermill.InvalidInputError, match="secret key"):
            client.upload(saved)
    secret = private.serialize(False, True, False, False)[-200:]
    assert secret in saved
    assert sum(map(len, sent)) > 100_000
    assert not any(secret in body for body in sent)


def test_ckks_is_named(client, fv):
    ckks = tenseal.context(tenseal.SCHEME_TYPE.CKKS, 4096, coeff_mod_bit_sizes=[40, 20, 40])
    ckks.global_scale = 2**20
    with pytest.raises(ciphermill.InvalidInputError, match="CKKS"):
        client.fv(ckks)
    with pytest.raises(ciphermill.InvalidInputError, match="CKKS"):
        fv.input(tenseal.ckks_vector(ckks, [1.5]))


class Pyfhel:
    """Stands in for Pyfhel, which does not install from a registry: its methods and its bytes."""

    __module__ = "Pyfhel.Pyfhel"

    def __init__(self, s):
        self.s = s

    def to_bytes_context(self):
        return struct.pack("<iQ3id", 128, 3, 36, 36, 37, 1.0) + self.s.params_bytes

    def is_relin_key_empty(self):
        return False

    def is_rotate_key_empty(self):
        return True

    def to_bytes_relin_key(self):
        return self.s.relin_bytes

    def to_bytes_secret_key(self):
        return self.s.secret_bytes


class PyCtxt:
    __module__ = "Pyfhel.PyCtxt"

    def __init__(self, pyfhel, bytestring, scheme=None):
        self._pyfhel, self.data = pyfhel, bytestring

    def to_bytes(self):
        return self.data


def test_pyfhels_interface_and_format(client):
    s = session()
    he = Pyfhel(s)
    ciphermill.check_keys(he)
    product = client.fv(he).multiply(PyCtxt(he, s.encrypt([6])), PyCtxt(he, s.encrypt([7])))
    assert product._pyfhel is he
    assert s.decrypt(product.data)[0] == 42


def test_the_self_check_finds_keys_under_another_secret():
    ours, theirs = session(), SealSession()
    secret = ours.keygen.secret_key()
    ciphermill.check_keys(tenseal.context(tenseal.SCHEME_TYPE.BFV, 4096, T))
    ciphermill.check_keys(
        ours.context, secret, relin_keys=ours.relin_keys, galois_keys=ours.galois_keys([1, 0])
    )
    with pytest.raises(ciphermill.InvalidInputError, match="relinearisation keys were not made"):
        ciphermill.check_keys(ours.context, secret, relin_keys=theirs.relin_keys)
    with pytest.raises(ciphermill.InvalidInputError, match="Galois key for element 3 was not"):
        ciphermill.check_keys(ours.context, secret, galois_keys=theirs.galois_keys([1]))


def test_seal_works_with_the_sdks_own_keys(tmp_path):
    keys = ciphermill.FvKeys.generate("seal-4096", rotations=[1])
    keys.save(tmp_path)
    s = session()
    secret, relin, galois = seal.SecretKey(), seal.RelinKeys(), seal.GaloisKeys()
    public = seal.PublicKey()
    for key, name in ((secret, "secret"), (relin, "relin"), (galois, "galois"), (public, "public")):
        key.load(s.context, str(tmp_path / f"{name}.key"))
    theirs = seal.Encryptor(s.context, public).encrypt(s.encode([4, 5, 6]))
    product = s.evaluator.multiply(s.load(bytes(keys.encrypt([1, 2, 3]))), theirs)
    s.evaluator.relinearize_inplace(product, relin)
    moved = s.evaluator.rotate_rows(product, 1, galois)
    assert keys.decrypt(moved.to_string())[:3] == [10, 18, 0]
    decryptor = seal.Decryptor(s.context, secret)
    assert np.array_equal(s.encoder.decode(decryptor.decrypt(moved))[:3], [10, 18, 0])
    assert keys.noise_budget(moved.to_string()) == decryptor.invariant_noise_budget(moved)
