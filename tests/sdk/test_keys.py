"""Coefficients, Galois keys by element and shapes in the SDK's keys, checked against SEAL."""

import random
from dataclasses import replace

import numpy as np
import pytest
import seal

from ciphermill import BgvKeys, CkksKeys, FvKeys, InvalidInputError, check_keys

N = 4096
ELEMENTS = [N + 1, N // 2 + 1, 5]


class Seal:
    """SEAL, holding a key set's secret."""

    def __init__(self, keys, folder):
        keys.save(folder)
        parms = seal.EncryptionParameters(seal.scheme_type.none)
        parms.load_bytes(keys.params)
        self.context = seal.SEALContext(parms)
        secret = self.context.from_secret_str((folder / "secret.key").read_bytes())
        self.decryptor = seal.Decryptor(self.context, secret)
        self.encryptor = seal.Encryptor(self.context, secret)

    def apply_galois(self, ciphertext, element, keys):
        loaded = self.context.from_cipher_str(bytes(ciphertext))
        galois_keys = self.context.from_galois_str(keys.galois_keys)
        return seal.Evaluator(self.context).apply_galois(loaded, element, galois_keys).to_string()


def polynomial(coefficients):
    """As SEAL writes one: in hexadecimal, highest degree first."""
    terms = [f"{c:X}x^{i}" if i else f"{c:X}" for i, c in enumerate(coefficients) if c]
    return " + ".join(reversed(terms))


@pytest.mark.parametrize("kind", [FvKeys, BgvKeys])
@pytest.mark.parametrize("t", [65537, 256, 1001])
def test_coefficients_pass_to_and_from_seal(tmp_path, kind, t):
    keys = kind.generate("seal-4096", t=t)
    theirs, values = Seal(keys, tmp_path), random.Random(t).choices(range(t), k=N)
    ours = theirs.context.from_cipher_str(bytes(keys.encrypt(values, coefficients=True)))
    assert theirs.decryptor.decrypt(ours).to_string() == polynomial(values)
    saved = theirs.encryptor.encrypt_symmetric(seal.Plaintext(polynomial(values))).to_string()
    assert keys.decrypt(saved, coefficients=True) == values


def test_a_ciphertext_knows_that_it_holds_coefficients():
    keys = FvKeys.generate("seal-4096")
    ciphertext = keys.encrypt([1, -2, 3], coefficients=True)
    assert keys.decrypt(ciphertext) == keys.decrypt(ciphertext, coefficients=True) == [1, 65535, 3]
    assert keys.decrypt(ciphertext, signed=True) == [1, -2, 3]
    assert keys.decrypt(keys.encrypt([7] * N), coefficients=True) == [7] + [0] * (N - 1)
    assert len(keys.decrypt(keys.encrypt([7]), coefficients=True)) == N
    with pytest.raises(InvalidInputError, match="4097 values do not fit in 4096 coefficients"):
        keys.encrypt([1] * (N + 1), coefficients=True)


@pytest.mark.parametrize("kind", [FvKeys, BgvKeys])
def test_seal_substitutes_with_our_keys_by_element(tmp_path, kind):
    keys = kind.generate("seal-4096", t=1001, galois_elements=ELEMENTS[:1])
    keys.add_galois_elements(np.array(ELEMENTS))
    theirs, values = Seal(keys, tmp_path), random.Random(0).choices(range(1001), k=N)
    for element in ELEMENTS:
        expected = [0] * N
        for degree, value in enumerate(values):
            wraps, place = divmod(degree * element, N)
            expected[place] = (-1) ** wraps * value % 1001
        moved = theirs.apply_galois(keys.encrypt(values, coefficients=True), element, keys)
        assert keys.decrypt(moved, coefficients=True) == expected


def test_ckks_keys_by_element_join_those_by_rotation(tmp_path):
    keys = CkksKeys.generate("ckks-8192", rotations=[1], galois_elements=[9])
    check_keys(keys)
    theirs, ciphertext = Seal(keys, tmp_path), keys.encrypt([1, 2, 3])
    for element, first in ((3, 2), (9, 3)):
        moved = theirs.apply_galois(ciphertext, element, keys)
        assert keys.decrypt(moved)[0] == pytest.approx(first, abs=1e-3)


@pytest.mark.parametrize(
    ("elements", "words"),
    [
        ([3, 4], "element 4 is not an odd number from 1 to 8191"),
        ([-1], "element -1 is not"),
        ([8193], "element 8193 is not"),
        ([3.0], "must be an integer, not float"),
        (3, "a list of integers, not int"),
        ("all", "a list of integers, not str"),
    ],
)
def test_a_wrong_element_is_named_and_adds_no_key(elements, words):
    keys = FvKeys.generate("seal-4096")
    with pytest.raises(InvalidInputError, match=words):
        keys.add_galois_elements(elements)
    assert keys.galois_keys is None


@pytest.mark.parametrize("kind", [FvKeys, BgvKeys, CkksKeys])
def test_primes_of_given_sizes_are_seals(kind):
    sizes, name = [27, 28, 27, 27], "ckks-4096" if kind is CkksKeys else "seal-4096"
    keys = kind.generate(name, prime_bits=sizes)
    parms = seal.EncryptionParameters(seal.scheme_type.none)
    parms.load_bytes(keys.params)
    ours, seals = parms.coeff_modulus(), seal.CoeffModulus.Create(N, sizes)
    assert [prime.value() for prime in ours] == [prime.value() for prime in seals]
    assert keys.decrypt(keys.encrypt([1, 2])) == pytest.approx([1, 2], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "sizes", "words"),
    [
        ("seal-4096", [], "1 to 64 primes, not 0"),
        ("seal-4096", [30, 61], "2 to 60 bits, not 61"),
        ("seal-4096", [30, 12], "only 0 primes of 12 bits"),
        ("seal-4096", 30, "`prime_bits` must be a list"),
        ("hepcloud-toy", [30, 30], "the primes are fixed"),
    ],
)
def test_impossible_sizes_of_primes_are_named(name, sizes, words):
    with pytest.raises(InvalidInputError, match=words):
        FvKeys.generate(name, prime_bits=sizes)


def test_an_array_decrypts_in_its_shape():
    fv, ckks = FvKeys.generate("seal-4096"), CkksKeys.generate("ckks-4096")
    rows = [[1, -2, 3], [4, 5, -6]]
    exact, close = (replace(k.encrypt(np.ravel(rows)), _shape=(2, 3)) for k in (fv, ckks))
    assert fv.decrypt(exact, signed=True) == rows
    assert np.round(ckks.decrypt(close), 2).tolist() == rows
