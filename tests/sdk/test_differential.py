"""Random expressions give what plain integers and TenSEAL give, or are refused."""

from collections import Counter

import pytest

import ciphermill
from tests.sdk import expressions
from tests.sdk.expressions import Bench, same

QUICK = 600
# The release applied one plaintext to each ciphertext of a long vector, which is now refused. Its
# answer here was right only because the value is 0, or the result is raised to the 0th.
RIGHT_BY_CHANCE = {1914, 3139}


@pytest.fixture(scope="module")
def bench():
    with ciphermill.Local(threads=1) as local:
        yield Bench(local)


@pytest.mark.parametrize(
    "seeds",
    [range(QUICK), pytest.param(range(QUICK, expressions.COUNT), marks=pytest.mark.long)],
    ids=["quick", "long"],
)
def test_an_expression_is_right_or_refused_and_what_was_right_still_is(bench, seeds):
    released, seen = expressions.answered_by_the_release() - RIGHT_BY_CHANCE, Counter()
    for seed in seeds:
        case = expressions.case(seed)
        name = f"seed {seed}: {case.text}"
        try:
            found = bench.through_handles(case)
        except (ciphermill.CiphermillError, ciphermill.CiphermillWarning):
            assert seed not in released, name
            seen["refused, though it has a meaning"] += case.value is not None
            continue
        if found is None:
            assert seed not in released, name
            seen["too noisy"] += 1
            continue
        assert same(found, case.value), name
        seen[case.library] += 1
        if case.library not in ("own", "seal"):
            theirs = bench.through_tenseal(case)
            assert theirs is None or same(found, theirs), name
            seen["checked by TenSEAL"] += theirs is not None
    # Refusing, or warning, is no way to pass.
    assert seen["refused, though it has a meaning"] + seen["too noisy"] < len(seeds) / 10
    assert seen["checked by TenSEAL"] > len(seeds) / 10
    assert min(seen[library] for library in expressions.INPUTS) > len(seeds) / 20
