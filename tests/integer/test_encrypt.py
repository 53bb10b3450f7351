"""Keys and encryption against the schemes' formulas, in Python's integers."""

import math
from dataclasses import replace
from fractions import Fraction

import gmpy2
import numpy as np
import pytest

from ciphermill_core.backends.gmp.integer import GmpIntegerEngine
from ciphermill_core.bigint import stream
from ciphermill_core.control import Control
from ciphermill_core.errors import BackendFaultError, BadInputError
from ciphermill_core.integer import cmnt, cnt, formats
from ciphermill_core.integer.keygen import generate_keys, unsafe_keys_for_timing
from ciphermill_core.integer.params import CMNT, CNT, named_params
from ciphermill_core.integer.plain import parse_bits
from tests.support.integers import CPU, bits_of, centred, chi, elements_of, engine, keys, number

SCHEMES = {"cnt": cnt, "cmnt": cmnt}


@pytest.fixture
def drawn(monkeypatch):
    """Records the multipliers that reach an engine, and each r."""
    record = {"multipliers": [], "r": []}
    random_noise = stream.random_noise

    def noise(bits):
        record["r"].append(random_noise(bits))
        return record["r"][-1]

    def watch(watched):
        sums = watched.corrected_sums

        def corrected_sums(terms, corrections, multipliers, control):
            record["multipliers"] += [list(map(number, row)) for row in multipliers]
            return sums(terms, corrections, multipliers, control)

        monkeypatch.setattr(watched, "corrected_sums", corrected_sums)
        monkeypatch.setattr(stream, "random_noise", noise)
        return record

    return watch


