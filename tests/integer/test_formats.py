"""Stored keys and ciphertexts, whole and damaged."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciphermill_core.errors import BadInputError
from ciphermill_core.integer import formats
from tests.support.integers import altered, keys, number, tensor


def saved(scheme="cnt"):
    secret, public = keys(scheme)
    return {
        "secret_key": formats.save_secret_key(secret),
        "public_key": formats.save_public_key(public),
        "ciphertext": formats.save_ciphertext(secret.encrypt(1, public.x0)),
    }


def load(kind, data):
    if kind == "ciphertext":
        return formats.load_ciphertext(data, keys()[1])
    return getattr(formats, f"load_{kind}")(data)


@pytest.mark.parametrize("scheme", ["cnt", "cmnt"])
def test_objects_round_trip_with_the_documented_tensors(scheme):
    (secret, public), data = keys(scheme), saved(scheme)
    assert formats.load_secret_key(data["secret_key"]) == secret
    assert formats.load_public_key(data["public_key"]).fingerprint == public.fingerprint
    assert secret.decrypt(formats.load_ciphertext(data["ciphertext"], public)) == 1
    assert number(tensor(data["secret_key"], "p")) == secret.p
    assert number(tensor(data["public_key"], "x0")) == public.x0
    assert tensor(data["ciphertext"], "c").dtype == np.uint8
    assert str(secret.p) not in repr(secret)


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        ("secret_key", {"p": np.full(124, 15, np.uint8)}, "not a prime"),
        ("public_key", {"x0": np.ones(5, np.uint8)}, "x0 is not an odd number"),
        ("public_key", {"seed": np.zeros(16, np.uint8)}, "fingerprint"),
        ("public_key", {"delta": np.zeros((3, 3), np.uint8)}, "shape"),
        ("public_key", {"y": None}, "no tensor y"),
        ("public_key", {"check_prime": np.array([2**60], np.uint64)}, "check_prime"),
        ("public_key", {"metadata": {"params": "huge"}}, "not 'huge'"),
        ("public_key", {"metadata": {"format_version": "2"}}, "version 2"),
        ("ciphertext", {"c": np.full(18432, 255, np.uint8)}, "not below"),
        ("ciphertext", {"c": np.full(18433, 255, np.uint8)}, "allows 147456"),
        ("ciphertext", {"c": np.ones(4, np.float32)}, "float32"),
        ("ciphertext", {"c": np.ones((2, 2), np.uint8)}, "shape"),
        ("ciphertext", {"metadata": {"noise_bits": "nan"}}, "noise_bits"),
        ("ciphertext", {"metadata": {"noise_bits": "-1"}}, "noise_bits"),
        ("ciphertext", {"metadata": {"key": "0" * 32}}, "made under cnt toy key 0000"),
        ("ciphertext", {"metadata": {"params": "small"}}, "made under cnt small"),
    ],
)
def test_a_damaged_object_is_refused_with_its_cause(kind, change, cause):
    with pytest.raises(BadInputError, match=cause):
        load(kind, altered(saved()[kind], **change))


def test_an_object_of_another_kind_or_scheme_is_refused():
    for data, code in (
        (saved()["secret_key"], "secret-key"),
        (saved()["ciphertext"], "wrong-kind"),
        (saved("cmnt")["public_key"], "wrong-kind"),
        (saved()["public_key"][:-1], "truncated"),
        (saved()["public_key"] * 2, "trailing-data"),
        (b"", "unknown-format"),
    ):
        with pytest.raises(BadInputError) as refusal:
            formats.load_public_key(data, "cnt")
        assert refusal.value.code == code


@given(st.integers(0, 7), st.floats(0, 1, exclude_max=True))
def test_no_flipped_bit_changes_a_public_key_unnoticed(bit, share):
    data = bytearray(saved()["public_key"])
    data[int(share * len(data))] ^= 1 << bit
    with pytest.raises(BadInputError):
        formats.load_public_key(data)
