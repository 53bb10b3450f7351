"""The workloads' baselines are right, and a wrong answer would be noticed."""

import numpy as np
import pytest

from ciphermill_bench.context import Bench
from ciphermill_bench.measure import measure
from ciphermill_bench.suites import workloads
from ciphermill_bench.workloads import lookup, matrix, network, new_matrix, statistics


@pytest.mark.parametrize("module", [lookup, matrix, network, new_matrix, statistics])
def test_another_questions_answer_is_wrong(module):
    workload, rng = module.WORKLOAD, np.random.default_rng(0)
    question, other = workload.draw(rng), workload.draw(rng)
    assert workload.is_right(question, workload.answer(question).tolist())
    assert not workload.is_right(question, workload.answer(other))
    assert not workload.is_right(question, workload.answer(question)[:-1])


def test_our_program_gives_a_checked_time_and_its_replys_size():
    bench = Bench()
    with bench.cleanup:
        time, reply = measure([workloads.through_local(bench, "matrix")], 0.001)
    assert (time.quantity, time.checked) == ("time", True)
    assert reply.median == pytest.approx(2 * 2 * 8192 * 8, abs=200), "two parts of two primes"


def test_seals_matrix_product_is_right_with_its_diagonals_new_and_reused():
    program, rng = matrix.in_seal(), np.random.default_rng(0)
    for vector in (matrix.WORKLOAD.draw(rng), matrix.WORKLOAD.draw(rng)):
        found = program.decrypt(program.compute(program.encrypt(vector)))
        assert matrix.WORKLOAD.is_right(vector, found)
