"""Each single step of `bgv.evaluate` and `ckks.evaluate` gives the bytes that SEAL gives."""

import numpy as np
import pytest
import seal

from ciphermill_core.errors import BadInputError
from tests.schemes.parties import SCALE, T, correction, party, step
from tests.support.backends import CPU

N = 128


def ckks():
    return party("ckks", N, (60, 40, 40, 40, 60))


def bgv():
    return party("bgv", N, (50, 45, 45, 45, 50))


def constant(p, value, like, scale=SCALE):
    """SEAL's plaintext for one number in every slot."""
    if p.scheme == "bgv":
        return seal.Plaintext(f"{value % T:X}")
    return p.evaluator.mod_switch_to(p.encoder.encode(value, scale), like.parms_id())


def single_steps(p, drop):
    """Inputs, and for each step on them what SEAL makes of it."""
    rng, e = np.random.default_rng(drop), p.evaluator
    a, b = (p.encrypt(p.draw(rng, True), drop) for _ in range(2))
    plain = p.encode(p.draw(rng, True))
    own = e.mod_switch_to(plain, a.parms_id()) if p.scheme == "ckks" else plain
    three, number = e.multiply(a, b), -2.75 if p.scheme == "ckks" else -3
    ab, last = p.multiply(a, b), p.context.first_context_data()
    while last.chain_index() > 1:
        last = last.next_context_data()
    cases = [
        (("add", "a", "b"), {}, e.add(a, b)),
        (("sub", "a", "b"), {}, e.sub(a, b)),
        (("negate", "a"), {}, e.negate(a)),
        (("multiply", "a", "b"), {}, ab),
        (("square", "a"), {}, e.relinearize(e.square(a), p.relin_keys)),
        (("relinearize", "three"), {}, ab),
        (("sub", "ab", "three"), {}, e.sub(ab, three)),
        (("add_plain", "a", "plain"), {}, e.add_plain(a, own)),
        (("sub_plain", "a", "plain"), {}, e.sub_plain(a, own)),
        (("multiply_plain", "a", "plain"), {}, e.multiply_plain(a, own)),
        (("add_plain", "a", number), {}, e.add_plain(a, constant(p, number, a))),
        (("sub_plain", "a", number), {}, e.sub_plain(a, constant(p, number, a))),
        (("multiply_plain", "a", number), {}, e.multiply_plain(a, constant(p, number, a))),
        (("mod_switch_to_next", "a"), {}, e.mod_switch_to_next(a)),
        (("mod_switch_to_next", "three"), {}, e.mod_switch_to_next(three)),
        (("mod_switch_to", "a"), {"level": 2}, e.mod_switch_to(a, last.parms_id())),
        (("apply_galois", "a"), {"element": 9}, e.apply_galois(a, 9, p.galois_keys)),
    ]
    rotate = "rotate_vector" if p.scheme == "ckks" else "rotate_rows"
    swap = "complex_conjugate" if p.scheme == "ckks" else "rotate_columns"
    cases.append(((swap, "a"), {}, getattr(e, swap)(a, p.galois_keys)))
    # Most of these have no key of their own, and are made of several as SEAL makes them.
    for steps in (1, -4, 3, -3, 11, -21, 27, 43, 63):
        cases.append(((rotate, "a"), {"steps": steps}, getattr(e, rotate)(a, steps, p.galois_keys)))
    if p.scheme == "ckks":
        coarse = e.multiply_plain(a, constant(p, 0.3, a, 1e6))
        cases += [
            (("rescale_to_next", "ab"), {}, e.rescale_to_next(ab)),
            (("rescale_to_next", "three"), {}, e.rescale_to_next(three)),
            (("multiply_plain", "a", 0.3), {"scale": 1e6}, coarse),
        ]
    return {"a": a, "b": b, "ab": ab, "three": three, "plain": plain}, cases


@pytest.mark.parametrize("backend", CPU)
@pytest.mark.parametrize("drop", [0, 1])
@pytest.mark.parametrize("make", [ckks, bgv])
def test_each_step_gives_seals_bytes(make, drop, backend):
    p = make()
    inputs, cases = single_steps(p, drop)
    steps = [step(f"s{i}", *words, **options) for i, (words, options, _) in enumerate(cases)]
    ran = p.run(steps, inputs, [each["out"] for each in steps], backend)
    for each, found, (*_, expected) in zip(steps, ran.outputs, cases, strict=True):
        assert found == expected.to_string(), each


def test_a_product_and_its_rescaling_in_one_step_give_seals_bytes():
    p, rng = ckks(), np.random.default_rng(0)
    inputs = {name: p.encrypt(p.draw(rng)) for name in "ab"}
    steps = [step("p", "multiply", "a", "b"), step("r", "rescale_to_next", "p")]
    assert [node.op for node in p.run(steps, inputs, backend=None).nodes][2:] == ["products"]
    expected = p.evaluator.rescale_to_next(p.multiply(*inputs.values())).to_string()
    assert p.run(steps, inputs).outputs == [expected]
    assert p.run(steps[:1], inputs, manage_levels=True).outputs == [expected]


