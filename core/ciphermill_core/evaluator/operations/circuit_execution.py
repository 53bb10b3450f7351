"""Runs circuits' plans for a job: from its objects to its outputs and their noise estimates."""

import math
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

from ciphermill_core.backends.ring_engine import Handle
from ciphermill_core.buffers import Words
from ciphermill_core.evaluator.operations.rlwe_common import OutputFormat, scheme_for
from ciphermill_core.evaluator.run import JobWarning, Run
from ciphermill_core.rlwe import checks, formats
from ciphermill_core.rlwe.circuit.nodes import CircuitPlan
from ciphermill_core.rlwe.circuit.run import run_plan
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.rlwe.scheme import Ciphertext, Factor, Scheme
from ciphermill_core.seal.container import Flavour

HandleT = TypeVar("HandleT", bound=Handle)


class _Kept(NamedTuple):
    """Holds on to its scheme, so that the scheme's `id` is not reused while it is a cache key."""

    scheme: Scheme
    value: Any
    nbytes: int


class Execution:
    """The `Operands` of a job's plans. Loaded keys and factors are kept for later jobs."""

    def __init__(self, run: Run, params: RlweParams, output: OutputFormat) -> None:
        self.relin_key: Handle | None = None
        self.galois_keys: dict[int, Handle] = {}
        self._run, self._inputs, self._params = run, run.inputs, params
        self._scheme = scheme_for(run, params)
        self._flavour = Flavour(output.version, output.compression)
        self._ids: Mapping[str, str] = {}
        self._budgets: list[float] = []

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

    def execute(self, plan: CircuitPlan, ids: Mapping[str, str]) -> None:
        """Emit the plan's outputs. `ids` gives the object's id for each of its inputs."""
        run, params, self._ids = self._run, self._params, ids
        for words, budget in run.computed(run_plan(self._scheme, plan, self, run.control)):
            summary = checks.summary_of(words, params, round(budget, 1))
            run.emit(formats.save_ciphertext(words, params, self._flavour), summary)
            self._budgets.append(budget)

    def report_noise(self, describe: Callable[[int], str]) -> None:
        """Record the least budget, and warn if it is spent. `describe` names an output by index."""
        least = min(self._budgets)
        self._run.metrics["noise_budget_bits"] = math.floor(least)
        if least < 0:
            detail = (
                f"{describe(self._budgets.index(least))} is unlikely to decrypt: its estimated "
                f"noise is {math.ceil(-least)} bits too large. Use a larger q, a smaller t or "
                "fewer products in a row"
            )
            self._run.warnings.append(JobWarning(code="noise-budget", detail=detail))

    def ciphertexts(self, names: Sequence[str]) -> list[Ciphertext]:
        ids, summary = [self._ids[name] for name in names], self._inputs.summary
        words = self._parse(ids, formats.load_ciphertext)
        return [self._scheme.load(words[i], summary(i).noise_budget_bits) for i in ids]

    def plaintext(self, name: str) -> Words:
        [words] = self._parse([self._ids[name]], formats.load_plaintext).values()
        return words

    def factor(self, name: str, level: int) -> Factor:
        key = self._inputs.identity(self._ids[name]), "factor", level
        return self._kept(key, lambda: self._scheme.load_factor(self.plaintext(name), level))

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
