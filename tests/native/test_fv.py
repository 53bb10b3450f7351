"""The native FV engine against the gmpy2 one, on every path, with operands at their extremes."""

import math
import random
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ciphermill_core.backends.fv_engine import ArrayEngine
from ciphermill_core.backends.gmp import GmpBackend
from ciphermill_core.backends.native.ring import NativeRingEngine
from ciphermill_core.control import Control
from ciphermill_core.fv.secret import SecretKey
from ciphermill_core.ring import ntt
from ciphermill_core.rlwe import slots
from ciphermill_core.rlwe.named import find_primes, named_params
from ciphermill_core.rlwe.params import odd_ring_params
from tests.support.rings import PATHS, filled, parameters


def native(params, threads, path):
    return ArrayEngine(NativeRingEngine(params, threads, path), params.t)


SETS = {
    "the smallest ring": parameters(16, [30, 30, 30]),
    "the last narrow primes": parameters(64, [49, 49, 49, 49]),
    "the first wide primes": parameters(128, [50, 50, 50]),
    "a wide special prime": parameters(64, [49, 20, 60]),
    "a small special prime": parameters(64, [60, 43, 44, 17]),
    "many narrow primes": parameters(64, [49] * 26),
    "the most primes": parameters(16, [60] * 64, t=2**60 - 1),
    "several tiles": parameters(2048, [37, 60, 38]),
    "wide primes in groups": parameters(64, [60] * 7),
    "an odd ring": named_params("hepcloud-toy"),
    "an odd ring, direct": odd_ring_params(255, find_primes(30, 512, 3), 2, digit_primes=1),
}


def exact_results(engine, kind, level):
    """All that the interface fixes bit for bit."""
    params, control = engine.params, Control()
    primes, n = params.primes[:level], params.n
    digits = len(params.digits(params.top_level))
    key = engine.load_key(filled(kind, (digits, 2), params.key_primes, n))
    two, three = (filled(kind, (parts,), primes, n, seed=parts) for parts in (2, 3))
    plains = [engine.load_plain(filled(kind, (), [params.t], n)[0], level)]
    results = {"relinearize": engine.relinearize([three], key, control)}
    if params.negacyclic:
        plains.append(engine.load_plain(filled(kind, (), primes, n), level))
        for element in (3, 2 * n - 1):
            results[f"galois {element}"] = engine.apply_galois([two], element, key, control)
    for x in (two, three):
        results[f"dot {len(x)}"] = engine.dot_plain([x] * len(plains), [plains], control)
        results[f"add {len(x)}"] = [engine.add(x, two), engine.add(two, x)]
        results[f"subtract {len(x)}"] = [engine.subtract(x, two), engine.subtract(two, x)]
    for lower in {1, max(1, level - 1), level}:
        results[f"switch {lower}"] = engine.switch_down(three, lower)
    return results


def check_exact(params, kind, level):
    expected = exact_results(GmpBackend().fv(params), kind, level)
    for path in PATHS:
        for name, result in exact_results(native(params, 2, path), kind, level).items():
            assert np.array_equal(result, expected[name]), f"{name} on {path}"


def check_products(params, level, terms):
    """Sums of products decrypt, with the noise of exact rounding to within two bits."""
    reference = GmpBackend().fv(params)
    plains = filled("random", (2,), [params.t], params.n)[:, 0]
    with mock.patch("os.urandom", random.Random(0).randbytes):
        secret = SecretKey.generate(params)
        a, b = (reference.switch_down(secret.encrypt(plain), level) for plain in plains)
    sums = [[(a, b)] * terms, [(a, a)], [(b, a)]]
    expected = [secret.open(product) for product in reference.multiply(sums, None, Control())]
    # The largest of a few noise coefficients varies more than the largest of thousands.
    slack = 2 if params.n >= 1024 else 4
    for path in PATHS:
        engine = native(params, 2, path)
        products = engine.multiply(sums, None, Control())
        for product, (plain, budget) in zip(products, expected, strict=True):
            found, left = secret.open(product)
            assert budget > slack
            assert np.array_equal(found, plain)
            assert left >= budget - slack
        key = engine.load_key(filled("random", _key_shape(params), params.key_primes, params.n))
        together = engine.multiply(sums, key, Control())
        assert np.array_equal(together, engine.relinearize(products, key, Control()))


def _key_shape(params):
    return len(params.digits(params.top_level)), 2


