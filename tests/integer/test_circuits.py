"""Recrypt, the noise estimate and whole circuits, against the same circuits on plain bits."""

from dataclasses import replace

import pytest
from gmpy2 import mpz
from hypothesis import given, settings
from hypothesis import strategies as st

from ciphermill_core import bristol
from ciphermill_core.backends.gmp.integer import GmpIntegerEngine
from ciphermill_core.control import Control
from ciphermill_core.errors import BackendFaultError, BadInputError
from ciphermill_core.integer import adder, cnt, noise, schedule
from ciphermill_core.integer.evaluate import evaluate
from ciphermill_core.integer.params import CNT
from ciphermill_core.integer.recrypt import recrypt
from examples import add_and_compare
from tests.support.integers import bits_of, bristol_text, centred, engine, in_the_clear, keys

TOY = CNT["toy"]
FRESH = noise.fresh(TOY)


def planned(input_noise, gates, outputs):
    text = bristol_text(len(input_noise), gates, outputs)
    return schedule.schedule(TOY, bristol.parse(text.encode()), input_noise)


def run(inputs, gates, outputs, on=None):
    plan, control = planned([c.noise_bits for c in inputs], gates, outputs), Control()
    results = evaluate(on or engine(), keys()[1], plan, inputs, control)
    assert control.progress == bool(plan.count("multiply") + plan.count("recrypt"))
    return results


def encrypted(bits):
    return list(cnt.encrypt(engine(), keys()[1], bits, Control()))


@st.composite
def circuits(draw, most_gates):
    inputs, gates = draw(st.integers(1, 4)), []
    for wires in range(inputs, inputs + draw(st.integers(0, most_gates))):
        name = draw(st.sampled_from(["AND", "AND", "XOR", "XOR", "INV", "EQW", "EQ"]))
        wire = st.integers(0, 1) if name == "EQ" else st.integers(max(0, wires - 5), wires - 1)
        gates.append((name, *(draw(wire) for _ in range(1 + (name in ("AND", "XOR"))))))
    last = inputs + len(gates) - 1
    return inputs, gates, [last, *draw(st.lists(st.integers(0, last), max_size=3))]


@given(st.lists(st.integers(0, 31), min_size=15, max_size=15))
@settings(max_examples=300)
def test_the_adder_finds_the_top_bit_of_a_sum(values):
    carried = []
    for place, adders in enumerate(adder.wiring()):
        column = [value >> place & 1 for value in values] + carried
        carried = [(a * b + plus) % 2 for a, b, plus in adder.carries(column, adders, 0)]
    assert (sum(carried) + sum(value >> 4 for value in values)) % 2 == sum(values) >> 4 & 1


