"""gmpy2 gets the same savings from a batch as the backend that it is compared with."""

from types import SimpleNamespace

import pytest

from ciphermill_core.evaluator.operations import integer_common
from ciphermill_core.evaluator.operations.cnt_encrypt import CntEncrypt, CntEncryptRequest
from ciphermill_core.integer import cnt
from ciphermill_core.integer.baseline import Timer
from tests.support.integers import keys


@pytest.mark.parametrize(("count", "together"), [(1, 1), (8, 8), (9, 16), (1000, 64)])
def test_cnt_bits_are_timed_in_a_batch_like_the_jobs(monkeypatch, count, together):
    passes = []
    monkeypatch.setattr(cnt, "encrypt_pass", lambda _, key, bits, *rest: passes.append(len(bits)))
    monkeypatch.setattr(integer_common, "size_of_key", lambda *_: "toy")
    monkeypatch.setattr(integer_common, "timer", lambda _: Timer(measure=lambda run: run() or 3.0))
    request = CntEncryptRequest(op="cnt.encrypt", public_key="obj_" + "0" * 32, bits="1" * count)
    [unit] = CntEncrypt().estimate(request, None).units
    run = SimpleNamespace(inputs=SimpleNamespace(cached=lambda *_: keys()[1]))
    assert unit.count * CntEncrypt().time_unit(unit, run) == 3.0 * count / together
    assert set(passes) == {together}
