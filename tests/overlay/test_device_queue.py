"""Circuits on the simulated board: values stay there, spill, and outlast what goes wrong."""

import random
from collections import Counter

import numpy as np
import pytest

import ciphermill
from ciphermill_core.backends.gmp import GmpBackend
from ciphermill_core.control import Control
from ciphermill_core.errors import BackendFaultError, CancelledError, UnsupportedError
from ciphermill_core.ring import samples
from ciphermill_core.rlwe.named import find_primes, named_params
from ciphermill_core.rlwe.params import seal_params
from ciphermill_overlay import device_queue, registers, selftest
from ciphermill_overlay.base_engine import Key
from ciphermill_overlay.driver import Driver
from ciphermill_overlay.isa import Space
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.ring_engine import OverlayRingEngine
from ciphermill_overlay.routine import Block, Image
from ciphermill_overlay.runner import Sampled
from ciphermill_overlay.sim.device import BITSTREAM, Fault, SimulatedDevice
from tests.schemes.parties import party, saved
from tests.support.overlay import NARROW

PARAMS = seal_params(128, find_primes(32, 8192, 4), 257)
RNG = np.random.default_rng(0)
KEY = samples.random_key(PARAMS, RNG)
WORDS = [samples.random_ciphertext(PARAMS, 3, RNG) for _ in range(3)]
PLAIN = RNG.integers(0, PARAMS.t, PARAMS.n, np.uint64)
REFERENCE = GmpBackend().ring(PARAMS)


class Board(SimulatedDevice):
    """Counts what the driver asks of it."""

    def __init__(self, **options):
        super().__init__(NARROW, **options)
        self.calls, self.most_bytes = Counter(), 0

    def write_registers(self, address, data):
        self.calls["launch"] += address % registers.WINDOW_BYTES == registers.LENGTH.offset
        super().write_registers(address, data)

    def read_registers(self, address, length):
        self.calls["look"] += address % registers.WINDOW_BYTES == registers.STATUS.offset
        return super().read_registers(address, length)

    def allocate(self, *arguments, **options):
        buffer = super().allocate(*arguments, **options)
        self.calls["allocate"] += 1
        self.most_bytes = max(self.most_bytes, sum(x.size for x in self._board.memory.values()))
        return buffer

    def flush(self, *arguments):
        self.calls["flush"] += 1
        super().flush(*arguments)

    def invalidate(self, *arguments):
        self.calls["invalidate"] += 1
        super().invalidate(*arguments)


@pytest.fixture
def board():
    return Board()


@pytest.fixture
def driver(board):
    return Driver(BITSTREAM, board)


@pytest.fixture
def engine(driver):
    return OverlayRingEngine(driver.queue, PARAMS)


def circuit(engine):
    """Every exact step, from two ciphertexts to one."""
    key, factor = engine.load_key(KEY), engine.load_factor(PLAIN, PARAMS.t, 3)

    def run(control=None):
        x, y = engine.load(WORDS[0]), engine.load(WORDS[1])
        [x] = engine.dot([x, y], [[factor, factor]], control or Control())
        for element in (3, 9):
            x = engine.add(x, *engine.apply_galois([x], element, key, control or Control()))
        return engine.switch_down(engine.subtract(engine.negate(x), y), 1)

    return run


EXPECTED = REFERENCE.store(circuit(REFERENCE)())


def test_a_warm_circuit_is_one_launch_and_copies_only_its_inputs_and_outputs(board, engine):
    run = circuit(engine)
    for _ in range(4):
        board.calls.clear()
        assert np.array_equal(engine.store(run()), EXPECTED)
    del board.calls["look"]
    assert board.calls == {"launch": 1, "flush": 2, "invalidate": 1}


def test_the_host_goes_on_while_a_launch_runs(board, engine, monkeypatch):
    x = engine.load(WORDS[0])
    with monkeypatch.context() as patch:
        patch.setattr(device_queue, "_LAUNCH_CYCLES", 1)
        twice = engine.add(x, x)
    again = engine.subtract(twice, x)
    assert (board.calls["launch"], board.calls["look"]) == (1, 0)
    assert np.array_equal(engine.store(again), WORDS[0])


