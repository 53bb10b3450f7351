"""Cases prepare, run, and pass their own checks. CI takes the cheap ones of each kind."""

import sys
from pathlib import Path

import psutil
import pytest

from ciphermill_bench import runner
from ciphermill_bench.caller_driver import Operands
from ciphermill_bench.competitors.drivers import prime_sizes
from ciphermill_bench.context import Bench
from ciphermill_bench.fv_inputs import WIDE, fv_inputs
from ciphermill_bench.fv_jobs import FvJobs
from ciphermill_bench.measure import measure
from ciphermill_bench.ntt_inputs import ntt_inputs
from ciphermill_bench.options import Options
from ciphermill_bench.published import PUBLISHED
from ciphermill_bench.release import find_release
from ciphermill_bench.stack import Stack
from ciphermill_core.rlwe.named import named_params

CASES = {one.blank().title: one.case for one in runner.choose(Options(all=True))}
QUICK = (
    "dot product",
    "4096, through Local",
    "8192, rotation",
    "ckks-8192, product through Local",
    "bgv.evaluate, seal-8192, product",
    "4096x32, dense f",
    "16384x128, x^n + 1",
)


@pytest.mark.parametrize(
    "title",
    [
        pytest.param(title, marks=() if title.endswith(QUICK) else pytest.mark.long)
        for title in CASES
    ],
)
def test_each_target_has_its_figures(title):
    bench = Bench(other=find_release(sys.executable))
    with bench.cleanup:
        figures = measure(CASES[title].prepare(bench), 0.001)
    assert figures
    assert all(figure.checked or figure.basis == "scaled" for figure in figures)
    assert all(target.judge(figures).met is not None for target in CASES[title].targets)


@pytest.mark.long
def test_a_stack_on_redis_ignores_the_operators_settings_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("CIPHERMILL_LEDGER_URL", f"sqlite:///{tmp_path}/theirs.sqlite3")
    bench = Bench()
    with bench.cleanup:
        stack = Stack(bench, threads=1, workers=1)
        jobs = FvJobs(stack, fv_inputs("seal-4096"), 2)
        ended = jobs.many(2, clients=2, each=3).result
        assert len({job.id for job in ended}) == 6
        assert jobs.are_right(2, ended)
        assert not jobs.are_right(
            2, [ended[0].model_copy(update={"outputs": ended[0].outputs[::-1]})]
        )
        processes = stack.processes()
    _, alive = psutil.wait_procs(processes, timeout=5)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
    assert not stack.folder.exists()
    assert not list(tmp_path.iterdir())


def test_names_are_unique_and_published_figures_belong_to_cases():
    names = {(case.operation, case.size, case.variant) for case in CASES.values()}
    assert len(names) == len(runner.choose(Options(all=True)))
    assert {(p.operation, p.size, p.variant) for p in PUBLISHED} <= names


@pytest.mark.parametrize(
    ("size", "bits"),
    [("seal-8192", [58] * 3), (WIDE, [46, 47, 47]), ("seal-32768", [58] + [59] * 13)],
)
def test_other_libraries_get_the_same_q_in_the_fewest_primes(size, bits):
    assert prime_sizes(fv_inputs(size).params) == bits


def test_a_case_in_two_suites_runs_once():
    def suites_of(**options):
        chosen = runner.choose(Options(**options))
        return [one.suite for one in chosen if one.case.variant == "one pair by HTTP"]

    assert (suites_of(suites=["caller"]), suites_of(all=True)) == (["caller"], ["service"])


def test_a_callers_program_notices_a_wrong_product():
    params = named_params("seal-4096")
    operands = Operands(1, params.n, params.t, params.key_primes)
    [(a, b)] = operands.renew()
    expected = operands.values[:1] * operands.values[1:]
    product = operands.evaluator.multiply(a, b)
    assert not operands.decrypt_to([product], expected), "it is not relinearised"
    operands.evaluator.relinearize_inplace(product, operands.relin_keys)
    assert operands.decrypt_to([product], expected)
    assert not operands.decrypt_to([a], expected)


def test_a_ckks_or_bgv_operand_passes_for_no_result():
    ckks, bgv = ntt_inputs("ckks-8192"), ntt_inputs("seal-8192")
    assert not ckks.is_rotation(ckks.a)
    assert not ckks.is_product(ckks.a[:, :-1])
    assert not bgv.is_product(bgv.a)
    operands = Operands(1, ckks.params.n, 0, ckks.params.key_primes)
    [(a, _)] = operands.renew()
    assert operands.decrypt_to([a], operands.values[:1])
    assert not operands.decrypt_to([a], operands.values[:1] * operands.values[1:])


def test_another_release_is_found_from_a_link_to_its_command(tmp_path):
    (tmp_path / "ciphermill").symlink_to(Path(sys.executable).with_name("ciphermill"))
    assert Path(find_release(str(tmp_path / "ciphermill")).python).parent.samefile(
        Path(sys.executable).parent
    )
