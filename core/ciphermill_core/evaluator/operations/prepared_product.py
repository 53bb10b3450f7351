"""One product, kept ready for a caller that asks for it again on other ciphertexts."""

import time
from collections.abc import Callable, Mapping
from functools import partial

from ciphermill_core.backends.ring_engine import Handle
from ciphermill_core.control import Control
from ciphermill_core.evaluator.operation import CallOperand, PreparedResult
from ciphermill_core.evaluator.operations import circuit_quality
from ciphermill_core.evaluator.operations.circuit_execution import Execution
from ciphermill_core.evaluator.operations.rlwe_common import scheme_for
from ciphermill_core.evaluator.run import Run
from ciphermill_core.rlwe import checks
from ciphermill_core.rlwe.circuit.nodes import CircuitPlan, Node
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.rlwe.scheme import Ciphertext
from ciphermill_core.rlwe.seal_objects import ciphertext_fields
from ciphermill_core.seal import uncompressed
from ciphermill_core.seal.container import Flavour


def prepare_product(
    run: Run,
    params: RlweParams,
    plan: CircuitPlan,
    ids: Mapping[str, str],
    relin_keys: str | None,
    flavour: Flavour,
) -> "PreparedProduct | None":
    """Only for a plan that is one product of its inputs, which are uncompressed."""
    [product, *others] = plan.outputs
    is_one_product = product.op == "products" and len(product.args) == 2 and not others
    if not (is_one_product and relin_keys and flavour.compression == "none"):
        return None
    if any(node.op != "input" for node in product.args) or len(set(ids.values())) != len(ids):
        return None
    factors = [ids[node.name] for node in dict.fromkeys(product.args)]
    headers = {each: run.inputs.load(each, uncompressed.read_header) for each in factors}
    usable = {i: h for i, h in headers.items() if h and h.fields.ntt_form == params.ntt_form}
    fields = ciphertext_fields(2, product.level, params, flavour.version, product.scale)
    if len(usable) < len(ids) or fields.ntt_form != params.ntt_form:
        return None
    execution = Execution(run, params, flavour.compression)
    execution.load_relin_key(relin_keys)
    return PreparedProduct(run, params, usable, execution.relin_key, product, flavour.version)


class PreparedProduct:
    """At n = 4096, checking, planning and looking up take as long as the product itself.

    So this does none of them. It takes only operands with these `headers`, which settle their
    parameters, level, parts and scale, and it still checks every coefficient.
    """

    def __init__(
        self,
        run: Run,
        params: RlweParams,
        headers: Mapping[str, uncompressed.CiphertextHeader],
        key: Handle | None,
        product: Node,
        version: str,
    ) -> None:
        self._scheme, self._headers = scheme_for(run, params), headers
        self._fields = ciphertext_fields(2, product.level, params, version, product.scale)
        self._version, self._primes = version, params.primes[: product.args[0].level]
        options = {"rescale": True} if product.rescales else {}
        multiply: Callable[..., list[Ciphertext]] = self._scheme.multiply
        self._multiply = partial(multiply, key=key, control=Control(), **options)
        self._metric = circuit_quality.metric(params)
        self._least_bits = circuit_quality.least_bits(params)
        # BGV's plan goes by its operands' noise, so it holds only for the same estimates.
        goes_by_noise = headers if params.scheme == "bgv" else ()
        self._budgets = {i: run.inputs.summary(i).noise_budget_bits for i in goes_by_noise}

    def __call__(self, operands: Mapping[str, CallOperand]) -> PreparedResult | None:
        scheme, loaded = self._scheme, []
        for object_id, header in self._headers.items():
            data, _, budget = operands[object_id]
            same_plan = object_id not in self._budgets or self._budgets[object_id] == budget
            if uncompressed.read_header(data) != header or not same_plan:
                return None
            words = checks.reduced(uncompressed.read_words(data, header), self._primes)
            loaded.append(scheme.load(words, budget, header.fields.scale))
        start = time.perf_counter()
        [product] = self._multiply([[(loaded[0], loaded[-1])]])
        if self._fields.scale != 1:
            product = product._replace(scale=self._fields.scale)
        words, budget = scheme.store(product)
        computed = time.perf_counter()
        if budget < self._least_bits:
            return None
        content = b"".join(uncompressed.write(words, self._fields, self._version))
        times = computed - start, time.perf_counter() - computed
        return PreparedResult(content, self._metric, budget, *times)
