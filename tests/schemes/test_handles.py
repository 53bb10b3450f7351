"""Handles manage scales and levels: at the least depth, precisely, and hiding nothing."""

import math

import numpy as np
import pytest
import seal
import tenseal

import ciphermill
from ciphermill_core.evaluator.evaluator import Evaluator
from tests.schemes.parties import SCALE, T, party, step

pytestmark = pytest.mark.filterwarnings("ignore:n = 64 with")

X, Y, W = np.random.default_rng(0).uniform(-1, 1, (3, 32))


def small():
    return party("ckks", 64, (60, *[40] * 4, 60))


def cubic(x):
    return 0.5 * x**3 - 1.25 * x + 0.1


@pytest.mark.parametrize(
    ("text", "depth"),
    [
        ("3 * x - y + 0.25 - w", 0),
        ("x.sum() * -2", 0),
        ("0.3 * (0.7 * x + y / 3) - 0.1", 1),
        ("x * w * w * 0.3", 1),
        ("(x @ w) / 32", 1),
        ("x * y + 0.5 * x", 1),
        ("x - x.sum() / 32", 1),
        ("0.5 * x**3 - 1.25 * x + 0.1", 2),
        ("0.5 * x * x * x", 2),
        ("x * x * x * x", 2),
        ("x * y * x * y + 0.1 * x**3", 2),
        ("w * x**3", 2),
        ("-0.3 * (0.5 * x + 1) ** 2", 2),
        ("0.7 * (0.3 * x + 1) * (x * y)", 2),
        ("0.9 * x**7 + 0.3 * x**5 + x**4", 3),
        ("np.polyval([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8], x)", 3),
        ("math.prod([x, y] * 8)", 4),
    ],
)
def test_an_expression_takes_the_least_depth(local, text, depth):
    p = small()
    ckks = p.session(local)
    names = {"np": np, "math": math, "w": W}
    handle = eval(text, names | {"x": ckks.input(p.encrypt(X)), "y": ckks.input(p.encrypt(Y))})
    result = ckks.evaluate(handle)
    assert isinstance(result, seal.Ciphertext)
    assert 5 - result.coeff_modulus_size() == depth
    found = p.decrypt(result)[: len(handle)]
    assert np.abs(found - eval(text, names | {"x": X, "y": Y})).max() < 1e-7


def test_a_polynomial_of_any_degree_takes_its_logarithm(local):
    p = small()
    ckks = p.session(local)
    x = ckks.input(p.encrypt(X))
    for degree in range(1, 16):
        result = ckks.evaluate(np.polyval(W[: degree + 1], x))
        assert 5 - result.coeff_modulus_size() == degree.bit_length()
        assert np.abs(p.decrypt(result) - np.polyval(W[: degree + 1], X)).max() < 1e-7


def test_the_cubic_is_as_precise_as_careful_seal_code(local):
    p = party("ckks", 8192, (60, 40, 40, 60))
    values, e = np.linspace(-1, 1, 4096), p.evaluator
    x, (_, q1, q2, _) = p.encrypt(values), p.primes

    def times(ciphertext, number, scale):
        plain = e.mod_switch_to(p.encoder.encode(number, float(scale)), ciphertext.parms_id())
        return e.rescale_to_next(e.multiply_plain(ciphertext, plain))

    square = e.rescale_to_next(p.multiply(x, x))
    cube = e.rescale_to_next(p.multiply(square, times(x, 0.5, q2)))
    linear = times(e.mod_switch_to_next(x), -1.25, cube.scale() * q1 / SCALE)
    linear.scale(cube.scale())  # They differ by a double's rounding at most.
    careful = p.decrypt(e.add(cube, linear)) + 0.1

    ckks = p.session(local, rotates=False)
    ours = p.decrypt(ckks.evaluate(cubic(ckks.input(x))))
    errors = [np.sqrt(np.mean(np.abs(each - cubic(values)) ** 2)) for each in (ours, careful)]
    assert errors[0] < 1.1 * errors[1] < 1e-8
    measured = -math.log2(np.abs(ours - cubic(values)).max())
    assert 0 < measured - local.last_job.metrics.precision_bits < 4
    assert local.last_job.metrics.headroom_bits == 18


