"""The routines of CKKS and BGV on the instruction-level model and the HDL, against gmpy2's engine.

tests/conformance/test_ntt_form.py checks both against SEAL.
"""

from dataclasses import replace

import numpy as np
import pytest

from ciphermill_core.backends.gmp import GmpBackend
from ciphermill_core.control import Control
from ciphermill_core.errors import UnsupportedError
from ciphermill_core.ring import modular, samples
from ciphermill_core.rlwe.named import find_primes, named_params
from ciphermill_core.rlwe.params import seal_params
from ciphermill_overlay import base_engine
from ciphermill_overlay.driver import Driver
from ciphermill_overlay.model import Model
from ciphermill_overlay.profiles import PROFILES
from ciphermill_overlay.programs import division
from ciphermill_overlay.ring_engine import OverlayRingEngine
from ciphermill_overlay.sim.device import BITSTREAM, SimulatedDevice
from ciphermill_overlay.step_queue import ImmediateQueue
from tests.support.overlay import NARROW, WIDE

WIDE8 = PROFILES["wide8"]
# So small that transforms of 512 words take three passes.
TINY = replace(WIDE8, name="tiny", rows=256)


def ring_for(profile, n):
    """The widest primes that the profile takes, and a short one among them."""
    first, last, special = find_primes(min(profile.prime_bits, 60), 8192, 3)
    return seal_params(n, (first, *find_primes(20, 8192, 1), last, special), 257)


def every_step(ring, t, largest=False):
    params, engine, control = ring.params, ring.ntt_form(t), Control()
    rng = np.random.default_rng(0)
    words = [samples.random_ciphertext(params, 3, rng) for _ in range(3)]
    key = samples.random_key(params, rng)
    if largest:
        key[:] = modular.column(params.key_primes) - np.uint64(1)
        words[0][:] = words[1][:] = modular.column(params.primes) - np.uint64(1)
    a, b, c = engine.load(words[0]), engine.load(words[1]), engine.load_coefficients(words[2])
    key = engine.load_key(key)
    plain = engine.load_factor(rng.integers(0, 257, params.n, np.uint64), 257, 3)
    [three] = engine.multiply([[(a, b), (c, c), (b, c)]], None, control)
    [lower] = engine.multiply([[(a, c)]], key, control, switch_down=True)
    results = [three, lower, engine.switch_down(three, 1), engine.add(engine.drop(plain, 2), lower)]
    results += engine.apply_galois([a, engine.drop(b, 1)], 2 * params.n - 3, key, control)
    results += engine.dot([engine.drop(three, 2)] * 2, [[plain, engine.drop(plain, 2)]], control)
    results += [engine.multiply_constant(three, -(3**200)), engine.add_constant(a, 5**99)]
    return [*map(engine.store, results), engine.store_coefficients(three)]


def check(queue, n, t, largest=False):
    params = ring_for(queue.profile, n)
    rings = OverlayRingEngine(queue, params), GmpBackend().ring(params)
    for ours, theirs in zip(*(every_step(ring, t, largest) for ring in rings), strict=True):
        assert np.array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("profile", "n", "t", "largest"),
    [
        (NARROW, 64, None, False),
        (NARROW, 64, 65537, True),
        (WIDE, 32, 2**59 + 1, False),
        (WIDE8, 16, None, True),
        (TINY, 512, None, False),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_every_step_on_the_model(profile, n, t, largest, monkeypatch):
    if largest:
        monkeypatch.setattr(base_engine, "_SUM_BYTES", 1)
    check(ImmediateQueue(Model(profile)), n, t, largest)


@pytest.mark.parametrize(("profile", "t"), [(NARROW, 256), (WIDE8, None), (WIDE8, 1000)])
def test_every_step_on_the_hdl_while_memory_stalls(profile, t):
    check(Driver(BITSTREAM, SimulatedDevice(profile, stall_percent=30)).queue, 64, t)


@pytest.mark.parametrize("profile", [NARROW, WIDE8, WIDE], ids=lambda profile: profile.name)
def test_bgv_divides_exactly_for_small_t(profile):
    params, limit = ring_for(profile, 512), division.largest_small_t(profile)
    words = samples.random_ciphertext(params, 3, np.random.default_rng(0))[:1]
    words[0, -1, :200] = [*range(100), *range(params.primes[-1] - 100, params.primes[-1])]
    for t in (2, 3, 128, 129, 257, limit - 1, limit):
        rings = OverlayRingEngine(ImmediateQueue(Model(profile)), params), GmpBackend().ring(params)
        ours, theirs = (
            engine.store(engine.switch_down(engine.load_coefficients(words), 2))
            for engine in (ring.ntt_form(t) for ring in rings)
        )
        assert np.array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("params", "t", "cause"),
    [
        (ring_for(NARROW, 64), 4097, "t = 4097: .* 1 modulo 8192, or any up to 4096"),
        (ring_for(NARROW, 64), 2**32 + 1, "a t of up to 32 bits"),
        (named_params("hepcloud-toy"), None, "only rings x\\^n \\+ 1"),
    ],
)
def test_what_it_does_not_take_is_named(params, t, cause):
    with pytest.raises(UnsupportedError, match=cause):
        OverlayRingEngine(ImmediateQueue(Model(NARROW)), params).ntt_form(t)