@pytest.mark.parametrize("name", CPU)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_key_has_the_published_form(scheme, name):
    params, shares = named_params(scheme, "toy"), []
    secret, public = generate_keys(params, engine(name), shares.append)
    p, (x0, xs) = int(secret.p), elements_of(public)
    assert (p.bit_length(), x0.bit_length(), x0 % p) == (params.eta, params.gamma, 0)
    assert gmpy2.is_prime(p)
    assert gmpy2.gcd(x0, gmpy2.primorial(10**5)) == 1
    zeros = xs[: params.tau] if scheme == "cnt" else xs
    assert 2 ** (params.rho - 2) < max(abs(centred(x, p)) for x in zeros) < 2**params.rho
    # Without the random multiple of p, no correction would be longer than p.
    longest = max(number(delta) for delta in public.corrections).bit_length()
    assert longest >= params.eta + params.security_bits - 1
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_the_secret_bits_choose_ys_that_sum_to_the_reciprocal_of_p():
    secret, public = keys()
    params, p = public.params, int(secret.p)
    noises = [centred(x, p) for x in elements_of(public)[1][params.tau :]]
    assert max(map(abs, noises)) < 2 ** (params.rho + 1)
    chosen = [i for i, noise in enumerate(noises) if noise % 2]
    assert [i // 10 for i in chosen] == list(range(15))
    ys = [chi(public.seed, params.elements + i, params.kappa + 1) for i in chosen]
    total = Fraction(sum(ys, int(public.y_offset)) % 2 ** (params.kappa + 1), 2**params.kappa)
    assert abs(total - Fraction(1, p)) < Fraction(1, 2**params.kappa)


@pytest.mark.parametrize("name", CPU)
@pytest.mark.parametrize("low_weight", [False, True])
def test_cnt_follows_its_formula(name, low_weight, drawn):
    _, public = keys()
    (x0, xs), record = elements_of(public), drawn(engine(name))
    [c] = cnt.encrypt(engine(name), public, [1], Control(), low_weight=low_weight)
    [bs], [r] = record["multipliers"], record["r"]
    assert c.value == (1 + 2 * r + 2 * sum(map(int.__mul__, bs, xs))) % x0
    assert (len(set(bs)), max(bs).bit_length() in range(930, 937)) == (158, True)
    assert 936 + 26 + 8 - 40 < r.bit_length() <= 936 + 26 + 8
    weights = {b.bit_count() for b in bs}
    assert weights == {15} if low_weight else min(weights) > 350


@pytest.mark.parametrize("name", CPU)
def test_cmnt_follows_its_formula(name, drawn):
    _, public = keys("cmnt")
    (x0, xs), record = elements_of(public), drawn(engine(name))
    [c] = cmnt.encrypt(engine(name), public, [1], Control())
    bs, [r] = record["multipliers"], record["r"]
    total = sum(xs[i] * sum(map(int.__mul__, bs[i], xs[12:])) for i in range(12))
    assert c.value == (1 + 2 * r + 2 * total) % x0
    assert (np.shape(bs), np.max(bs).item().bit_length()) == ((12, 12), 42)
    assert 4 * 42 - 40 < r.bit_length() <= 4 * 42


ENCRYPTIONS = [("cnt", {}), ("cnt", {"low_weight": True}), ("cmnt", {})]


def repeated_multipliers(scheme, options, name, drawn, calls):
    """How many multipliers were drawn before, in a call for each of these counts of bits."""
    public, record = keys(scheme)[1], drawn(engine(name))
    for count in calls:
        list(SCHEMES[scheme].encrypt(engine(name), public, [1] * count, Control(), **options))
    multipliers = [b for row in record["multipliers"] for b in row]
    assert len(multipliers) == sum(calls) * (158 if scheme == "cnt" else 12 * 12)
    assert len(set(record["r"])) == sum(calls)
    return len(multipliers) - len(set(multipliers))


@pytest.mark.parametrize("name", CPU)
@pytest.mark.parametrize(("scheme", "options"), ENCRYPTIONS)
def test_every_bit_of_every_call_has_its_own_multipliers(scheme, options, name, drawn, monkeypatch):
    monkeypatch.setattr(cnt, "BITS_PER_PASS", 2)
    assert repeated_multipliers(scheme, options, name, drawn, calls=[4, 4]) == 0


@pytest.mark.parametrize("calls", [[2], [1, 1]], ids=["between bits", "between calls"])
@pytest.mark.parametrize(("scheme", "options"), ENCRYPTIONS)
def test_a_fixed_row_of_multipliers_is_noticed(scheme, options, calls, drawn, monkeypatch):
    """Such ciphertexts decrypt well, and the difference of two gives their bits away."""
    keys(scheme)
    owner, name = (cnt, "_low_weight_numbers") if options else (stream, "random_numbers")
    draw, first_row = getattr(owner, name), []

    def fixed(shape, size):
        numbers = draw(shape, size)
        if len(shape) == 2:
            first_row.append(numbers[0].copy())
            numbers = np.stack([first_row[0]] * shape[0])
        return numbers

    monkeypatch.setattr(owner, name, fixed)
    assert repeated_multipliers(scheme, options, "gmpy2", drawn, calls) >= 158


@pytest.mark.parametrize(
    ("scheme", "size", "name", "count"),
    [
        ("cnt", "toy", "gmpy2", 5),
        ("cnt", "toy", "native", 130),
        ("cnt", "small", "native", 5),
        ("cmnt", "toy", "gmpy2", 5),
        ("cmnt", "toy", "native", 20),
        pytest.param("cmnt", "small", "native", 5, marks=pytest.mark.long),
    ],
)
def test_bits_come_back_with_noise_near_its_bound(scheme, size, name, count):
    secret, public = keys(scheme, size)
    bits, control = [bin(i).count("1") % 2 for i in range(count)], Control()
    ciphertexts = list(SCHEMES[scheme].encrypt(engine(name), public, bits, control))
    assert bits_of(secret, ciphertexts) == list(map(secret.decrypt, ciphertexts)) == bits
    assert len({c.value for c in ciphertexts}) == count
    assert 0 <= ciphertexts[0].noise_bits - max(map(secret.noise_bits, ciphertexts)) < 8
    assert control.progress == 1


@pytest.mark.parametrize("size", ["medium", "large"])
def test_the_longest_numbers_with_a_few_terms(size):
    """Whole keys of these sizes are in test_full_sizes.py."""
    secret, public = unsafe_keys_for_timing(replace(CNT[size], tau=66, secret_bits=15), engine())
    for bits, low_weight in ([1], False), ([0, 1, 1], False), ([1], True):
        found = cnt.encrypt(engine(), public, bits, Control(), low_weight=low_weight)
        assert list(map(secret.decrypt, found)) == bits
    secret, public = unsafe_keys_for_timing(replace(CMNT[size], beta=3), engine())
    assert list(map(secret.decrypt, cmnt.encrypt(engine(), public, [1, 0], Control()))) == [1, 0]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_owner_encrypts_with_little_noise(scheme):
    secret, public = keys(scheme)
    ciphertexts = [secret.encrypt(bit, public.x0) for bit in [0, 1] * 20]
    assert bits_of(secret, ciphertexts) == [0, 1] * 20
    assert 0 <= ciphertexts[0].noise_bits - max(map(secret.noise_bits, ciphertexts)) < 2
    assert all(public.x0 >> 40 < c.value < public.x0 for c in ciphertexts)


class _OneBitOff(GmpIntegerEngine):
    def seeded_sums(self, *args):
        return [total.bit_flip(9999) for total in super().seeded_sums(*args)]


@pytest.mark.parametrize("wrong", [(1, 0), (0, 1 << 9999)], ids=["quotient", "remainder"])
def test_a_wrong_reduction_is_caught(wrong):
    class Wrong(GmpIntegerEngine):
        def divided_sums(self, *args):
            return [(q ^ wrong[0], r ^ wrong[1]) for q, r in super().divided_sums(*args)]

    with pytest.raises(BackendFaultError):
        list(cnt.encrypt(Wrong(), keys()[1], [1], Control()))


@pytest.mark.parametrize("name", CPU)
@pytest.mark.parametrize("width", [1, 4, 117, 320])
def test_the_checks_residues_of_the_largest_multipliers(name, width):
    count, prime = 8000, 2**61 - 1
    multipliers = np.full((3, count, width), 255, np.uint8)
    multipliers[1, :, 0] = 7
    # A damaged key can hold any word as a residue.
    for residue in prime - 1, 2**64 - 1:
        expected = [count * residue * number(row[0]) % prime for row in multipliers]
        residues = np.full(count, residue, np.uint64)
        assert engine(name).sum_residues(residues, multipliers, prime) == expected


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_wrong_sum_is_blamed_on_the_backend_or_the_key(scheme):
    _, public = keys(scheme)
    with pytest.raises(BackendFaultError):
        list(SCHEMES[scheme].encrypt(_OneBitOff(), public, [1], Control()))
    residues = public.residues.copy()
    residues[5] ^= np.uint64(1)
    forged = formats.load_public_key(formats.save_public_key(replace(public, residues=residues)))
    with pytest.raises(BadInputError, match="element 5"):
        list(SCHEMES[scheme].encrypt(engine(), forged, [1], Control()))


def test_bad_bits_are_named_by_place_and_never_repeated():
    assert parse_bits("0110") == [0, 1, 1, 0]
    for text, cause in ("", "no bits"), ("0110 1", "character 5"), ("0110\n", "character 5"):
        with pytest.raises(BadInputError, match=cause) as refusal:
            parse_bits(text)
        assert "0110" not in str(refusal.value)


def test_a_damaged_ciphertext_is_not_decrypted():
    secret, public = keys()
    ciphertext = secret.encrypt(1, public.x0)
    flipped = ciphertext.value.bit_flip(math.isqrt(10**9))
    with pytest.raises(BadInputError, match="damaged"):
        secret.decrypt(replace(ciphertext, value=flipped))
