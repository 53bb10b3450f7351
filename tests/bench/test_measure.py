"""Turns, statistics, checks and verdicts, on a clock that the contenders move themselves."""

from itertools import cycle, groupby
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciphermill_bench import measure as timing
from ciphermill_bench.contenders import Contender, Reading, Sample
from ciphermill_bench.context import Bench
from ciphermill_bench.measure import WrongResultError
from ciphermill_bench.targets import Of, Target, faster
from ciphermill_core.backends.interface import Backend, DeviceUsage
from ciphermill_core.errors import UnavailableError, UnsupportedError


class Clock:
    def __init__(self):
        self.now, self.calls = 0.0, []

    def contender(self, name, *durations, check=bool, **more):
        durations = cycle(durations)

        def run():
            self.now += next(durations)
            self.calls.append(name)
            return len(self.calls)

        return Contender(name, run, check, **more)

    def measure(self, *contenders, seconds=1):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: self.now))
            return timing.measure(contenders, seconds)


@pytest.fixture
def clock():
    return Clock()


def test_contenders_take_turns_and_a_slow_one_is_spread_over_the_run(clock):
    clock.measure(clock.contender("quick", 0.01), clock.contender("slow", 0.5))
    turns = [name for name, _ in groupby(clock.calls)]
    assert turns[:8] == ["quick", "slow"] * 4


def test_the_figure_is_the_median_of_one_operation_between_its_quartiles(clock):
    durations = (0.001, 0.002, 0.003, 0.004, 0.02)
    [figure] = clock.measure(clock.contender("a", *durations, operations=10, latency=True))
    assert (figure.low, figure.median, figure.high) == pytest.approx((0.0002, 0.0003, 0.0004))
    assert (figure.basis, figure.checked) == ("measured", True)


def test_interruptions_do_not_flatter_the_shorter_contender(clock):
    """On a host that takes 3 ms away after every 3 ms, the work differs by six times."""
    quick, slow = clock.measure(
        clock.contender("quick", 0.001, 0.001, 0.004), clock.contender("slow", 0.012)
    )
    assert slow.median / quick.median == pytest.approx(6, rel=0.05)


def test_a_short_first_run_only_warms_up(clock):
    [figure] = clock.measure(clock.contender("a", 1.5, 0.4, 0.4, 0.4))
    assert (figure.samples, figure.high) == (3, pytest.approx(0.4))


def test_a_very_slow_contender_runs_once(clock):
    [figure] = clock.measure(clock.contender("a", 60))
    assert (clock.calls, figure.samples, figure.median) == (["a"], 1, 60)


@given(st.floats(0.005, 100), st.floats(0.001, 2))
def test_a_contender_always_has_a_sample_and_a_bounded_cost(duration, seconds):
    clock = Clock()
    [figure] = clock.measure(clock.contender("a", duration), seconds=seconds)
    assert figure.median == pytest.approx(duration)
    assert clock.now <= 5 * seconds + 0.04 + 2.001 * duration


@pytest.mark.parametrize(
    "check", [lambda run: run != 1, lambda run: run == 1], ids=["first", "last"]
)
def test_a_wrong_result_gives_no_figure(clock, check):
    with pytest.raises(WrongResultError, match="liar gave a wrong result"):
        clock.measure(clock.contender("liar", 0.1, check=check))


def test_a_contender_may_keep_its_own_time_and_report_more(clock):
    def run():
        clock.now += 0.1
        return Sample(seconds=70, readings=[Reading("memory", 5e6, "bytes")])

    time, memory = clock.measure(Contender("a", run, None, basis="scaled"))
    assert (time.median, time.basis, time.checked) == (70, "scaled", False)
    assert (memory.quantity, memory.median, memory.unit) == ("memory", 5e6, "bytes")


@pytest.mark.parametrize(
    ("target", "value", "met"),
    [
        (faster("SEAL", 4), 4, True),
        (faster("SEAL", 4.01), 4, False),
        (faster("SEAL", 4, threads=2), 8, True),
        (faster("FLINT", 1), None, None),
        (Target("time", [Of("native")], "at most", 0.25, "s", float), 0.25, True),
        (Target("time", [Of("SEAL")], "at most", 0.25, "s", float), 1, False),
    ],
)
def test_verdicts(clock, target, value, met):
    figures = clock.measure(
        clock.contender("native", 0.25),
        clock.contender("native", 0.125, threads=2),
        clock.contender("SEAL", 1),
    )
    verdict = target.judge(figures)
    assert (verdict.value, verdict.met) == (value, met)


def test_a_simulated_backend_has_no_figure_marked_measured(clock, monkeypatch):
    class Simulated(Backend):
        def take_usage(self):
            return DeviceUsage(600_000, 0, clock_mhz=150, simulated=True)

    bench = Bench()
    monkeypatch.setattr(bench, "backend", lambda *_: Simulated())
    ours = bench.on_backends(lambda _: clock.contender("fpga-sim", 1, operations=2), ["fpga-sim"])
    assert [(f.quantity, f.basis, f.median) for f in clock.measure(*ours)] == [
        ("time", "simulated", 0.5),
        ("cycles", "simulated", 300_000),
        ("time at 150 MHz", "projected", 0.002),
    ]


def test_only_what_is_missing_is_reported_so():
    def fail(error):
        raise error

    bench = Bench(skip=["seal"])
    assert bench.optional("SEAL", pytest.fail) == []
    assert bench.optional("fpga", lambda: fail(UnsupportedError("too wide"))) == []
    assert bench.optional("FLINT", lambda: fail(UnavailableError("install it"))) == []
    assert bench.missing == {"FLINT": "install it"}