def test_inputs_of_other_scales_and_levels_are_matched_by_arithmetic(local):
    p = small()
    ckks = p.session(local)
    unrescaled = p.evaluator.multiply(p.encrypt(X), p.encrypt(Y))
    a, b, c = map(ckks.input, [p.encrypt(X, 1), p.encrypt(Y, 1, SCALE * 1.001), unrescaled])
    for handle, expected in [(a + b, X + Y), (c * a - b, X * Y * X - Y), (c + a, X * Y + X)]:
        assert np.abs(p.decrypt(ckks.evaluate(handle)) - expected).max() < 1e-8


def test_values_that_share_a_job_keep_their_own_scales(local):
    p, scales = small(), [2.0**25, SCALE, 2.0**50]
    ckks = p.session(local)
    results = ckks.evaluate_many(ckks.input(p.encrypt(X, 0, scale)) * 0.5 for scale in scales)
    assert [result.scale() for result in results] == scales


def test_a_plaintext_of_any_scale_and_level_is_encoded_again(local):
    p = small()
    ckks, x = p.session(local), p.encrypt(X)
    low = p.evaluator.mod_switch_to(p.encode(W, 2.0**45), p.context.last_parms_id())
    for plain in [ckks.plain(low), *ckks.store_plain([W.tolist(), p.encode(W, 2.0**90)])]:
        result = ckks.evaluate(ckks.input(x) * plain + plain)
        assert (result.coeff_modulus_size(), result.scale()) == (4, SCALE)
        assert np.abs(p.decrypt(result) - (X * W + W)).max() < 1e-8


def test_a_sum_of_products_is_relinearised_and_rescaled_once():
    p = small()
    steps = [step("p", "multiply", "a", "b"), step("q", "square", "a"), step("r", "add", "p", "q")]
    inputs = {"a": p.encrypt(X), "b": p.encrypt(Y)}
    plan = p.run(steps, inputs, backend=None, manage_levels=True)
    assert [node.op for node in plan.nodes] == ["input", "input", "products"]


@pytest.mark.parametrize(
    "next_step",
    [
        lambda out, last: [
            step(f"{out}'", "multiply", last, 0.999),
            step(out, "add", f"{out}'", "x"),
        ],
        lambda out, last: [step(out, "rotate_vector", last, steps=1)],
        lambda out, last: [step(out, "add", last, last)],
    ],
    ids=["scaled sums", "rotations", "doublings"],
)
def test_a_long_chain_is_planned_at_one_level_in_steps_that_grow_with_it(next_step):
    p, steps = small(), [step("0", "multiply", "x", 0.5)]
    for index in range(3000):
        steps += next_step(str(index + 1), str(index))
    plan = p.run(steps, {"x": p.encrypt(X)}, backend=None, manage_levels=True)
    assert plan.outputs[0].level == 4
    assert len(plan.nodes) < 2 * len(steps)


def test_running_out_is_refused_before_any_work_with_the_step_named(local, monkeypatch):
    p = small()
    ckks = p.session(local)
    monkeypatch.delattr(Evaluator, "evaluate")
    x, large = ckks.input(p.encrypt(X)), ckks.input(p.encrypt(X, 3, 2.0**55))
    for handle, code, shown in [
        (0.5 * x**16 + x, "out-of-levels", "(square(square(square(square(input)))) * 0.5)"),
        (large * large - 1, "scale-too-large", "square(input)"),
    ]:
        with pytest.raises(ciphermill.InvalidInputError, match=r"step .*\(multiply\)") as caught:
            ckks.evaluate(handle)
        assert caught.value.code == code
        assert str(caught.value).endswith(f" is {shown}")


