"""The noise estimate beside the true noise. With `-s` it prints the table in docs/integers.md."""

import math
import random
import statistics
from dataclasses import replace

import pytest

from ciphermill_core.control import Control
from ciphermill_core.integer import noise
from ciphermill_core.integer.keygen import unsafe_keys_for_timing
from ciphermill_core.integer.params import CNT
from ciphermill_core.integer.recrypt import recrypt
from tests.support.integers import centred, engine


def noise_after_recrypt(size, count):
    """Under a new key, for inputs with the most noise that recrypt takes, of either sign."""
    params, rng = replace(CNT[size], tau=1), random.Random(1)
    secret, public = unsafe_keys_for_timing(params, engine())
    most = 2 ** (params.eta - 7) * 1681 // 1000
    assert 0 < noise.recrypt_limit(params) - math.log2(most) < 0.001
    before = [(-1) ** (i // 2) * (most - i % 2) for i in range(count)]
    values = [(rng.getrandbits(params.gamma) * secret.p + n) % public.x0 for n in before]
    after = [centred(c, int(secret.p)) for c in recrypt(engine(), public, values, Control())]
    assert [n % 2 for n in after] == [n % 2 for n in before]
    return [math.log2(abs(n)) for n in after]


@pytest.mark.parametrize(
    ("size", "key_count", "each"),
    [
        ("toy", 3, 8),
        *(
            pytest.param(*row, marks=pytest.mark.long)
            for row in [("toy", 40, 16), ("small", 10, 8), ("medium", 3, 4), ("large", 1, 4)]
        ),
    ],
)
def test_the_estimate_is_never_passed_and_costs_no_depth(size, key_count, each):
    found = [bits for _ in range(key_count) for bits in noise_after_recrypt(size, each)]
    estimate, limit = noise.recrypted(CNT[size]), noise.recrypt_limit(CNT[size])
    low, mean, high = min(found), statistics.mean(found), max(found)
    print(f"\n{size}: {len(found)} recrypts, {low:.0f} < {mean:.0f} < {high:.0f} < {estimate:.0f}")
    assert estimate - 120 < mean < high < estimate
    assert limit // estimate == limit // low == 2
