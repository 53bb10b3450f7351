"""The native engine for NTT form against the reference, on every path, at the extremes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ciphermill_core.backends.gmp import GmpBackend
from ciphermill_core.backends.native.ring import NativeRingEngine
from ciphermill_core.control import Control
from tests.support.rings import PATHS, filled, parameters

# Each with BGV's t. CKKS has none.
SETS = {
    "the smallest ring": (parameters(16, [30, 60, 30]), 2),
    "the last narrow primes": (parameters(64, [49, 49, 49, 49]), 2**49),
    "the first wide primes": (parameters(128, [50, 50, 50]), 65537),
    "a small special prime": (parameters(64, [60, 20, 59, 17]), 2**60 - 1),
    "long sums of digits": (parameters(64, [60, 49] * 7), 3),
    "several tiles": (parameters(2048, [60, 40, 60]), 257),
}


def results(engine, kind, level):
    params, control = engine.params, Control()
    primes, n = params.primes[:level], params.n
    key = engine.load_key(filled(kind, (params.top_level, 2), params.key_primes, n))
    one, two, three = (engine.load(filled(kind, (k,), primes, n, seed=k)) for k in (1, 2, 3))
    # The extremes of a division and of a key's digits are in the coefficients.
    edge, long_edge = (engine.load_coefficients(x.data) for x in (two, three))
    t = engine.t or 257
    plain = engine.load_factor(filled(kind, (), [t], n)[0], t, params.top_level)
    found = {
        "transforms": [edge, plain, engine.load(engine.store_coefficients(three))],
        "relinearize": engine.relinearize([three, long_edge], key, control),
        "galois": engine.apply_galois([edge], 2 * n - 1, key, control),
        "dot": engine.dot([three] * 9, [[one] * 9, [plain] * 9], control),
        "constants": [engine.multiply_constant(two, -(3**99)), engine.add_constant(three, -1)],
        "sums": [engine.negate(two), engine.add(one, three), engine.subtract(one, two)],
        "switch": [engine.switch_down(long_edge, k) for k in {1, max(1, level - 1), level}],
    }
    for down in {False, level > 1}:
        found[f"tensor {down}"] = engine.multiply([[(two, two)] * 5], None, control, down)
        found[f"product {down}"] = engine.multiply([[(two, edge)]], key, control, down)
    return {name: list(map(engine.store, values)) for name, values in found.items()}


def check(params, t, kind, level):
    expected = results(GmpBackend().ring(params).ntt_form(t), kind, level)
    for threads, path in enumerate(PATHS):
        engine = NativeRingEngine(params, 1 + threads % 2, path).ntt_form(t)
        for name, arrays in results(engine, kind, level).items():
            assert all(map(np.array_equal, arrays, expected[name])), f"{name} on {path}"


@pytest.mark.parametrize("kind", ["largest", "half", "random"])
@pytest.mark.parametrize("scheme", ["ckks", "bgv"])
@pytest.mark.parametrize("name", SETS)
def test_every_operation(name, scheme, kind):
    params, t = SETS[name]
    check(params, t if scheme == "bgv" else None, kind, params.top_level)


@settings(max_examples=15)
@given(
    n=st.sampled_from([16, 32, 64, 256]),
    widths=st.lists(st.sampled_from([20, 30, 40, 49, 50, 55, 59, 60]), min_size=2, max_size=6),
    t=st.none() | st.sampled_from([2, 255, 2**32, 2**60 - 1]),
    kind=st.sampled_from(["zero", "random"]),
    data=st.data(),
)
def test_any_primes_at_any_level(n, widths, t, kind, data):
    params = parameters(n, widths)
    check(params, t, kind, data.draw(st.integers(1, params.top_level)))


def test_wrong_shapes_and_foreign_keys_are_refused():
    params, control = parameters(64, [40, 60, 40]), Control()
    ring = NativeRingEngine(params, 1, PATHS[-1])
    engine, words = ring.ntt_form(), filled("random", (2, 2), params.key_primes, 64)
    key, x = engine.load_key(words), engine.load(filled("random", (2,), params.primes, 64))
    low, factor = engine.drop(x, 1), engine.load(x.data[:1, :1].copy())
    other = NativeRingEngine(parameters(64, [41, 60, 40]), 1, PATHS[-1]).ntt_form()
    for cause, call in {
        "a key has the shape": lambda: engine.load_key(words[:1]),
        "from level 1": lambda: engine.multiply([[(low, low)]], key, control, True),
        r"shape \(2, 2, 64\), not \(2, 1\)": lambda: engine.multiply([[(x, low)]], key, control),
        r"shape \(3, 2, 64\)": lambda: engine.relinearize([x], key, control),
        "not odd": lambda: engine.apply_galois([x], 2, key, control),
        r"shape \(1, 2, 64\)": lambda: engine.dot([x], [[factor]], control),
        "2 values meet 1": lambda: engine.dot([low, low], [[factor]], control),
        "from level 2 to 0": lambda: engine.switch_down(x, 0),
        "has 64 words, not 32": lambda: engine.load_factor(np.zeros(32, np.uint64), 3, 1),
        "other parameters": lambda: other.apply_galois([x], 3, key, control),
    }.items():
        with pytest.raises(ValueError, match=cause):
            call()
    with pytest.raises(TypeError, match="NttKey"):
        engine.apply_galois([x], 3, ring.load_key(words), control)
