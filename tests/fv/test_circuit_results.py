"""Circuits give what plain integers give, as SEAL decrypts them."""

import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciphermill_core import bristol
from ciphermill_core.control import Control
from ciphermill_core.errors import CancelledError
from ciphermill_core.rlwe.circuit import boolean
from ciphermill_core.rlwe.circuit.steps import Constant, Step
from tests.support.backends import CPU
from tests.support.circuits import bench, in_the_clear

SLOTS = Constant((3, -1, 4), in_slots=True)
EVERY_STEP = [
    Step("add", "add", ["x", "y"]),
    Step("sub", "sub", ["x", "y"]),
    Step("negate", "negate", ["x"]),
    Step("multiply", "multiply", ["x", "y"]),
    Step("square", "square", ["x"]),
    Step("relinearize", "relinearize", ["square"]),
    Step("add_plain", "add_plain", ["x", "p"]),
    Step("sub_plain", "sub_plain", ["x", SLOTS]),
    Step("from_plain", "sub", [Constant((7,)), "x"]),
    Step("multiply_plain", "multiply_plain", ["x", "p"]),
    Step("scaled", "multiply_plain", ["x", Constant((-5,))]),
    Step("zero", "multiply_plain", ["x", Constant((0,))]),
    Step("cancelled", "sub", ["x", "x"]),
    Step("left", "rotate_rows", ["x"], steps=11),
    Step("right", "rotate_rows", ["x"], steps=-3),
    Step("unmoved", "rotate_rows", ["x"], steps=0),
    Step("swapped", "rotate_columns", ["x"]),
    Step("next", "mod_switch_to_next", ["x"]),
    Step("low", "mod_switch_to", ["x"], level=2),
    Step("mixed", "multiply", ["low", "y"]),
    Step("total", "sum_slots", ["x"]),
    Step("dot", "dot_plain", ["x", "p", "y", SLOTS]),
]


def check(b, steps, outputs, drops=(0, 0)):
    values = {name: b.seal.random_values(seed) for seed, name in enumerate("xyp")}
    ciphertexts = {n: b.seal.encrypt(values[n], d) for n, d in zip("xy", drops, strict=True)}
    results = b.run(steps, outputs, ciphertexts, {"p": b.seal.encode(values["p"]).to_bytes()})
    expected = in_the_clear(steps, values, b.seal.t)
    for name, (data, estimate) in zip(outputs, results, strict=True):
        assert b.seal.load(data).size() == 2
        if estimate >= 0:
            assert b.seal.decrypt(data) == expected[name], name
            assert b.seal.budget(data) >= int(estimate), name
    return results


@pytest.mark.parametrize("name", CPU)
def test_every_step(name):
    results = check(bench(name), EVERY_STEP, [step.out for step in EVERY_STEP])
    assert all(estimate > 0 for _, estimate in results)


@st.composite
def circuits(draw):
    names, steps = ["x", "y"], []
    plain = st.sampled_from(["p", SLOTS, Constant((2,)), Constant((0,))])
    for index in range(draw(st.integers(1, 14))):
        value = st.sampled_from(names[::-1])
        op, args = draw(
            st.one_of(
                st.tuples(st.sampled_from(["add", "sub", "multiply"]), st.tuples(value, value)),
                st.tuples(st.sampled_from(["add", "sub", "multiply"]), st.tuples(value, plain)),
                st.tuples(st.sampled_from(["negate", "square", "relinearize"]), st.tuples(value)),
                st.tuples(st.sampled_from(["rotate_rows", "rotate_columns"]), st.tuples(value)),
                st.tuples(st.just("dot_plain"), st.tuples(value, plain, value, plain)),
            )
        )
        shift = draw(st.integers(-600, 600)) if op == "rotate_rows" else None
        steps.append(Step(f"v{index}", op, args, steps=shift))
        names.append(f"v{index}")
    return steps, [names[-1], *draw(st.lists(st.sampled_from(names), max_size=2))]


@given(circuits(), st.tuples(st.integers(0, 1), st.integers(0, 1)))
def test_random_circuits_are_right_whenever_the_estimate_says_so(circuit, drops):
    check(bench(), *circuit, drops)


