"""Every backend's ring engine, as FV uses it, against Microsoft SEAL."""

import dataclasses
import functools

import numpy as np
import pytest
import seal

from ciphermill_core.control import Control
from ciphermill_core.errors import CancelledError
from ciphermill_core.fv.known_answers import check_fv
from ciphermill_core.fv.scheme import FvScheme
from ciphermill_core.rlwe import formats
from ciphermill_core.rlwe.circuit.plan import plan_products
from ciphermill_core.rlwe.circuit.run import LoadedOperands, run_plan
from ciphermill_core.rlwe.circuit.steps import Input
from tests.support.backends import ALL, CPU, backend
from tests.support.seal import session

NARROW = (4096, (30, 30, 30, 30), 65537)
SETS = [
    *[(name, NARROW) for name in ALL],
    *[
        (name, parameters)
        for name in CPU
        for parameters in [
            (4096, None, 65537),
            (8192, None, 65537),
            (8192, (60, 40, 40, 60), 1032193),
            (4096, (20, 50, 51, 60, 30), 65537),
        ]
    ],
]


class Rig:
    """A backend and SEAL under one key."""

    def __init__(self, name, parameters):
        self.seal = session(*parameters)
        self.params = formats.load_params(self.seal.params_bytes)
        self.engine = backend(name).ring(self.params)
        self.x, self.y = self.seal.random_values(1), self.seal.random_values(2)

    @functools.cached_property
    def key(self):
        return self.engine.load_key(formats.load_relin_key(self.seal.relin_bytes, self.params))

    def load(self, data):
        return self.engine.load(formats.load_ciphertext(data, self.params))

    def save(self, value):
        return b"".join(formats.save_ciphertext(self.engine.store(value), self.params))

    def is_seals(self, value, ciphertext):
        """Whether a value has the words of SEAL's ciphertext, and knows its own shape."""
        words = formats.load_ciphertext(ciphertext.to_string(), self.params)
        same_shape = (value.parts, value.level) == words.shape[:2]
        return same_shape and np.array_equal(self.engine.store(value), words)

    def multiply(self, sums, key, control):
        return self.engine.multiply_scaled(sums, self.params.t, key, control)

    def multiply_as_planned(self, a, b, key):
        arrays = {"0": self.engine.store(a), "1": self.engine.store(b)}
        plan = plan_products(self.params, (tuple(map(Input.of, arrays.values())),), bool(key))
        scheme = FvScheme(self.params, self.engine)
        [(words, _)] = run_plan(scheme, plan, LoadedOperands(scheme, arrays, key, {}), Control())
        return self.engine.load(words)

    def encrypt(self, values, drop=0):
        return self.load(self.seal.encrypt(values, drop))

    def decrypt(self, value):
        return self.seal.decrypt(self.save(value))

    def dot(self, *pairs):
        columns = zip(*[zip(a, b, strict=True) for a, b in pairs], strict=True)
        return [sum(u * v for u, v in column) % self.params.t for column in columns]

    def check_product(self, drop):
        a, b = self.seal.encrypt(self.x, drop), self.seal.encrypt(self.y, drop)
        control = Control()
        control.begin(1)
        [product] = self.multiply([[(self.load(a), self.load(b))]], self.key, control)
        assert control.progress == 1
        assert (product.parts, product.level) == (2, self.params.top_level - drop)
        assert self.decrypt(product) == self.dot((self.x, self.y))
        assert (
            self.seal.budget(self.save(product)) >= self.seal.budget(self.seal.multiply(a, b)) - 2
        )


@pytest.fixture(scope="module", params=SETS, ids=str)
def rig(request):
    return Rig(*request.param)


@pytest.fixture(scope="module", params=ALL)
def narrow(request):
    return Rig(request.param, NARROW)


@pytest.mark.parametrize("name", ALL)
def test_known_answers(name):
    check_fv(backend(name))


def test_a_product_decrypts_with_seals_noise(rig):
    rig.check_product(drop=0)


@pytest.mark.parametrize("name", CPU)
@pytest.mark.parametrize("drop", [1, 2])
def test_products_at_lower_levels(name, drop):
    Rig(name, (8192, None, 65537)).check_product(drop)


@pytest.mark.parametrize("n", [16384, 32768])
def test_the_largest_rings(n):
    rig = Rig("native", (n, None, 65537))
    rig.check_product(drop=0)
    rig.check_product(drop=5)


@pytest.mark.long
@pytest.mark.parametrize("n", [16384, 32768])
def test_the_largest_rings_on_gmpy2(n):
    Rig("gmpy2", (n, None, 65537)).check_product(drop=0)


@pytest.mark.parametrize("name", CPU)
def test_a_wide_plaintext_modulus(name):
    t = seal.PlainModulus.Batching(4096, 59).value()
    Rig(name, (4096, (60, 60, 60, 60), t)).check_product(drop=0)


@pytest.mark.parametrize("name", CPU)
def test_one_prime_gives_three_parts(name):
    rig = Rig(name, (4096, (60,), 65537))
    product = rig.multiply_as_planned(rig.encrypt([3]), rig.encrypt([5]), None)
    assert product.parts == 3
    assert rig.decrypt(product)[:2] == [15, 0]


def test_squares_and_sums_of_products(narrow):
    x, y = narrow.x, narrow.y
    a, b = narrow.encrypt(x), narrow.encrypt(y)
    square, total = narrow.multiply([[(a, a)], [(a, b), (b, b)]], narrow.key, Control())
    assert narrow.decrypt(square) == narrow.dot((x, x))
    assert narrow.decrypt(total) == narrow.dot((x, y), (y, y))


