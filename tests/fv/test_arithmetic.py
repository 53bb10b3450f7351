"""The numpy arithmetic against plain integers, FLINT and SEAL."""

import flint
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciphermill_core.fv import plaintexts
from ciphermill_core.ring import cyclotomic, linear, modular, ntt
from ciphermill_core.rlwe import formats, sampling, slots
from ciphermill_core.rlwe.named import NAMES, find_primes, named_params
from ciphermill_core.rlwe.security import security_bits, security_warning
from tests.support.seal import session


@given(
    st.integers(2, 62).flatmap(lambda bits: st.integers(2 ** (bits - 1), 2**bits - 1)), st.data()
)
def test_modular_products(q, data):
    a = [0, 1, q - 1, q // 2, *data.draw(st.lists(st.integers(0, q - 1), max_size=8))]
    b = [0, q - 1, 2**62 - 1, 2**31, *data.draw(st.lists(st.integers(0, 2**62 - 1), max_size=8))]
    products = modular.multiply(modular.column(a), modular.column(b).T, modular.column([q]))
    assert products.tolist() == [[x * y % q for y in b] for x in a]


@given(st.sampled_from([2, 2**17, 2**48 - 1, 2**48, 2**60]), st.integers(3, 2**60), st.data())
def test_signed_products(bound, q, data):
    values = [0, bound, -bound, *data.draw(st.lists(st.integers(-bound, bound), max_size=8))]
    for factor in (0, q - 1, data.draw(st.integers(0, q - 1))):
        products = modular.multiply_signed(np.array(values), bound, factor, q)
        assert products.tolist() == [value * factor % q for value in values]


@pytest.mark.parametrize("bits", [17, 59])
@pytest.mark.parametrize("kernels", [True, False])
def test_slots_are_seals(monkeypatch, bits, kernels):
    if not kernels:
        monkeypatch.setattr("ciphermill_core.rlwe.transforms._kernel", lambda n, t: None)
    seal = session(4096, (60, 60, 60, 60), find_primes(bits, 8192, 1)[0])
    params, values = formats.load_params(seal.params_bytes), seal.random_values()
    plain = formats.load_plaintext(seal.encode(values).to_bytes(), params)
    assert np.array_equal(slots.encode(params, values), plain)
    assert slots.decode(params, plain).tolist() == values


@pytest.mark.parametrize("bits", [14, 31, 60])
def test_the_transform_evaluates_at_odd_powers_in_reversed_order(bits):
    n, [q] = 16, find_primes(bits, 32, 1)
    a = np.random.default_rng(0).integers(0, q, (1, n), np.uint64)
    points = [pow(ntt.minimal_root(n, q), 2 * int(f"{i:04b}"[::-1], 2) + 1, q) for i in range(n)]
    values = [sum(c * x**i for i, c in enumerate(a[0].tolist())) % q for x in points]
    assert ntt.forward(a, [q])[0].tolist() == values
    assert np.array_equal(ntt.inverse(np.array([values], np.uint64), [q]), a)


@pytest.mark.parametrize(("m", "n"), [(32, 16), (255, 128), (65535, 32768)])
@pytest.mark.parametrize("extreme", [False, True])
def test_reduction_modulo_a_cyclotomic_polynomial(m, n, extreme):
    q = 2**30 - 35
    a = np.random.default_rng(0).integers((q - 1) * extreme, q, (1, 2 * n), np.uint64)
    phi = flint.nmod_poly(flint.fmpz_poly.cyclotomic(m).coeffs(), q)
    remainder = flint.nmod_poly(a[0].tolist(), q) % phi
    reduced = cyclotomic.reduce(a, m, modular.column([q]))
    assert reduced[0].tolist() == [int(remainder[i]) for i in range(n)]


def test_linear_operations_are_seals_bit_for_bit():
    seal = session(4096, (20, 50, 51, 60, 30))
    params, evaluator = formats.load_params(seal.params_bytes), seal.evaluator
    x, y = (seal.load(seal.encrypt(seal.random_values(i))) for i in range(2))
    plain, square = seal.encode(seal.random_values(3)), evaluator.square(x)

    def ours(ciphertext):
        return formats.load_ciphertext(ciphertext.to_string(), params)

    scaled = plaintexts.scale(formats.load_plaintext(plain.to_bytes(), params), 4, params)
    twice_down = evaluator.mod_switch_to_next(evaluator.mod_switch_to_next(x))
    for result, expected in [
        (linear.add(ours(x), ours(square), params), evaluator.add(x, square)),
        (linear.subtract(ours(x), ours(y), params), evaluator.sub(x, y)),
        (linear.subtract(ours(x), ours(square), params), evaluator.sub(x, square)),
        (linear.negate(ours(x), params), evaluator.negate(x)),
        (linear.add(ours(x), scaled, params), evaluator.add_plain(x, plain)),
        (linear.switch_down(ours(x), 2, params), twice_down),
    ]:
        assert np.array_equal(result, ours(expected))


@pytest.mark.parametrize(("name", "deviation"), [("seal-32768", 3.2), ("hepcloud", 50)])
def test_noise_has_its_deviation(name, deviation):
    # Both bounds are more than eight standard errors wide.
    noise = sampling.noise(named_params(name))
    assert abs(noise.mean()) < 0.05 * deviation
    assert noise.std() == pytest.approx(deviation, rel=0.04)


def test_secrets_are_uniform_over_three_values():
    assert np.bincount(sampling.ternary(30_000) + 1) == pytest.approx([10_000] * 3, rel=0.07)


@pytest.mark.parametrize("n", [4096, 8192, 16384, 32768])
def test_named_sets_are_seals_defaults(n):
    assert named_params(f"seal-{n}") == formats.load_params(session(n).params_bytes)


def test_only_sets_below_the_standard_warn():
    weak = {name for name in NAMES if security_warning(named_params(name))}
    assert weak == {"heat", "hepcloud", "hepcloud-toy"}
    assert security_bits(named_params("hepcloud")) == 85
