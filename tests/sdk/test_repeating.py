"""A product that `Local` repeats by its short way gives all that the long way gives."""

import warnings

import pytest
import seal

import ciphermill
from ciphermill_core.backends.native.ring import NativeRingEngine
from ciphermill_core.evaluator.evaluator import Evaluator

T = 65537


class Party:
    def __init__(self):
        parms = seal.EncryptionParameters(seal.scheme_type.bfv)
        parms.set_poly_modulus_degree(8192)
        parms.set_coeff_modulus(seal.CoeffModulus.BFVDefault(8192))
        parms.set_plain_modulus(T)
        self.context = seal.SEALContext(parms)
        maker = seal.KeyGenerator(self.context)
        self.relin_keys, self.secret = maker.create_relin_keys(), maker.secret_key()
        self._encoder = seal.BatchEncoder(self.context)
        self._encryptor = seal.Encryptor(self.context, maker.create_public_key())

    def encrypt(self, value):
        return self._encryptor.encrypt(self._encoder.encode([value]))

    def decrypt(self, ciphertext):
        plain = seal.Decryptor(self.context, self.secret).decrypt(ciphertext)
        return self._encoder.decode(plain)[0] % T


@pytest.fixture(scope="module")
def party():
    return Party()


@pytest.fixture
def local():
    return ciphermill.Local(threads=1)


@pytest.fixture
def fv(local, party):
    session = local.fv(party.context, party.relin_keys)
    session.multiply(party.encrypt(2), party.encrypt(3))
    return session


def test_a_repeat_skips_the_evaluator_and_gives_the_same_job(local, fv, party, monkeypatch):
    a, b = party.encrypt(5), party.encrypt(7)
    other = ciphermill.Local(threads=1)
    expected = other.fv(party.context, party.relin_keys).multiply(a, b)
    first = local.last_job
    monkeypatch.delattr(Evaluator, "evaluate")
    assert fv.multiply(a, b).to_string() == expected.to_string()
    assert party.decrypt(expected) == 35
    job = local.job(local.last_job)
    assert job.id != first.id
    assert job.metrics.compute_s != first.metrics.compute_s
    assert job.metrics.speedup == job.metrics.baseline_s / job.metrics.compute_s
    assert job.metrics.noise_budget_bits == other.last_job.metrics.noise_budget_bits


def test_a_chain_warns_at_the_same_product_either_way(local, fv, party):
    def chain(multiply):
        product, factor, seen = party.encrypt(2), party.encrypt(3), []
        for _ in range(8):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                product = multiply(product, factor)
            seen.append((local.last_job.metrics.noise_budget_bits, len(caught)))
        return seen

    def long_way(a, b):
        local.close()
        return fv.multiply_many([(a, b)])[0]

    short = chain(fv.multiply)
    assert short == chain(long_way)
    assert [short[0][1], short[-1][1]] == [0, 1]


def test_operands_of_another_form_take_the_long_way(fv, party):
    a, evaluator = party.encrypt(5), seal.Evaluator(party.context)
    assert party.decrypt(fv.multiply(a, evaluator.mod_switch_to_next(a))) == 25
    assert party.decrypt(fv.multiply(a, a)) == 25


def test_a_damaged_operand_or_a_secret_is_refused_by_name(fv, party):
    a, b = (party.encrypt(value).to_string() for value in (5, 7))
    for bad, code in (
        (b[:-8] + b"\xff" * 8, "out-of-range"),
        (party.secret.to_string(), "secret-key"),
    ):
        fv.multiply(a, b)
        with pytest.raises(ciphermill.InvalidInputError) as caught:
            fv.multiply(a, bad)
        assert caught.value.code == code


def test_a_fault_in_a_repeat_falls_back(local, fv, party, monkeypatch):
    monkeypatch.setattr(NativeRingEngine, "multiply_scaled", lambda *_: 1 / 0)
    assert party.decrypt(fv.multiply(party.encrypt(5), party.encrypt(7))) == 35
    assert local.last_job.metrics.backend == "gmpy2"