def test_operands_at_two_levels_meet_at_the_lower(narrow):
    a, b = narrow.encrypt(narrow.x), narrow.encrypt(narrow.y, drop=1)
    product = narrow.multiply_as_planned(a, b, narrow.key)
    assert (product.parts, product.level) == (2, b.level)
    assert narrow.decrypt(product) == narrow.dot((narrow.x, narrow.y))


@pytest.mark.parametrize("drop", [0, 1])
def test_relinearisation_is_seals_bit_for_bit(rig, drop):
    evaluator = rig.seal.evaluator
    square = evaluator.square(rig.seal.load(rig.seal.encrypt(rig.x, drop)))
    [ours] = rig.engine.relinearize([rig.load(square.to_string())], rig.key, Control())
    theirs = evaluator.relinearize(square, rig.seal.relin_keys)
    assert rig.is_seals(ours, theirs)


@pytest.mark.parametrize("drop", [0, 1])
def test_rotation_is_seals_bit_for_bit(rig, drop):
    keys, element = rig.seal.galois_keys([5]), 3**5
    key = formats.load_galois_keys(keys.to_string(), rig.params, [element])[element]
    a = rig.seal.encrypt(rig.x, drop)
    [ours] = rig.engine.apply_galois([rig.load(a)], element, rig.engine.load_key(key), Control())
    theirs = rig.seal.evaluator.rotate_rows(rig.seal.load(a), 5, keys)
    assert rig.is_seals(ours, theirs)


@pytest.mark.parametrize("drop", [0, 1])
def test_rotations_of_one_value_have_seals_plaintexts_and_noise(rig, drop):
    steps = {3**step: step for step in (1, 2, 5)}
    keys = rig.seal.galois_keys(list(steps.values()))
    words = formats.load_galois_keys(keys.to_string(), rig.params, list(steps))
    loaded = [(element, rig.engine.load_key(words[element])) for element in steps]
    a, control = rig.seal.encrypt(rig.x, drop), Control()
    control.begin(len(steps))
    results = rig.engine.apply_galois_many(rig.load(a), loaded, control)
    assert control.progress == 1
    for ours, step in zip(results, steps.values(), strict=True):
        theirs = rig.seal.evaluator.rotate_rows(rig.seal.load(a), step, keys).to_string()
        assert rig.decrypt(ours) == rig.seal.decrypt(theirs)
        assert rig.seal.budget(rig.save(ours)) >= rig.seal.budget(theirs) - 2


def test_sums_of_plaintext_products_are_seals_bit_for_bit(rig):
    evaluator, level, t = rig.seal.evaluator, rig.params.top_level, rig.params.t
    queries = [rig.seal.encrypt(rig.seal.random_values(i)) for i in range(2)]
    plains = [rig.seal.encode(rig.seal.random_values(5 + i)) for i in range(2)]
    transformed = evaluator.transform_to_ntt(plains[1], rig.seal.context.first_parms_id())
    row = [
        rig.engine.load_factor(formats.load_plaintext(plain.to_bytes(), rig.params), t, level)
        for plain in (plains[0], transformed)
    ]
    ours = rig.engine.dot([rig.load(q) for q in queries], [row, row[::-1]], Control())
    for result, factors in zip(ours, (plains, plains[::-1]), strict=True):
        terms = map(evaluator.multiply_plain, map(rig.seal.load, queries), factors)
        assert rig.is_seals(result, evaluator.add(*terms))


def test_sums_and_level_switches_are_seals_bit_for_bit(rig):
    engine, evaluator = rig.engine, rig.seal.evaluator
    x = rig.seal.load(rig.seal.encrypt(rig.x))
    square = evaluator.square(x)
    a, b = rig.load(x.to_string()), rig.load(square.to_string())
    assert rig.is_seals(engine.add(a, b), evaluator.add(x, square))
    assert rig.is_seals(engine.subtract(a, b), evaluator.sub(x, square))
    assert rig.is_seals(engine.negate(b), evaluator.negate(square))
    assert rig.is_seals(engine.switch_down(b, b.level - 1), evaluator.mod_switch_to_next(square))


def test_a_result_keeps_its_first_operands_scale_and_correction(narrow):
    engine, b = narrow.engine, narrow.encrypt([2])
    a = dataclasses.replace(narrow.encrypt([1]), scale=2.0**30, correction=7)
    results = [engine.add(a, b), engine.negate(a), engine.switch_down(a, 1)]
    results += narrow.multiply([[(a, b)]], narrow.key, Control())
    assert [(result.scale, result.correction) for result in results] == [(2.0**30, 7)] * 4


@pytest.mark.parametrize("name", CPU)
def test_one_engine_serves_any_plaintext_modulus(name):
    first, second = Rig(name, NARROW), Rig(name, (*NARROW[:2], 40961))
    second.engine = first.engine
    for rig in (first, second, first):
        rig.check_product(drop=0)


def test_cancelled_work_stops(narrow):
    control = Control()
    control.cancel()
    a = narrow.encrypt([1])
    with pytest.raises(CancelledError):
        narrow.multiply([[(a, a)]], narrow.key, control)
    key = formats.load_relin_key(narrow.seal.relin_bytes, narrow.params)
    with pytest.raises(CancelledError):
        narrow.engine.load_key(key, control)
