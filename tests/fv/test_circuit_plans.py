"""What a circuit is lowered to, and which circuits are refused."""

from collections import Counter

import pytest

from ciphermill_core.errors import BadInputError
from ciphermill_core.fv import rotations
from ciphermill_core.fv.circuit import schedule
from ciphermill_core.fv.circuit.plan import plan_circuit
from ciphermill_core.fv.circuit.steps import Constant, Input, Step
from ciphermill_core.fv.named import named_params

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