@pytest.mark.parametrize("kind", ["zero", "largest", "half", "random"])
@pytest.mark.parametrize("name", [name for name in SETS if name != "the most primes"])
def test_exact_operations(name, kind):
    check_exact(SETS[name], kind, SETS[name].top_level)


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.long] * (name == "the most primes")) for name in SETS],
)
def test_exact_operations_at_a_lower_level(name):
    check_exact(SETS[name], "random", SETS[name].top_level // 2)


@pytest.mark.parametrize("name", SETS)
def test_products(name):
    check_products(SETS[name], SETS[name].top_level, terms=3)


@pytest.mark.parametrize("level", [1, 4])
def test_a_product_has_the_same_bits_on_every_path_with_fma(level):
    params = parameters(4096, [43, 43, 44, 60, 44], t=65537)
    a, b = (filled("random", (2,), params.primes[:level], params.n, seed) for seed in (0, 1))
    sums = [[(a, b)], [(a, a)], [(a, a.copy())]]
    first, *others = (native(params, 2, path).multiply(sums, None, Control()) for path in PATHS[1:])
    assert np.array_equal(first[1], first[2])
    assert all(np.array_equal(products, first) for products in others)


@pytest.mark.parametrize("path", PATHS)
def test_a_product_of_regular_coefficients_is_still_right(path):
    """They are far from random, so their limbs round badly, and residues take over."""
    params = parameters(4096, [43, 43, 44, 44, 44], t=65537)
    q, n = math.prod(params.primes), params.n
    x = np.zeros((2, params.top_level, n), np.uint64)
    x[0] = np.array([q * 12345 // params.t % prime for prime in params.primes])[:, None]
    [square] = native(params, 2, path).multiply([[(x, x)]], None, Control())
    expected = 12345**2 * (2 * np.arange(n) + 2 - n) % params.t
    assert np.array_equal(SecretKey.generate(params).decrypt(square), expected)


@settings(max_examples=15)
@given(
    n=st.sampled_from([16, 32, 64, 256]),
    widths=st.lists(st.sampled_from([20, 30, 37, 38, 43, 44, 49, 50, 60]), min_size=5, max_size=9),
    dropped=st.integers(0, 1),
)
def test_any_primes(n, widths, dropped):
    params = parameters(n, widths)
    check_exact(params, "random", params.top_level - dropped)
    check_products(params, params.top_level - dropped, terms=1)


@pytest.mark.parametrize("path", PATHS)
def test_long_sums_of_plaintext_products(path):
    params = parameters(64, [49, 60, 30])
    engine, count = native(params, 2, path), 70
    x = filled("largest", (2,), params.primes, params.n)
    factors = [engine.load_plain(filled("largest", (), params.primes, params.n), 2)] * count
    control = Control()
    control.begin(17)
    results = engine.dot_plain([x] * count, [factors] * 17, control)
    assert control.progress == 1
    assert all(np.array_equal(result, np.full_like(x, count)) for result in results)


@pytest.mark.parametrize(
    "name", [name for name, it in SETS.items() if it.negacyclic and it.top_level < 9]
)
def test_shared_rotations_agree_with_the_inverse_rotations_of_the_keys(name):
    """σ(d)·k is σ(d·σ⁻¹(k)), so relinearising with that key and then moving gives the same bits."""
    params, control = SETS[name], Control()
    n, primes = params.n, params.primes[: max(1, params.top_level // 2)]
    x = filled("random", (2,), primes, n)
    words = filled("random", _key_shape(params), params.key_primes, n)
    reference, expected = GmpBackend().fv(params), {}
    for element in (3, 2 * n - 1):
        key = reference.load_key(ntt.automorphism(words, pow(element, -1, 2 * n)))
        [switched] = reference.relinearize([np.stack([x[0], 0 * x[0], x[1]])], key, control)
        powers, moved = np.arange(n) * element, np.empty_like(x)
        negated = (np.array(primes, np.uint64)[:, None] - switched) * (switched > 0)
        moved[..., powers % n] = np.where(powers // n % 2, negated, switched)
        expected[element] = moved
    for path in PATHS:
        engine = NativeRingEngine(params, 2, path)
        keys = [(element, engine.load_key(words)) for element in expected]
        found = engine.apply_galois_many(engine.load(x), keys, control)
        assert np.array_equal(list(map(engine.store, found)), list(expected.values())), path


def test_a_batch_that_shares_a_large_key_has_the_bits_of_its_members():
    params = parameters(16384, [60] * 15)
    engine = native(params, 1, PATHS[-1])
    key = engine.load_key(filled("random", _key_shape(params), params.key_primes, params.n))
    assert key.nbytes > 64 << 20
    levels = [3] * 5 + [2, 3]
    xs = [filled("random", (2,), params.primes[:k], params.n, i) for i, k in enumerate(levels)]
    for run in (
        lambda xs, control: engine.multiply([[(x, x)] for x in xs], key, control),
        lambda xs, control: engine.apply_galois(xs, 3, key, control),
    ):
        control = Control()
        control.begin(len(xs))
        for x, result in zip(xs, run(xs, control), strict=True):
            assert np.array_equal(result, run([x], Control())[0])
        assert control.progress == 1


def test_threads_and_callers_do_not_change_a_product():
    params = parameters(8192, [60, 40, 40, 60], t=65537)
    secret = SecretKey.generate(params)
    x, words = secret.encrypt(slots.encode(params, [3, 4])), secret.relin_key()
    results = []
    for threads in (1, 3):
        engine = native(params, threads, PATHS[-1])
        arguments = [[(x, x)]] * 2, engine.load_key(words), Control()
        with ThreadPoolExecutor(3) as callers:
            for call in [callers.submit(engine.multiply, *arguments) for _ in range(3)]:
                results += call.result()
    assert slots.decode(params, secret.decrypt(results[0]))[:3].tolist() == [9, 16, 0]
    assert all(np.array_equal(result, results[0]) for result in results)


def test_large_sums_and_switches_use_the_threads():
    params = named_params("seal-16384")
    engine, reference = native(params, 2, PATHS[-1]), GmpBackend().fv(params)
    a, b = (filled("random", (2,), params.primes, params.n, seed) for seed in (0, 1))
    assert math.prod(a.shape) > 2**17
    assert np.array_equal(engine.subtract(a, b), reference.subtract(a, b))
    assert np.array_equal(engine.switch_down(a, 6), reference.switch_down(a, 6))