def test_precision_follows_a_result_into_the_next_call(local):
    p = small()
    ckks, x = p.session(local), p.encrypt(X)
    ckks.evaluate(ckks.input(x) * 1000 + 1)
    in_one_job = local.last_job.metrics.precision_bits
    [stored] = ckks.store([ckks.input(x) * 1000])
    for handle in (stored, ckks.input(ckks.evaluate(ckks.input(x) * 1000))):
        ckks.evaluate(handle + 1)
        assert local.last_job.metrics.precision_bits == in_one_job


@pytest.mark.parametrize("scheme", ["ckks", "bgv"])
def test_a_repeated_product_skips_the_evaluator_and_gives_seals_bytes(scheme, monkeypatch):
    p, local = party(scheme, 8192, (50, 40, 40, 38, 50)), ciphermill.Local(threads=1)
    session, rng = p.session(local, rotates=False), np.random.default_rng(0)
    a, b, c = (p.encrypt(p.draw(rng)) for _ in range(3))
    session.multiply(a, b)
    first = local.last_job.metrics
    expected = p.multiply(b, c)
    expected = p.evaluator.rescale_to_next(expected) if scheme == "ckks" else expected
    with monkeypatch.context() as patch:
        patch.delattr(Evaluator, "evaluate")
        product = session.multiply(b, c)
    assert product.to_string() == expected.to_string()
    again = local.last_job.metrics
    assert again.precision_bits == first.precision_bits
    assert again.noise_budget_bits == first.noise_budget_bits
    # Results have another scale or more noise, and so another plan.
    other = session.multiply(c, b)
    by_handles = p.session(ciphermill.Local(threads=1), rotates=False)
    long_way = by_handles.multiply_many([(product, other)])[0]
    assert session.multiply(product, other).to_string() == long_way.to_string()


def test_bgv_handles_switch_down_and_so_go_deeper_than_seal_does_unaided(local):
    p = party("bgv", 8192, (43, 43, 44, 44, 44))
    bgv, values = p.session(local, rotates=False), p.draw(np.random.default_rng(0))
    unaided = x = p.encrypt(values)
    for _ in range(3):
        unaided = p.multiply(unaided, unaided)
    assert p.budget(unaided) == 0
    result = bgv.evaluate(bgv.input(x) ** 8 + 5 * bgv.input(x))
    assert p.decrypt(result).tolist() == ((values**8 + 5 * values) % T).tolist()
    assert 0 < local.last_job.metrics.noise_budget_bits <= p.budget(result)
    with pytest.warns(ciphermill.CiphermillWarning, match="unlikely to decrypt"):
        assert p.budget(bgv.multiply(result, result)) == 0


@pytest.fixture(scope="module")
def context():
    context = tenseal.context(tenseal.SCHEME_TYPE.CKKS, 8192, -1, [50, 38, 38, 38, 54], n_threads=1)
    context.global_scale = 2.0**38
    return context


def scale_and_level(vector):
    [ciphertext] = vector.ciphertext()
    return ciphertext.scale, ciphertext.coeff_modulus_size()


@pytest.mark.parametrize(
    ("function", "level"), [(cubic, 2), (lambda x: x * x, 2), (lambda x: x, 4)]
)
def test_tenseals_vector_comes_back_at_its_scale_and_tenseal_goes_on(
    local, context, function, level
):
    # Values this large would show an overwritten scale, which is out by a millionth.
    values, ckks = 10 * X, local.ckks(context)
    x = tenseal.ckks_vector(context, values)
    result, expected = ckks.evaluate(function(ckks.input(x))), function(values)
    assert isinstance(result, tenseal.CKKSVector)
    assert scale_and_level(result) == (context.global_scale, level)
    assert np.abs(result.decrypt() - expected).max() < 2e-8 * np.abs(expected).max() + 1e-7
    further = (result + x + 1.5) * x * 1.0 if level > 2 else (result + x + 1.5) * x
    assert np.allclose(further.decrypt(), (expected + values + 1.5) * values, rtol=1e-4, atol=1e-3)


