"""`fv.multiply` and `fv.evaluate` through the evaluator, on SEAL's objects."""

import tracemalloc

import pytest

from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError, CancelledError
from ciphermill_core.evaluator.backends import Backends
from ciphermill_core.evaluator.cache import Cache
from ciphermill_core.evaluator.evaluator import Evaluator
from ciphermill_core.evaluator.inputs import InMemory, Inputs
from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_core.evaluator.outputs import InMemoryOutputs
from ciphermill_core.rlwe.seal_objects import summarize
from tests.support.seal import session

EVALUATOR = Evaluator(Backends(["native"], [], threads=1), Cache(1 << 28), Control())


class Jobs:
    """Objects by name. `x` and `y` are fresh, and each job's first output becomes `last`."""

    def __init__(self, n, bits, t):
        self.seal = session(n, bits, t)
        data = {
            "params": self.seal.params_bytes,
            "x": self.seal.encrypt([2, 3]),
            "y": self.seal.encrypt([5, 7]),
        }
        if bits is None:
            data["relin"] = self.seal.relin_bytes
        self.objects = {name: InMemory(each, summarize(each)) for name, each in data.items()}

    def request(self, op, **fields):
        keys = {"relin_keys": "relin"} if "relin" in self.objects else {}
        return OPERATIONS[op].request_type(op=op, params="params", **keys | fields)

    def products(self, *pairs, **fields):
        return self.request("fv.multiply", pairs=pairs, **fields)

    def circuit(self, *steps, **fields):
        circuit = [{"out": out, "op": op, "args": args} for out, op, *args in steps]
        inputs = {name: name for name in ("x", "y", "last") if name in self.objects}
        return self.request(
            "fv.evaluate", inputs=inputs, circuit=circuit, outputs=[steps[-1][0]], **fields
        )

    def check(self, request, control=None):
        inputs = Inputs(self.objects, EVALUATOR.cache, control=control)
        return OPERATIONS[request.op].check(request, inputs)

    def run(self, request, outputs=None):
        self.check(request)
        inputs, outputs = Inputs(self.objects, EVALUATOR.cache), outputs or InMemoryOutputs()
        outcome = EVALUATOR.evaluate(request, inputs, outputs, ["native"])
        assert EVALUATOR.control.progress == 1
        self.objects["last"] = InMemory(outputs.contents[0], outputs.summaries[0])
        return outcome, outputs.contents


@pytest.fixture
def jobs():
    return Jobs(4096, None, 1032193)


@pytest.fixture
def one_prime():
    return Jobs(2048, (54,), 12289)


def codes(outcome):
    return [warning.code for warning in outcome.warnings]


def test_a_product_is_the_same_by_either_operation(jobs):
    alone, [product] = jobs.run(jobs.products(("x", "y")))
    as_circuit, [result] = jobs.run(jobs.circuit(("z", "multiply", "x", "y")))
    assert (product, alone.metrics) == (result, as_circuit.metrics)
    assert jobs.seal.decrypt(product)[:2] == [10, 21]
    assert 0 < alone.metrics["noise_budget_bits"] <= jobs.seal.budget(product)


@pytest.mark.parametrize("op", ["fv.multiply", "fv.evaluate"])
def test_a_stored_product_remembers_its_noise(jobs, op):
    assert codes(jobs.run(jobs.products(("x", "x")))[0]) == []
    again = jobs.circuit(("z", "multiply", "last", "x"), ("w", "add", "z", 1))
    outcome, [result] = jobs.run(again if op == "fv.evaluate" else jobs.products(("last", "x")))
    assert jobs.seal.budget(result) == 0
    assert codes(outcome) == ["noise-budget"]
    assert outcome.metrics["noise_budget_bits"] < -5


def test_only_jobs_with_the_same_noise_are_merged(jobs):
    jobs.run(jobs.products(("x", "x")))
    requests = [("x", "y")], [("y", "x"), ("x", "x")], [("last", "x")]
    fresh, also_fresh, used = (jobs.check(jobs.products(*pairs)).batch_key for pairs in requests)
    assert fresh == also_fresh != used


