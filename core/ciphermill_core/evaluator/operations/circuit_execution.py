"""Runs circuits' plans for a job: from its objects to its outputs and their noise estimates."""

import math
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

from ciphermill_core.backends.ring_engine import Handle
from ciphermill_core.buffers import Words
from ciphermill_core.evaluator.operations import circuit_quality
from ciphermill_core.evaluator.operations.rlwe_common import scheme_for
from ciphermill_core.evaluator.run import JobWarning, Run
from ciphermill_core.rlwe import arrays, checks, formats
from ciphermill_core.rlwe.arrays import Array
from ciphermill_core.rlwe.circuit.nodes import CircuitPlan, Lasting, Node
from ciphermill_core.rlwe.circuit.run import load_factor, run_plan
from ciphermill_core.rlwe.linear.diagonals import Diagonal
from ciphermill_core.rlwe.linear.maps import LinearMap
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.rlwe.plain_range import range_warning
from ciphermill_core.rlwe.scheme import Ciphertext, Factor, Plaintext, Scheme
from ciphermill_core.seal.container import Flavour

HandleT = TypeVar("HandleT", bound=Handle)


class _Kept(NamedTuple):
    """Holds on to its scheme, so that the scheme's `id` is not reused while it is a cache key."""

    scheme: Scheme
    value: Any
    nbytes: int


class Execution:
    """The `Operands` of a job's plans. Loaded keys and factors are kept for later jobs."""

    def __init__(
        self, run: Run, params: RlweParams, compression: str, shrink: bool = False
    ) -> None:
        #: Keeps what is cached apart from other tenants', where no object of its own does that.
        self.owner: Hashable = None
        self.relin_key: Handle | None = None
        self.galois_keys: dict[int, Handle] = {}
        self._run, self._inputs, self._params = run, run.inputs, params
        self._scheme = scheme_for(run, params)
        self._compression, self._shrink = compression, shrink
        self._arrays: dict[str, Array] = {}
        self._norms: dict[tuple[str | None, LinearMap], float] = {}
        self._ids: Mapping[str, str] = {}
        self._budgets: list[float] = []
        self._outputs: list[Node] = []

    def load_relin_key(self, object_id: str) -> None:
        def load() -> Handle:
            parse = partial(formats.load_relin_key, params=self._params)
            return self._load_key(self._inputs.load(object_id, parse))

        self.relin_key = self._kept(self._inputs.identity(object_id), load)

    def load_galois_keys(self, object_id: str, elements: set[int]) -> None:
        """The file is read at most once, for the keys from the first that is not kept."""
        identity, order = self._inputs.identity(object_id), sorted(elements)
        parsed: dict[int, Words] = {}

        def load(element: int) -> Handle:
            if element not in parsed:
                wanted = order[order.index(element) :]
                parse = partial(formats.load_galois_keys, params=self._params, elements=wanted)
                parsed.update(self._inputs.load(object_id, parse))
            return self._load_key(parsed.pop(element))

        self.galois_keys = {e: self._kept((identity, e), partial(load, e)) for e in order}

    def execute(self, plan: CircuitPlan, ids: Mapping[str, str], versions: Sequence[str]) -> None:
        """Emit the plan's outputs, in SEAL's `versions`. `ids` has an object for each input."""
        run, params, self._ids = self._run, self._params, ids
        results = run.computed(run_plan(self._scheme, plan, self, run.control, self._shrink))
        for (words, budget), node, version in zip(results, plan.outputs, versions, strict=True):
            scale = params.scale_at(node.scale, node.level, words.shape[1])
            flavour = Flavour(version, self._compression)
            recorded = None if version.startswith("3") else version
            summary = checks.summary_of(words, params, round(budget, 1), scale, recorded)
            run.emit(formats.save_ciphertext(words, params, flavour, scale), summary)
            self._budgets.append(budget)
        self._outputs += plan.outputs

    def report_noise(self, describe: Callable[[int], str]) -> None:
        """Record the least estimate, and warn of a poor one. `describe` names an output."""
        run, params, least = self._run, self._params, min(self._budgets)
        run.metrics[circuit_quality.metric(params)] = math.floor(least)
        if least < circuit_quality.least_bits(params):
            output = describe(self._budgets.index(least))
            run.warnings.append(circuit_quality.warning(params, least, output))
        if params.scheme == "ckks":
            rooms = [circuit_quality.headroom_bits(params, n.level, n.scale) for n in self._outputs]
            least = min(rooms)
            run.metrics["headroom_bits"] = math.floor(least)
            if least < 0:
                output = describe(rooms.index(least))
                run.warnings.append(circuit_quality.headroom_warning(least, output))

    def ciphertexts(self, names: Sequence[str]) -> list[Ciphertext]:
        ids = [self._ids[name] for name in names]
        words = self._parse(ids, formats.load_ciphertext)
        return [
            self._scheme.load(words[i], summary.noise_budget_bits, summary.scale or 1)
            for i, summary in zip(ids, map(self._inputs.summary, ids), strict=True)
        ]

    def plaintext(self, name: str) -> Plaintext:
        if self._inputs.summary(self._ids[name]).kind == "array":
            return self._scheme.encode(self.array(name), in_slots=True)
        [words] = self._parse([self._ids[name]], formats.load_plaintext).values()
        return words

    def array(self, name: str) -> Array:
        if (object_id := self._ids[name]) not in self._arrays:
            self._arrays |= self._parse([object_id], arrays.load)
        return self._arrays[object_id]

    def norm(self, name: str | None, linear_map: LinearMap) -> float:
        if (key := (name, linear_map)) not in self._norms:
            self._norms[key] = linear_map.largest_norm(None if name is None else self.array(name))
        return self._norms[key]

    def factor(self, plain: Lasting, level: int, times: complex | None) -> Factor:
        rest: Hashable
        name, rest = (plain, None) if isinstance(plain, str) else (None, plain)
        if isinstance(plain, Diagonal):
            name, rest = plain.array, plain[1:]
        source = self.owner if name is None else self._inputs.identity(self._ids[name])
        load = partial(load_factor, self._scheme, self, plain, level, times)
        return self._kept((source, "factor", rest, level, times), load)

    def check_ranges(self, ids: Mapping[str, str]) -> None:
        """Warn of the first array that holds a value which t changes."""
        inputs, t = self._inputs, self._params.t
        for name, object_id in ids.items() if t else ():
            if inputs.summary(object_id).kind == "array":
                extremes = inputs.cached(object_id, arrays.extremes)
                if warning := range_warning(extremes, t):
                    detail = f"input {name!r}: {warning}"
                    self._run.warnings.append(JobWarning(code="value-range", detail=detail))
                    return

    def _load_key(self, words: Words) -> Handle:
        key: Handle = self._scheme.engine.load_key(words, self._run.control)
        return key

    def _parse(self, ids: Sequence[str], parse: Callable[..., Words]) -> dict[str, Words]:
        """It is called in the midst of computing, but its time counts as loading."""
        start, host = time.perf_counter(), self._run.backend.host_seconds()
        words = self._inputs.load_many(ids, partial(parse, params=self._params))
        self._run.count_since(start, host, -1)
        return words

    def _kept(self, key: Hashable, build: Callable[[], HandleT]) -> HandleT:
        def keep() -> _Kept:
            value = build()
            return _Kept(self._scheme, value, value.nbytes)

        return cast(HandleT, self._run.cached((key, id(self._scheme)), keep).value)