def test_the_estimate_follows_seal_down_to_no_budget():
    b = bench(n=8192, bits=None, t=65537)
    steps = [Step(f"v{i}", "square", [f"v{i - 1}" if i else "x"]) for i in range(6)]
    results = check(b, steps, [step.out for step in steps])
    for data, estimate in results:
        assert b.seal.budget(data) - 12 <= max(0, estimate) <= b.seal.budget(data) + 1
    assert results[-1][1] < 0 < results[-3][1]


@pytest.mark.parametrize("length", [1, 2, 3, 7, 100, 511, 512, 513, 1000, 1024])
def test_a_sum_of_some_slots_lands_in_the_first(length):
    b = bench()
    x = b.seal.random_values()
    [(data, _)] = b.run(
        [Step("s", "sum_slots", ["x"], length=length)], ["s"], {"x": b.seal.encrypt(x)}
    )
    assert b.seal.decrypt(data)[0] == sum(x[:length]) % b.seal.t


def test_an_automorphism_is_seals_bit_for_bit():
    b = bench()
    x = b.seal.encrypt(b.seal.random_values())
    [(data, _)] = b.run([Step("y", "apply_galois", ["x"], element=3)], ["y"], {"x": x})
    expected = b.seal.evaluator.rotate_rows(b.seal.load(x), 1, b.galois_keys)
    assert b.seal.load(data).to_string() == expected.to_string()


def test_three_part_ciphertexts_and_transformed_plaintexts_are_taken():
    b, seal = bench(), bench().seal
    x, p = seal.random_values(0), seal.random_values(1)
    square = seal.evaluator.square(seal.load(seal.encrypt(x)))
    transformed = seal.encode(p)
    seal.evaluator.transform_to_ntt_inplace(transformed, square.parms_id())
    steps = [
        Step("times", "multiply_plain", ["x", "p"]),
        Step("plus", "add_plain", ["x", "p"]),
        Step("fourth", "square", ["x"]),
        Step("moved", "rotate_columns", ["x"]),
    ]
    outputs = [step.out for step in steps]
    results = b.run(steps, outputs, {"x": square.to_string()}, {"p": transformed.to_bytes()})
    expected = in_the_clear(steps, {"x": [v * v for v in x], "p": p}, seal.t)
    assert [seal.decrypt(data) for data, _ in results] == [expected[name] for name in outputs]


def test_a_long_sum_of_products_is_right():
    steps = [Step(f"r{i}", "rotate_rows", ["x"], steps=i) for i in range(70)]
    steps += [Step(f"m{i}", "multiply", [f"r{i}", "y"]) for i in range(70)]
    [(_, estimate)] = check(bench(), [*steps, Step("s", "add", [s.out for s in steps[70:]])], ["s"])
    assert estimate > 0


def test_bristol_gates_act_on_every_slot():
    b = bench()
    text = b"""5 7
    2 1 1
    1 5
    2 1 0 1 2 AND
    2 1 0 1 3 XOR
    1 1 0 4 INV
    1 1 1 5 EQW
    1 1 1 6 EQ"""
    inputs = {"0": b.seal.encrypt([0, 0, 1, 1]), "1": b.seal.encrypt([0, 1, 0, 1])}
    results = b.run(boolean.to_steps(bristol.parse(text), 2, b.seal.t), list("23456"), inputs)
    assert [b.seal.decrypt(data)[:4] for data, _ in results] == [
        [0, 0, 0, 1],
        [0, 1, 1, 0],
        [1, 1, 0, 0],
        [0, 1, 0, 1],
        [1, 1, 1, 1],
    ]


def test_values_are_freed_after_their_last_use(monkeypatch):
    b, made, alive = bench(), [], []
    rotate = b.engine.apply_galois

    def watched(*args):
        alive.append(sum(ref() is not None for ref in made))
        results = rotate(*args)
        made.extend(weakref.ref(result.data) for result in results)
        return results

    monkeypatch.setattr(b.engine, "apply_galois", watched)
    steps = [Step(f"v{i}", "rotate_rows", [f"v{i - 1}" if i else "x"], steps=1) for i in range(40)]
    check(b, steps, ["v39"])
    assert len(alive) == 40
    assert max(alive) == 1


def test_progress_reaches_one_and_cancelling_stops_the_run():
    b, control = bench(), Control()
    job = [Step("s", "sum_slots", ["x"])], ["s"], {"x": b.seal.encrypt([1])}
    b.run(*job, control=control)
    assert control.progress == 1
    control.cancel()
    with pytest.raises(CancelledError):
        b.run(*job, control=control)