@pytest.mark.parametrize("params", CNT.values(), ids=CNT)
def test_every_size_can_recrypt_fresh_bits_and_products(params):
    assert noise.fresh(params) < noise.recrypt_limit(params)
    assert 2 * noise.recrypted(params) + 30 < noise.recrypt_limit(params)
    cut_short = 16 * -(-(params.kappa + 1) // 32) * 2**-31
    assert 15 / 32 + cut_short + 2 ** (noise.recrypt_limit(params) - params.eta + 1) < 1 / 2


def test_backends_recrypt_alike():
    _, public = keys()
    values = [encrypted([1])[0].value, mpz(0), mpz(1), public.x0 - 1]
    ours, theirs = (recrypt(engine(n), public, values, Control()) for n in ("native", "gmpy2"))
    assert ours == theirs
    assert [centred(value, int(keys()[0].p)) % 2 for value in ours] == [1, 0, 1, 1]


def test_a_chain_of_100_ands():
    """Each AND takes the one before, inverted by a secret bit, so that it does not settle."""
    bits, gates, outputs = [1, 1, 0, 1], [], []
    wire = 0
    for step in range(100):
        gates += [("AND", wire, 2 if step % 7 == 6 else 1), ("XOR", 4 + len(gates), 2 + step % 2)]
        wire = 3 + len(gates)
        outputs.append(wire)
    results, secret = run(encrypted(bits), gates, outputs), keys()[0]
    assert bits_of(secret, results) == in_the_clear(bits, gates, outputs)
    assert 30 < sum(bits_of(secret, results)) < 70
    assert all(secret.noise_bits(c) <= c.noise_bits for c in results)
    assert planned([FRESH] * 4, gates, outputs).count("recrypt") <= 99 + 4


@settings(max_examples=25)
@given(circuits(14), st.integers(0, 15), st.integers(0, 15))
def test_random_circuits(circuit, pattern, by_the_owner):
    (count, gates, outputs), (secret, public) = circuit, keys()
    bits = [pattern >> i & 1 for i in range(count)]
    inputs = [
        secret.encrypt(bit, public.x0) if by_the_owner >> i & 1 else encrypted([bit])[0]
        for i, bit in enumerate(bits)
    ]
    results = run(inputs, gates, outputs)
    assert list(map(secret.decrypt, results)) == in_the_clear(bits, gates, outputs)
    assert all(0 <= c.value < public.x0 for c in results)


@settings(max_examples=150)
@given(circuits(60), st.sampled_from([27, 400, FRESH, noise.recrypt_limit(TOY)]))
def test_schedules_stay_within_the_limit_and_in_order(circuit, input_noise):
    count, gates, outputs = circuit
    plan, done = planned([input_noise] * count, gates, outputs), set()
    assert all(step.noise_bits <= noise.recrypt_limit(TOY) for step in plan.steps)
    for stage in plan.stages:
        together = stage.recrypts + stage.products
        assert all(done.issuperset(plan.steps[index].reads) for index in together)
        done.update(together)
        for index in stage.others:
            assert done.issuperset(plan.steps[index].reads)
            done.add(index)
    assert len(done) == len(plan.steps)
    assert set(plan.uses()) == done


@pytest.mark.parametrize(
    ("input_noise", "gates", "outputs", "recrypts"),
    [
        (FRESH, [("XOR", 0, 1), ("INV", 2), ("XOR", 3, 0)], [4], 0),
        (FRESH, [("AND", 0, 1)], [2], 2),
        (FRESH, [("AND", 0, 0)], [2], 1),
        (FRESH, [("AND", 0, 1), ("XOR", 0, 1)], [3], 0),
        (FRESH, [("XOR", 0, 1), ("AND", 2, 2)], [3], 1),
        (FRESH, [("EQ", 1), ("AND", 0, 2)], [3], 0),
        (FRESH, [("XOR", i + 1, i + 1) for i in range(10)], [11], 0),
        (FRESH, [("XOR", i + 1, i + 1) for i in range(11)], [12], 1),
        (27, [("AND", i + 1, i + 1) for i in range(5)], [6], 0),
        (27, [("AND", i + 1, i + 1) for i in range(6)], [7], 1),
    ],
)
def test_it_recrypts_only_where_it_must(input_noise, gates, outputs, recrypts):
    assert planned([input_noise] * 2, gates, outputs).count("recrypt") == recrypts


def test_independent_gates_share_a_stage():
    plan = planned([FRESH] * 8, [("AND", i, i + 4) for i in range(4)], [8, 9, 10, 11])
    assert [(len(s.recrypts), len(s.products)) for s in plan.stages] == [(0, 0), (8, 0), (0, 4)]


@pytest.mark.parametrize(("a", "b"), [(0, 0), (5, 6), (6, 5), (7, 7), (7, 1)])
def test_the_examples_circuit_in_the_clear(a, b):
    circuit = bristol.parse(add_and_compare.circuit(3).encode())
    bits = [number >> place & 1 for number in (a, b) for place in range(3)]
    gates = [(gate.op, *gate.inputs) for gate in circuit.gates]
    expected = [(a + b) >> place & 1 for place in range(4)] + [a < b]
    assert in_the_clear(bits, gates, circuit.outputs) == expected


def test_unfit_inputs_are_refused():
    [good], (other, other_public) = encrypted([1]), keys(owner="second")
    for bad, code in (
        (other.encrypt(1, other_public.x0), "wrong-key"),
        (replace(good, noise_bits=985.0), "too-noisy"),
    ):
        with pytest.raises(BadInputError) as refusal:
            run([good, bad], [("XOR", 0, 1)], [2])
        assert refusal.value.code == code


class _OneBitOff(GmpIntegerEngine):
    def product_sums(self, sums, control):
        return [total.bit_flip(77) for total in super().product_sums(sums, control)]


def test_a_wrong_product_is_caught():
    with pytest.raises(BackendFaultError):
        run(encrypted([1, 1]), [("AND", 0, 1)], [2], _OneBitOff())