def test_one_prime_multiplies_into_three_parts(one_prime):
    seal = one_prime.seal
    estimate = one_prime.check(one_prime.products(("x", "y")))
    assert estimate.output_bytes == 3 * 2048 * 8
    assert EVALUATOR.time_unit("fv.multiply", *estimate.units, Inputs({}, Cache(0)), "native") > 0
    steps = ("a", "multiply", "x", "y"), ("b", "square", "x"), ("c", "add", "a", "b", 1)
    for request, expected in [
        (one_prime.products(("x", "y")), [10, 21]),
        (one_prime.circuit(*steps), [15, 31]),
    ]:
        outcome, [result] = one_prime.run(request)
        assert (seal.load(result).size(), seal.decrypt(result)[:2]) == (3, expected)
        assert 0 <= outcome.metrics["noise_budget_bits"] <= seal.budget(result)


def test_one_prime_cannot_multiply_twice(one_prime):
    one_prime.run(one_prime.products(("x", "y")))
    twice = one_prime.circuit(("a", "square", "x"), ("b", "square", "a"))
    for request in (twice, one_prime.products(("last", "x"))):
        with pytest.raises(BadInputError, match="Use parameters with more primes") as caught:
            one_prime.check(request)
        assert caught.value.code == "missing-key"


def test_a_missing_key_is_named_with_the_way_to_make_it(jobs):
    with pytest.raises(BadInputError, match=r"`relin_keys` is needed.*create_relin_keys"):
        jobs.check(jobs.products(("x", "y"), relin_keys=None))
    with pytest.raises(BadInputError, match=r"`galois_keys` is needed.*create_galois_keys"):
        jobs.check(jobs.circuit(("z", "rotate_columns", "x")))


class FirstOutput(InMemoryOutputs):
    def add(self, pieces, summary):
        if not self.contents:
            super().add(pieces, summary)


def peak_bytes(jobs, request):
    tracemalloc.start()
    try:
        _, [result] = jobs.run(request, FirstOutput())
        return tracemalloc.get_traced_memory()[1], result
    finally:
        tracemalloc.stop()


def test_a_batch_of_products_streams(jobs):
    peak, _ = peak_bytes(jobs, jobs.products(*[("x", "y")] * 400))
    assert peak < 16 << 20  # The products take 50 MiB.


def test_terms_written_first_are_not_all_held(jobs):
    terms = [(f"t{i}", "add", "x", i) for i in range(600)]
    peak, result = peak_bytes(jobs, jobs.circuit(*terms, ("s", "add", *(t[0] for t in terms))))
    assert jobs.seal.decrypt(result)[0] == sum(range(2, 602))
    assert peak < 8 << 20  # The terms take 75 MiB.


@pytest.mark.parametrize("op", ["add_plain", "multiply_plain"])
def test_inline_constants_count_towards_the_cost(jobs, op):
    def pieces(constant):
        steps = [(f"v{i}", op, f"v{i - 1}" if i else "x", constant(i)) for i in range(50)]
        estimate = jobs.check(jobs.circuit(*steps))
        return estimate, {unit.args["piece"]: unit.count for unit in estimate.units}

    (numbers, of_numbers), (lists, of_lists) = pieces(lambda i: i), pieces(lambda i: [i, 1])
    assert of_numbers["addend" if op == "add_plain" else "factor"] == 50
    assert of_lists == of_numbers | {"encode": 50}
    assert lists.own_s > numbers.own_s
    for unit in lists.units:
        assert EVALUATOR.time_unit("fv.evaluate", unit, Inputs({}, Cache(0)), "native") > 0


def test_checking_a_circuit_can_be_cancelled(jobs):
    control = Control()
    control.cancel()
    with pytest.raises(CancelledError):
        jobs.check(jobs.circuit(("z", "negate", "x")), control)