@pytest.mark.parametrize("t", [T, 1 << 16, 3 * 5 * 7 * 11 * 13, (1 << 40) + 15])
def test_correction_factors_are_balanced_as_seal_does(t):
    p = party("bgv", N, (59, 58, 58, 58, 60), t)
    e, fresh = p.evaluator, p.encryptor.encrypt(seal.Plaintext("2x^1 + 3"))
    a = e.mod_switch_to_next(fresh)
    b = p.multiply(a, a)
    c = p.multiply(b, a)
    assert len({correction(x) for x in (a, b, c)}) == 3
    steps = [step("0", "add", "a", "b"), step("1", "sub", "b", "a"), step("2", "add", "c", "a")]
    ran = p.run(steps, {"a": a, "b": b, "c": c}, ["0", "1", "2"])
    assert ran.outputs == [x.to_string() for x in (e.add(a, b), e.sub(b, a), e.add(c, a))]
    assert [each.correction for each in ran.summaries] == list(map(correction, ran.outputs))


@pytest.mark.parametrize("is_complex", [False, True])
def test_an_inline_list_is_encoded_as_seal_encodes_it(is_complex):
    p, rng = ckks(), np.random.default_rng(1)
    a, values = p.encrypt(p.draw(rng)), p.draw(rng, is_complex)[:9]
    inline = {"real": values.real.tolist(), "imag": values.imag.tolist()}
    steps = [step("r", "multiply", "a", inline if is_complex else inline["real"], scale=2.0**30)]
    expected = p.evaluator.multiply_plain(a, p.encode(values, 2.0**30))
    assert p.run(steps, {"a": a}).outputs == [expected.to_string()]


def test_a_constant_beyond_a_word_is_added_at_a_products_scale():
    p, rng = ckks(), np.random.default_rng(2)
    x, w = p.draw(rng), p.draw(rng, True)
    inline = {"real": w.real.tolist(), "imag": w.imag.tolist()}
    steps = [step("p", "square", "x"), step("r", "add", "p", inline, {"real": 7, "imag": -1}, 0.5)]
    [found] = p.run(steps, {"x": p.encrypt(x)}).outputs
    assert np.abs(p.decrypt(found) - (x * x + w + 7.5 - 1j)).max() < 1e-8


@pytest.mark.parametrize("make", [ckks, bgv])
def test_plaintexts_may_come_first_in_a_sum(make):
    p = make()
    plain = p.encode([10])
    if p.scheme == "ckks":
        plain = p.evaluator.mod_switch_to_next(p.evaluator.mod_switch_to_next(plain))
    steps = [step("r", "add", 1, "plain", [100], "x", "y")]
    inputs = {"x": p.encrypt([1000]), "y": p.encrypt([2000], 1), "plain": plain}
    [found] = p.run(steps, inputs).outputs
    assert np.allclose(p.decrypt(found)[:2].astype(complex), [3111, 1])


SQUARES = [step("x2", "square", "x"), step("x4", "square", "x2"), step("x8", "square", "x4")]


@pytest.mark.parametrize(
    ("steps", "drop", "code", "words"),
    [
        (SQUARES, 0, "scale-too-large", ["'x8'", "2^320", "180 bits"]),
        ([SQUARES[0], step("r", "mod_switch_to", "x2", level=1)], 0, "scale-too-large", ["'r'"]),
        ([step("r", "rescale_to_next", "x")], 3, "out-of-levels", ["'r'"]),
        ([step("r", "mod_switch_to_next", "x")], 3, "out-of-levels", ["'r'"]),
        ([SQUARES[0], step("r", "add", "x2", "x")], 0, "scale-mismatch", ["'r'", repr(SCALE)]),
        (
            [SQUARES[0], step("y", "rescale_to_next", "x2"), step("r", "add", "y", "x")],
            0,
            "scale-mismatch",
            ["'r'", "manage_levels"],
        ),
        ([step("r", "add", "x", 1e7)], 3, "value-too-large", ["'r'", "60 bits"]),
        ([step("r", "multiply", "x", [1e300], scale=1e9)], 0, "value-too-large", ["'r'"]),
        ([step("r", "add", "x", [0.0] * 65)], 0, "too-many-values", ["'r'", "64 slots"]),
        ([step("r", "add", "x", 1, scale=2)], 0, "invalid-step", ["`scale`"]),
        ([step("r", "multiply", "x", "x", scale=2)], 0, "invalid-step", ["`scale`"]),
        ([step("r", "add", "x", {"real": [1], "imag": 2})], 0, "invalid-step", ["'r'", "`imag`"]),
        ([step("r", "sum_slots", "x", length=65)], 0, "invalid-step", ["1 to 64"]),
    ],
)
def test_what_seal_would_stop_at_is_refused_before_any_work(steps, drop, code, words):
    p = ckks()
    with pytest.raises(BadInputError) as caught:
        p.run(steps, {"x": p.encrypt([1], drop)}, backend=None)
    assert caught.value.code == code
    assert all(word in caught.value.detail for word in words), caught.value.detail


def test_bgv_has_no_level_below_its_last():
    p = bgv()
    with pytest.raises(BadInputError, match="'r'") as caught:
        p.run([step("r", "mod_switch_to_next", "x")], {"x": p.encrypt([1], 3)}, backend=None)
    assert caught.value.code == "out-of-levels"


def test_a_scale_that_leaves_no_room_or_no_precision_is_warned_of():
    p = ckks()
    x = {"x": p.encrypt([0.001], 3)}
    crowded = p.run([step("r", "multiply", "x", 1.0, scale=2.0**19.5)], x)
    assert (crowded.warnings, crowded.metrics["headroom_bits"]) == (["low-headroom"], -1)
    coarse = p.run([step("r", "rescale_to_next", "x")], {"x": p.encrypt([1])})
    assert coarse.warnings == ["low-precision"]
    assert p.run([step("r", "negate", "x")], x).warnings == []