def random_circuit(engine, seed, other_work):
    """Reads some results on the way, drops some, and keeps the rest to the end."""
    rng, control = random.Random(seed), Control()
    key, factor = engine.load_key(KEY), engine.load_factor(PLAIN, PARAMS.t, 3)
    values = list(map(engine.load, WORDS))
    for _ in range(70):
        a, b = rng.choice(values), rng.choice(values)
        match rng.randrange(12):
            case 0:
                values += engine.apply_galois([a], rng.choice([3, 255]), key, control)
            case 1:
                values += engine.dot([a, b], [[factor] * 2], control)
            case 2:
                yield engine.store(rng.choice([a, engine.switch_down(a, 2)]))
            case 3:
                values[rng.randrange(len(values))] = engine.load(rng.choice(WORDS))
            case 4:
                values[rng.randrange(len(values))] = engine.add(a, engine.load(WORDS[2][:1]))
            case 5 if rng.randrange(8) == 0:
                other_work()
            case _:
                values.append(rng.choice([engine.add, engine.subtract])(a, b))
    yield from map(engine.store, values)


@pytest.mark.parametrize("bound", ["the driver's", "the board's"])
@pytest.mark.parametrize(("seed", "launch_cycles"), [(0, 10**9), (1, 40_000), (2, 1)])
def test_random_circuits_spill(bound, seed, launch_cycles, monkeypatch):
    monkeypatch.setattr(device_queue, "_LAUNCH_CYCLES", launch_cycles)
    monkeypatch.setattr(device_queue, "_LAUNCH_INSTRUCTIONS", 512)
    board, room = Board(stall_percent=10, seed=seed), 160_000
    if bound == "the board's":
        board.contiguous_bytes = room
    driver = Driver(BITSTREAM, board, *[room] * (bound == "the driver's"))
    driver.queue.sampled = Sampled(driver, 10**9) if seed == 1 else None
    ours = random_circuit(
        OverlayRingEngine(driver.queue, PARAMS), seed, lambda: selftest.check(driver)
    )
    theirs = list(random_circuit(REFERENCE, seed, lambda: None))
    for pair in zip(ours, theirs, strict=True):
        assert np.array_equal(*pair)
    assert board.most_bytes <= room < 8192 * len(theirs)


@pytest.mark.long
def test_hepclouds_products_fit_the_smallest_boards_memory(board, driver, monkeypatch):
    """The launches are not run: each would be minutes of simulation."""
    for name in ("start", "wait"):
        monkeypatch.setattr(driver, name, lambda *_: None)
    params = named_params("hepcloud")
    engine = OverlayRingEngine(driver.queue, params)
    part = np.zeros(21 * 2 * 65536 * 4, np.uint8)
    key = Key(tuple(Image(part) for _ in params.primes))
    a, b = (engine.load(samples.random_ciphertext(params, 41, RNG)) for _ in range(2))
    products = engine.multiply_scaled([[(a, b)]] * 3, params.t, key, Control())
    assert [engine.store(each).shape for each in products] == [(2, 41, 32768)] * 3
    assert board.calls["invalidate"] == 3
    assert 100 << 20 < board.most_bytes <= board.contiguous_bytes == 128 << 20


def test_a_step_that_does_not_fit_is_refused(board, engine):
    run = circuit(engine)
    board.contiguous_bytes = 100_000
    with pytest.raises(UnsupportedError, match="contiguous memory"):
        engine.store(run())
    board.contiguous_bytes = 1 << 20
    assert np.array_equal(engine.store(run()), EXPECTED)
    assert board.downloads == 1


@pytest.mark.parametrize("launch_cycles", [1, 10**9])
def test_a_wrong_step_fails_the_read_of_a_later_one(
    board, driver, engine, launch_cycles, monkeypatch
):
    monkeypatch.setattr(device_queue, "_LAUNCH_CYCLES", launch_cycles)
    driver.queue.sampled = Sampled(driver, 10**9)
    run = circuit(engine)
    board.inject(Fault.FLIPPED_BIT, 2000)
    with pytest.raises(BackendFaultError, match="instruction-level model"):
        engine.store(run())
    assert board.downloads == 2
    assert np.array_equal(engine.store(run()), EXPECTED)


