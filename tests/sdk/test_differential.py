"""Random expressions give what plain numbers and TenSEAL give, or are refused."""

from collections import Counter

import pytest

import ciphermill
from tests.sdk import expressions
from tests.sdk.expressions import Bench, close, same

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
        if case.too_slow:
            continue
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


def quick_and_long(quick, long):
    seeds = [range(quick), pytest.param(range(quick, long), marks=pytest.mark.long)]
    return pytest.mark.parametrize("seeds", seeds, ids=["quick", "long"])


@quick_and_long(QUICK, expressions.COUNT)
def test_bgv_answers_what_fv_does(seeds):
    bench, released = (
        Bench(ciphermill.Local(threads=1), "bgv"),
        expressions.answered_by_the_release(),
    )
    answered = 0
    for seed in seeds:
        case = expressions.case(seed)
        if case.library not in bench.sessions:
            continue
        try:
            found = bench.through_handles(case)
        except (ciphermill.CiphermillError, ciphermill.CiphermillWarning):
            assert seed not in released - RIGHT_BY_CHANCE, f"seed {seed}: {case.text}"
            continue
        assert found is None or same(found, case.value), f"seed {seed}: {case.text}"
        answered += found is not None
    assert answered > len(seeds) / 4


@quick_and_long(120, 1500)
@pytest.mark.filterwarnings("ignore:imaginary parts")  # SEAL's ciphertexts decrypt in every slot.
def test_a_ckks_expression_is_close_or_refused(seeds):
    bench, seen = Bench(ciphermill.Local(threads=1), "ckks"), Counter()
    for seed in seeds:
        case = expressions.case(seed, real=True)
        name, ours = f"seed {seed}: {case.text}", case.library in ("own", "seal")
        # Past its headroom, a value wraps round, as it does past t.
        if case.peak > 1000 or case.too_slow:
            continue
        try:
            found = bench.through_handles(case)
        except (ciphermill.CiphermillError, ciphermill.CiphermillWarning):
            seen["refused, though it has a meaning"] += case.value is not None
            continue
        tolerance = (1e-6 if ours else 2e-3) * (1 + case.peak)
        assert close(found, case.value, tolerance), name
        seen[case.library] += 1
        # TenSEAL's overwritten scales put it out by a thousandth for each product.
        if not ours and (theirs := bench.through_tenseal(case)) is not None:
            assert close(found, theirs, 10 * tolerance), name
            seen["checked by TenSEAL"] += 1
    assert seen["refused, though it has a meaning"] < len(seeds) / 10
    assert seen["checked by TenSEAL"] > len(seeds) / 10
    assert min(seen[library] for library in expressions.INPUTS) > len(seeds) / 20