def test_a_scale_is_overwritten_only_with_a_warning(local, context):
    exact, like_tenseal = local.ckks(context), local.ckks(context, exact_scale=False)
    for ckks, power, level in [(exact, 8, 1), (like_tenseal, 2, 3)]:
        x = tenseal.ckks_vector(context, X)
        with pytest.warns(ciphermill.CiphermillWarning, match="out by a relative"):
            result = ckks.evaluate(ckks.input(x) ** power)
        assert scale_and_level(result) == (context.global_scale, level)
        assert np.allclose((result + x).decrypt(), X**power + X, atol=1e-4)


def test_a_scale_that_is_far_from_tenseals_is_kept(local):
    context = tenseal.context(tenseal.SCHEME_TYPE.CKKS, 4096, -1, [40, 29, 40], n_threads=1)
    x = tenseal.ckks_vector(context, X, scale=2.0**30)
    with pytest.warns(ciphermill.CiphermillWarning, match="keeps its true scale"):
        result = local.ckks(context).multiply(x, x)
    assert np.allclose((result + 1).decrypt(), X * X + 1, atol=1e-4)


def test_a_stored_tenseal_result_spends_no_level_until_it_comes_back(local, context):
    ckks = local.ckks(context)
    x = ckks.input(tenseal.ckks_vector(context, X))
    [square] = ckks.store([x * x])
    with pytest.warns(ciphermill.CiphermillWarning, match="last level.*±2.05e"):
        result = ckks.evaluate(square * square)
    assert scale_and_level(result) == (context.global_scale, 1)
    assert np.allclose(result.decrypt(), X**4, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x + float('nan')", "finite"),
        ("x * [math.inf] * 32", "finite"),
        ("x * 10**400", "finite"),
        ("x + '1.5'", "str"),
        ("x + np.ma.masked_less(W, 0)", "NoneType"),
        ("x / 0", "zero"),
        ("x / x", "division"),
        ("1 / x", "division"),
        ("x // 2", "division"),
        ("x**0.5", "integer"),
        ("x**-1", "negative"),
        ("x.rotate_rows(1)", "rotate_vector"),
        ("x.rotate_columns()", "rotate_vector"),
        ("ckks.evaluate(x * 1e70)", "does not fit"),
        ("ckks.evaluate(x + W * 1e300)", "does not fit"),
        ("ckks.evaluate(x * 1e300 * 1e300)", "does not fit"),
        ("ckks.evaluate_bristol(b'1 3\\n2 1 1\\n1 1\\n2 1 0 1 2 AND', [x, x])", "Bristol"),
        ("ckks.plain(p.maker.secret_key())", "secret key"),
        ("ckks.plain(p.maker.secret_key().to_string())", "secret key"),
        ("ckks.plain(bgv.encode([1]))", "CKKS"),
        ("ckks.evaluate(x + ckks.input(bgv.encrypt([1])))", "another scheme"),
        ("local.fv(p.context)", "not for CKKS"),
        ("local.ckks(bgv.context)", "not for BGV"),
        ("bgv.session(local).multiply(p.encrypt(X), p.encrypt(X))", "not for CKKS"),
        ("bgv.session(local).input(bgv.encrypt([1])) * 0.5", "float"),
        ("bgv.session(local).input(bgv.encrypt([1])).rotate_vector(1)", "rotate_rows"),
        ("p.session(local, rotates=False).evaluate(x.conjugate())", "CkksKeys.generate"),
    ],
)
def test_what_has_no_exact_meaning_is_refused_by_name(local, text, words):
    p, bgv = small(), party("bgv", 64, (60, *[40] * 4, 60))
    ckks = p.session(local)
    names = {"p": p, "bgv": bgv, "ckks": ckks, "local": local, "x": ckks.input(p.encrypt(X))}
    with pytest.raises(ciphermill.InvalidInputError, match=words):
        eval(text, globals() | names)


def test_tenseal_would_drop_imaginary_parts_so_they_are_refused(local, context):
    x = local.ckks(context).input(tenseal.ckks_vector(context, [1, 2]))
    for constant in (1j, [1, 2j]):
        with pytest.raises(ciphermill.InvalidInputError, match="real parts"):
            x * constant