@pytest.mark.parametrize("fault", [None, Fault.READ_ERROR])
def test_what_was_loaded_outlasts_a_cancel_or_a_fault(board, engine, fault):
    run, control = circuit(engine), Control()
    result = run(control)
    if fault:
        board.inject(fault, 100)
    else:
        control.cancel()
    with pytest.raises(BackendFaultError if fault else CancelledError):
        engine.store(result)
    assert board.downloads == 1 + bool(fault)
    assert np.array_equal(engine.store(run()), EXPECTED)
    with pytest.raises(BackendFaultError, match="was lost"):
        engine.store(engine.negate(result))


def test_a_routine_may_not_read_across_its_operands(driver):
    m = Machine(NARROW)
    [both], [result] = m.vectors(Space.INPUT, 1, 2), m.vectors(Space.OUTPUT, 1, 2)
    m.store(m.load(m.data.take(2), both), result)
    row = Block.of(np.zeros(NARROW.lanes, NARROW.word))
    with pytest.raises(ValueError, match="two of its operands"):
        driver.queue.push(m.finish(), [row, row])


@pytest.mark.parametrize(
    ("scheme", "bits", "profile"),
    [
        ("bgv", (32, 32, 32, 32), "narrow16"),
        ("ckks", (49, 40, 40, 49), "wide8"),
    ],
)
@pytest.mark.filterwarnings("ignore:n = 4096 with a q")
def test_bgv_and_ckks_circuits_give_the_processors_bytes(scheme, bits, profile):
    owner, rng = party(scheme, 4096, bits), np.random.default_rng(0)
    values, weights = owner.draw(rng), owner.draw(rng)
    ciphertext, results = owner.encrypt(values), []
    for backend in ("native", "fpga-sim"):
        with ciphermill.Local(backend) as local:
            session = owner.session(local, rotates=False)
            x = session.input(ciphertext)
            results.append(saved(session.evaluate(x * x * weights - 3 * x + 2)))
            metrics = local.last_job.metrics
    assert results[0] == results[1]
    assert (metrics.backend, metrics.profile) == ("fpga-sim", profile)
    expected = values * values * weights - 3 * values + 2
    expected = expected % owner.t if scheme == "bgv" else pytest.approx(expected, abs=1e-4)
    assert np.all(owner.decrypt(results[1]) == expected)


@pytest.mark.long
@pytest.mark.parametrize("scheme", ["fv", "bgv"])
def test_a_matrix_product_and_an_expansion_run_on_the_overlay(scheme):
    keys = getattr(ciphermill, f"{scheme.capitalize()}Keys").generate("overlay-4096")
    with ciphermill.Local("fpga-sim") as local:
        session = getattr(local, scheme)(keys)
        product = session.input(keys.encrypt([1, 2, 3])) @ [[1, 4], [2, 5], [3, 6]]
        picks = session.input(keys.encrypt([8, 9], coefficients=True)).expand(2)
        keys.add_galois_elements(product.galois_elements() + picks[1].galois_elements())
        results = session.evaluate_many([product, picks[1][:2]], shrink=True)
    assert list(map(keys.decrypt, results)) == [[14, 32], [9, 9]]


def test_a_job_that_fails_halfway_leaves_no_work_to_the_next():
    keys = ciphermill.FvKeys.generate("overlay-4096")
    good, other = (bytes(keys.encrypt([3, 4])) for _ in range(2))
    with ciphermill.Local("fpga-sim") as local:
        fv = local.fv(keys)

        def cycles(second):
            x, y = fv.input(good), fv.input(second)
            assert list(keys.decrypt(fv.evaluate(-x + x + y)))[:2] == [3, 4]
            return local.last_job.metrics.cycles

        alone = cycles(other)
        x, y = fv.input(good), fv.input(other[:-8] + b"\xff" * 8)
        with pytest.raises(ciphermill.CiphermillError, match="exceeds its prime"):
            fv.evaluate(x * x + y)
        assert cycles(other) == pytest.approx(alone, rel=0.01)
