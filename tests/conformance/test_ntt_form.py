"""Every backend's engine for NTT form against Microsoft SEAL's CKKS and BGV, bit for bit."""

import functools
import math
import struct

import numpy as np
import pytest
import seal

from ciphermill_core.control import Control
from ciphermill_core.errors import CancelledError, UnsupportedError
from ciphermill_core.ring import ntt
from ciphermill_core.ring.params import RingParams
from tests.support.backends import CPU, backend

# n, the sizes of the primes with the special one last, and BGV's t or None for CKKS.
SETS = [
    (name, parameters)
    for name in CPU
    for parameters in [
        (1024, (60, 40, 40, 60), None),
        (1024, (30, 49, 50, 60, 51, 20), None),
        (1024, (43, 43, 44, 44), 65537),
        (1024, (60, 49, 50, 55, 60), 2**59 - 1),
        (1024, (30, 60, 45, 30), 2),
    ]
] + [("fpga-sim", (1024, (32, 20, 31, 32), t)) for t in (None, 65537)]
SCALE = 2.0**4


class Oracle:
    """SEAL under one key. Words are cut from its bytes, without our formats."""

    def __init__(self, n, bits, t):
        self.n, self.t = n, t
        parms = seal.EncryptionParameters(seal.scheme_type.bgv if t else seal.scheme_type.ckks)
        parms.set_poly_modulus_degree(n)
        # The overlay's primes are 1 modulo 8192.
        parms.set_coeff_modulus(seal.CoeffModulus.Create(max(n, 4096), list(bits)))
        if t:
            parms.set_plain_modulus(t)
        self.context = seal.SEALContext(parms, True, seal.sec_level_type.none)
        self.keygen, self.evaluator = seal.KeyGenerator(self.context), seal.Evaluator(self.context)
        self.encryptor = seal.Encryptor(self.context, self.keygen.create_public_key())
        self.relin_keys = self.keygen.create_relin_keys()
        self.galois_keys = self.keygen.create_galois_keys()
        self.params = params = RingParams()
        *primes, params.special_prime = (prime.value() for prime in parms.coeff_modulus())
        params.n, params.m, params.primes, params.digit_primes = n, 2 * n, tuple(primes), 1
        self.rng = np.random.default_rng(n + sum(bits))

    def plaintext(self):
        """A random plaintext, and the words that `load_factor` takes for it."""
        if self.t is None:
            plain = seal.CKKSEncoder(self.context).encode(self.rng.normal(0, 99, 512), SCALE)
            return plain, last_words(plain.to_bytes(), (self.params.top_level, self.n))
        words = self.rng.integers(0, self.t, self.n, np.uint64)
        terms = [f"{word:X}x^{i}" for i, word in enumerate(words.tolist()) if word]
        return seal.Plaintext(" + ".join(reversed(terms)).removesuffix("x^0")), words

    def constant(self, value):
        if self.t is None:
            return seal.CKKSEncoder(self.context).encode(value / SCALE, SCALE)
        return seal.Plaintext(f"{value % self.t:X}")

    def encrypt(self, level=None):
        ciphertext = self.encryptor.encrypt(self.plaintext()[0])
        while level and ciphertext.coeff_modulus_size() > level:
            self.evaluator.mod_switch_to_next_inplace(ciphertext)
        return ciphertext

    def divide(self, ciphertext):
        if self.t:
            return self.evaluator.mod_switch_to_next(ciphertext)
        ciphertext.scale(SCALE * self.params.primes[ciphertext.coeff_modulus_size() - 1])
        return self.evaluator.rescale_to_next(ciphertext)

    def words(self, ciphertext):
        shape = (ciphertext.size(), ciphertext.coeff_modulus_size(), self.n)
        return last_words(ciphertext.to_string(), shape)

    def phase(self, words):
        """The centred integers of c0 + c1·s, from a ciphertext's words."""
        n, primes = self.n, self.params.primes[: words.shape[1]]
        key = self.keygen.secret_key().to_string()
        secret = last_words(key, (len(self.params.key_primes), n))[: len(primes)]
        c0, c1 = words.astype(object)
        spectra = (c0 + c1 * secret.astype(object)) % np.array(primes, object)[:, None]
        rows, q = ntt.inverse(spectra.astype(np.uint64), primes), math.prod(primes)
        weights = [q // p * pow(q // p, -1, p) for p in primes]
        return (np.array(weights, object) @ rows.astype(object) + q // 2) % q - q // 2

    def key_words(self, keys, entry):
        # Past the header, the id and the count, each entry is a count and so many objects.
        data, offset = keys.to_string(), 16 + 32 + 8
        for _ in range(entry + 1):
            [count], digits = struct.unpack_from("<Q", data, offset), []
            offset += 8
            for _ in range(count):
                offset += struct.unpack_from("<Q", data, offset + 8)[0]
                digits.append(last_words(memoryview(data)[:offset], (2, count + 1, self.n)))
        return np.stack(digits)


def last_words(data, shape):
    return np.frombuffer(data[-8 * np.prod(shape) :], np.uint64).reshape(shape).copy()


oracle = functools.cache(Oracle)


class Rig:
    """A backend beside SEAL."""

    def __init__(self, name, parameters):
        self.seal = oracle(*parameters)
        self.evaluator, self.top = self.seal.evaluator, self.seal.params.top_level
        self.ring = backend(name).ring(self.seal.params)
        self.engine = self.ring.ntt_form(self.seal.t)
        self.key = self.engine.load_key(self.seal.key_words(self.seal.relin_keys, 0))

    def load(self, ciphertext):
        words = self.seal.words(ciphertext)
        words.flags.writeable = False
        return self.engine.load(words)

    def check(self, value, ciphertext):
        words = self.seal.words(ciphertext)
        assert (value.parts, value.level, value.form) == (*words.shape[:2], "ntt")
        assert np.array_equal(self.engine.store(value), words)


@pytest.fixture(scope="module", params=SETS, ids=str)
def rig(request):
    return Rig(*request.param)


def test_transforms(rig):
    x = rig.seal.encrypt()
    coefficients = rig.seal.words(rig.evaluator.transform_from_ntt(x))
    assert np.array_equal(rig.engine.store_coefficients(rig.load(x)), coefficients)
    rig.check(rig.engine.load_coefficients(coefficients), x)


def test_sums(rig):
    x, y = rig.seal.encrypt(), rig.seal.encrypt()
    longer = rig.evaluator.square(y)
    longer.scale(x.scale())
    rig.check(rig.engine.negate(rig.load(x)), rig.evaluator.negate(x))
    for a, b in [(x, y), (x, longer), (longer, x)]:
        rig.check(rig.engine.add(rig.load(a), rig.load(b)), rig.evaluator.add(a, b))
        rig.check(rig.engine.subtract(rig.load(a), rig.load(b)), rig.evaluator.sub(a, b))


def test_plaintexts(rig):
    xs = [rig.seal.encrypt() for _ in range(3)]
    plains, words = zip(*(rig.seal.plaintext() for _ in xs), strict=True)
    factors = [rig.engine.load_factor(each, rig.seal.t, rig.top) for each in words]
    values = list(map(rig.load, xs))
    rig.check(rig.engine.add(values[0], factors[0]), rig.evaluator.add_plain(xs[0], plains[0]))
    sums = rig.engine.dot(values, [factors, factors[::-1]], Control())
    for total, row in zip(sums, [plains, plains[::-1]], strict=True):
        rig.check(total, rig.evaluator.add_many(list(map(rig.evaluator.multiply_plain, xs, row))))


def test_a_factor_serves_lower_levels(rig):
    x, (plain, words) = rig.evaluator.square(rig.seal.encrypt(2)), rig.seal.plaintext()
    factor = rig.engine.load_factor(words, rig.seal.t, rig.top)
    if rig.seal.t is None:
        rig.evaluator.mod_switch_to_inplace(plain, x.parms_id())
    [product] = rig.engine.dot([rig.load(x)], [[factor]], Control())
    rig.check(product, rig.evaluator.multiply_plain(x, plain))


def test_constants(rig):
    x, q = rig.seal.encrypt(), rig.seal.params.modulus(rig.top)
    # SEAL centres a BGV plaintext, and -1 is all that t = 2 has.
    for value in (-1,) if rig.seal.t == 2 else (-1234, 4321):
        plain = rig.seal.constant(value)
        for constant in (value, value - 5 * q):
            product = rig.engine.multiply_constant(rig.load(x), constant)
            rig.check(product, rig.evaluator.multiply_plain(x, plain))
            total = rig.engine.add_constant(rig.load(x), constant)
            rig.check(total, rig.evaluator.add_plain(x, plain))


def test_products_at_every_level(rig):
    for level in range(rig.top, 0, -1):
        x, y = rig.seal.encrypt(level), rig.seal.encrypt(level)
        a, b = rig.load(x), rig.load(y)
        sums = [[(a, b)], [(a, a)], [(a, b), (b, b), (a, a)]]
        xy, xx, yy = rig.evaluator.multiply(x, y), rig.evaluator.square(x), rig.evaluator.square(y)
        whole = [xy, xx, rig.evaluator.add_many([xy, yy, xx])]
        short = [rig.evaluator.relinearize(product, rig.seal.relin_keys) for product in whole]
        rig.check(rig.engine.relinearize([rig.load(xy)], rig.key, Control())[0], short[0])
        for key, expected in [(None, whole), (rig.key, short)]:
            control = Control()
            control.begin(len(sums))
            for pair in zip(rig.engine.multiply(sums, key, control), expected, strict=True):
                rig.check(*pair)
            assert control.progress == 1
            if level > 1:
                [lower] = rig.engine.multiply(sums[:1], key, Control(), switch_down=True)
                rig.check(lower, rig.seal.divide(expected[0]))


@pytest.mark.parametrize("element", [3, 9, 2047])
def test_automorphisms(rig, element):
    keys = rig.seal.galois_keys
    key = rig.engine.load_key(rig.seal.key_words(keys, element // 2))
    xs = [rig.seal.encrypt(level) for level in (rig.top, 1)]
    results = rig.engine.apply_galois(list(map(rig.load, xs)), element, key, Control())
    for result, x in zip(results, xs, strict=True):
        rig.check(result, rig.evaluator.apply_galois(x, element, keys))


@pytest.mark.parametrize("dropped", [0, 1])
def test_automorphisms_of_one_value_have_seals_plaintexts_and_noise(rig, dropped):
    keys, n, x = rig.seal.galois_keys, rig.seal.n, rig.seal.encrypt(rig.top - dropped)
    loaded = [(g, rig.engine.load_key(rig.seal.key_words(keys, g // 2))) for g in (3, 9, 2047)]
    control, phase = Control(), rig.seal.phase(rig.seal.words(x))
    control.begin(len(loaded))
    results = rig.engine.apply_galois_many(rig.load(x), loaded, control)
    assert control.progress == 1
    for result, (element, _) in zip(results, loaded, strict=True):
        powers, exact = np.arange(n) * element, np.empty(n, object)
        exact[powers % n] = phase * (1 - powers // n % 2 * 2)
        theirs = rig.seal.words(rig.evaluator.apply_galois(x, element, keys))
        ours, seals = (
            rig.seal.phase(words) - exact for words in (rig.engine.store(result), theirs)
        )
        q = rig.seal.params.modulus(result.level)
        ours, seals = ((noise + q // 2) % q - q // 2 for noise in (ours, seals))
        assert not any(ours % (rig.seal.t or 1))
        # Digits are not centred, so a few terms make most of the noise, and its size varies.
        assert max(abs(ours)) <= 4 * max(abs(seals)) < q // 4


def test_lower_levels(rig):
    x = expected = rig.seal.encrypt()
    for level in range(rig.top - 1, 0, -1):
        expected = rig.seal.divide(expected)
        rig.check(rig.engine.switch_down(rig.load(x), level), expected)
        dropped = rig.engine.store(rig.engine.drop(rig.load(x), level))
        assert np.array_equal(dropped, rig.seal.words(x)[:, :level])


def test_results_take_the_first_operands_factors(rig):
    a, b = rig.load(rig.seal.encrypt()), rig.load(rig.seal.encrypt())
    a.scale, a.correction = 2.5, 7
    engine = rig.engine
    results = [engine.add(a, b), engine.switch_down(a, 1), engine.multiply_constant(a, 3)]
    results += engine.multiply([[(a, b)]], rig.key, Control(), switch_down=True)
    assert {(result.scale, result.correction) for result in results} == {(2.5, 7)}


def test_cancelled_work_stops(rig):
    a, control = rig.load(rig.seal.encrypt()), Control()
    control.cancel()
    with pytest.raises(CancelledError):
        rig.engine.multiply([[(a, a)]], rig.key, control)


def test_a_t_that_shares_a_prime_is_refused(rig):
    with pytest.raises(UnsupportedError, match="prime to every key prime"):
        rig.ring.ntt_form(rig.seal.params.special_prime)
