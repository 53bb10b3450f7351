"""Chooses cases and runs them."""

import time
from collections.abc import Callable, Sequence
from datetime import datetime, timezone
from importlib import import_module
from typing import NamedTuple

from ciphermill_bench.cases import Case
from ciphermill_bench.competitors.install import LIBRARIES
from ciphermill_bench.context import Bench
from ciphermill_bench.host import describe_host, own_versions
from ciphermill_bench.measure import measure
from ciphermill_bench.options import SUITES, Options
from ciphermill_bench.release import Release
from ciphermill_bench.report import CaseResult, Report
from ciphermill_core import allocator
from ciphermill_core.backends.names import BACKENDS
from ciphermill_core.errors import BadInputError, UnavailableError

_OPTIONAL = (*BACKENDS, "SEAL", "TenSEAL", "FLINT", *LIBRARIES, "Redis")


class Chosen(NamedTuple):
    suite: str
    case: Case

    def blank(self) -> CaseResult:
        case = self.case
        return CaseResult(
            suite=self.suite, operation=case.operation, size=case.size, variant=case.variant
        )


def choose(options: Options) -> list[Chosen]:
    """The cases that match every filter given. With no filter, the default ones."""
    if strange := {name.lower() for name in options.skip} - {name.lower() for name in _OPTIONAL}:
        detail = f"cannot skip {min(strange)!r}: it is not one of {', '.join(_OPTIONAL)}"
        raise BadInputError("invalid-request", detail)
    by_case: dict[int, Chosen] = {}
    for suite in SUITES:
        if suite in options.suites or not options.suites:
            for case in import_module(f"ciphermill_bench.suites.{suite}").CASES:
                by_case.setdefault(id(case), Chosen(suite, case))
    chosen = list(by_case.values())
    for field, wanted in (("operation", options.operations), ("size", options.sizes)):
        known = dict.fromkeys(getattr(case, field) for _, case in chosen)
        if unknown := [name for name in wanted if name not in known]:
            detail = f"no chosen case has the {field} {unknown[0]!r}; there are {', '.join(known)}"
            raise BadInputError("invalid-request", detail)
        chosen = [one for one in chosen if getattr(one.case, field) in wanted or not wanted]
    if options.all or options.suites or options.operations or options.sizes:
        return chosen
    return [one for one in chosen if one.case.default]


def run(
    chosen: Sequence[Chosen],
    options: Options,
    on_case: Callable[[Report], None] = lambda _: None,
    other: Release | None = None,
) -> Report:
    """`on_case` sees the report before the first case and after each."""
    # Otherwise the contender whose results lie highest in the heap pays for all the page faults.
    allocator.keep_freed_memory()
    start, bench = time.monotonic(), Bench(options.skip, other)
    report = Report(
        started_at=datetime.now(timezone.utc),
        seconds=0,
        host=describe_host(),
        versions=own_versions(),
        missing={},
        cases=[],
    )
    for one in chosen:
        report.current_case = one.blank().title
        on_case(report)
        report.cases.append(_run_case(one, bench, options.seconds))
        report.versions |= bench.versions
        report.missing |= bench.missing
        report.seconds = time.monotonic() - start
    report.current_case = None
    on_case(report)
    return report


def _run_case(chosen: Chosen, bench: Bench, seconds: float) -> CaseResult:
    result, case = chosen.blank(), chosen.case
    try:
        with bench.cleanup:
            result.figures = measure(case.prepare(bench), seconds * case.effort)
    except UnavailableError as error:
        bench.missing[result.title] = str(error)
    except Exception as error:  # the other cases' figures are still worth having
        result.error = f"{type(error).__name__}: {error}"
    result.targets = [target.judge(result.figures) for target in case.targets]
    return result
