"""What a circuit is lowered to, and which circuits are refused."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError, CancelledError
from ciphermill_core.rlwe import rotations
from ciphermill_core.rlwe.circuit import order, schedule
from ciphermill_core.rlwe.circuit.plan import plan_circuit
from ciphermill_core.rlwe.circuit.steps import Constant, Input, Step
from ciphermill_core.rlwe.named import named_params

PARAMS = named_params("seal-8192")
INPUTS = {name: Input(4, 2) for name in "abcd"} | {"p": Input(None)}
DEFAULT_KEYS = [rotations.key_element(8192, r) for r in rotations.default_rotations(8192)]


def plan(steps, outputs=None, relin=True, elements=DEFAULT_KEYS):
    outputs = outputs or [steps[-1].out]
    return plan_circuit(
        PARAMS, INPUTS, steps, outputs, has_relin_key=relin, galois_elements=elements
    )


def operations(lowered):
    return Counter(node.op for node in lowered.nodes if node.op != "input")


def test_a_sum_of_products_is_relinearised_once():
    products = [Step("ab", "multiply", ["a", "b"]), Step("cd", "multiply", ["c", "d"])]
    assert operations(plan([*products, Step("s", "add", ["ab", "cd"])])) == {"products": 1}
    difference = plan([*products, Step("s", "sub", ["ab", "cd"])])
    assert operations(difference)["relinearize"] == 1
    assert {node.parts for node in difference.nodes if node.op == "products"} == {3}


def test_repeated_and_unused_steps_cost_nothing():
    steps = [Step(name, "rotate_rows", ["a"], steps=1) for name in "xy"]
    steps += [Step("unused", "square", ["b"]), Step("z", "add", ["x", "y"])]
    assert operations(plan(steps)) == {"galois": 1, "add": 1}


def test_independent_steps_share_a_batch_in_whatever_order_they_are_written():
    steps = [Step(f"{x}4", "square", [f"{x}2"]) for x in "abcd"]
    steps += [Step(f"{x}2", "square", [x]) for x in "abcd"]
    lowered = plan(steps, [f"{x}4" for x in "abcd"])
    batches = [b for b in schedule.batches(lowered, ahead=100) if b[0].op == "products"]
    assert sum(map(len, batches)) == 8
    assert len(batches) <= 3


@pytest.mark.parametrize(("steps", "switches"), [(1, 1), (7, 2), (-7, 2), (4096, 0), (1365, 6)])
def test_rotations_take_no_more_key_switches_than_seal(steps, switches):
    assert operations(plan([Step("x", "rotate_rows", ["a"], steps=steps)]))["galois"] == switches


def terms(count):
    """Steps that make t0, t1, … from one input, each by a few nodes of its own."""
    steps = [Step(f"u{i}", "add", ["a", Constant((i,))]) for i in range(count)]
    return steps + [Step(f"t{i}", "multiply", [f"u{i}", "b"]) for i in range(count)]


def chain(name, count, args):
    steps = [Step(f"{name}0", "negate", ["t0"])]
    return steps + [Step(f"{name}{i}", *args(f"{name}{i - 1}", f"t{i}")) for i in range(1, count)]


def tree(count):
    names = [f"t{i}" for i in range(count)] + [f"s{i}" for i in range(count - 1)]
    return [Step(f"s{i}", "add", names[2 * i : 2 * i + 2]) for i in range(count - 1)]


SUMS = {
    "one step": lambda count: [Step("s", "add", [f"t{i}" for i in range(count)])],
    "to the left": lambda count: chain("s", count, lambda total, term: ("add", [total, term])),
    "to the right": lambda count: chain("s", count, lambda total, term: ("sub", [term, total])),
    "a tree": tree,
    "two sums": lambda count: [
        *chain("s", count, lambda total, term: ("add", [total, term])),
        *chain("r", count, lambda total, term: ("sub", [total, term])),
        Step("both", "multiply", [f"s{count - 1}", f"r{count - 1}"]),
    ],
}


@pytest.mark.parametrize("shape", SUMS)
def test_memory_does_not_grow_with_terms_that_are_summed_last(shape):
    few, many = (plan(terms(count) + SUMS[shape](count)).peak_rows for count in (256, 2048))
    # A tree holds one partial sum for each of its levels.
    assert many <= few + 3 * 12
    assert few <= 48 * 8


@given(st.data())
def test_any_order_has_each_node_once_and_after_its_arguments(data):
    names, steps = ["a", "b", "p"], []
    for index in range(data.draw(st.integers(1, 30))):
        others = data.draw(st.lists(st.sampled_from(names[::-1]), min_size=1, max_size=3))
        op = "add" if len(others) > 1 else data.draw(st.sampled_from(["sub", "multiply"]))
        first = data.draw(st.sampled_from(names[:2] + names[3:]))
        steps.append(Step(f"v{index}", op, [first, *others]))
        names.append(f"v{index}")
    lowered = plan(steps, data.draw(st.lists(st.sampled_from(["a", *names[3:]]), min_size=1)))
    ordered = order.on_demand(lowered.nodes, lowered.outputs, Control())
    assert Counter(ordered) == Counter(lowered.nodes)
    assert all(set(node.args) <= set(ordered[:index]) for index, node in enumerate(ordered))


def test_planning_stops_soon_after_it_is_cancelled():
    control, read = Control(), []

    class Watched(Step):
        def __getattribute__(self, name):
            if name == "op":
                read.append(self)
                control.cancel()
            return super().__getattribute__(name)

    steps = [Watched(f"v{i}", "negate", [f"v{i - 1}" if i else "a"]) for i in range(2000)]
    with pytest.raises(CancelledError):
        plan_circuit(
            PARAMS, INPUTS, steps, ["v9"], has_relin_key=True, galois_elements=(), control=control
        )
    assert 0 < len(read) < 1000


def test_a_long_chain_needs_no_recursion_and_little_memory():
    steps = [Step(f"v{i}", "negate", [f"v{i - 1}" if i else "a"]) for i in range(5000)]
    lowered = plan(steps[::-1], ["v4999"])
    assert operations(lowered) == {"negate": 5000}
    assert schedule.peak_bytes(lowered, 8192) == 3 * schedule.AHEAD_BYTES + 2 * (2 * 4 * 8192 * 8)


@pytest.mark.parametrize(
    ("steps", "options", "code", "words"),
    [
        ([Step("x", "negate", ["y"]), Step("y", "negate", ["x"])], {}, "cycle", "x → y → x"),
        ([Step("x", "negate", ["x"])], {}, "cycle", "x → x"),
        ([Step("x", "add", ["a", "e"])], {}, "unknown-name", "'e'"),
        ([Step("x", "negate", ["a"])] * 2, {}, "duplicate-name", "already"),
        ([Step("x", "square", ["a"])], {"relin": False}, "missing-key", "relin_keys"),
        ([Step("x", "sum_slots", ["a"])], {"elements": []}, "missing-key", "galois_keys"),
        ([Step("x", "rotate_rows", ["a"], steps=1)], {"elements": [9]}, "missing-key", "by 1"),
        ([Step("x", "rotate_columns", ["a"])], {"elements": [3]}, "missing-key", "swap"),
        ([Step("x", "rotate_rows", ["a"])], {}, "invalid-step", "`steps` is missing"),
        ([Step("x", "negate", ["a"], steps=1)], {}, "invalid-step", "only rotate_rows"),
        ([Step("x", "square", ["p"])], {}, "invalid-step", "0 ciphertexts"),
        ([Step("x", "add_plain", ["a", "b"])], {}, "invalid-step", "2 ciphertexts"),
        ([Step("x", "dot_plain", ["a", "b", "p"])], {}, "invalid-step", "1 plaintexts"),
        ([Step("x", "apply_galois", ["a"], element=4)], {}, "invalid-step", "odd"),
        ([Step("x", "mod_switch_to", ["a"], level=5)], {}, "invalid-step", "no level 5"),
        ([Step("x", "sum_slots", ["a"], length=0)], {}, "invalid-step", "length 0"),
        ([Step("x", "add", ["a", Constant((1,) * 8193, True)])], {}, "too-many-values", "8193"),
    ],
)
def test_a_wrong_step_is_named(steps, options, code, words):
    with pytest.raises(BadInputError) as caught:
        plan(steps, **options)
    assert caught.value.code == code
    assert words in caught.value.detail
    assert caught.value.detail.startswith("step '")


def test_an_unknown_output_is_named():
    with pytest.raises(BadInputError, match="output 'z'"):
        plan([Step("x", "negate", ["a"])], ["z"])
