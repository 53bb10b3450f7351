"""Times contenders in turns, so that each meets the same host in the same state."""

import time
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from ciphermill_bench.contenders import Contender, Reading, Sample
from ciphermill_bench.figures import Basis, Figure, Unit

_ROUNDS = 12
_LEAST_SAMPLES = 3
# A short run mostly escapes the interruptions that a long one always meets, and a median of single
# runs would flatter it. So a sample lasts for several of the scheduler's time slices.
_LEAST_SAMPLE_S = 0.04
# Filling caches takes a negligible part of a run this long, so it counts even when it is the first.
_LONG_RUN_S = 2.0
# Past this many times its allowance, a contender stops however few samples it has.
_MOST_OVERRUN = 5


class WrongResultError(Exception):
    """A contender's result failed its check, so its time means nothing."""


class _Record:
    def __init__(self, contender: Contender) -> None:
        self.contender = contender
        self.spent = 0.0
        self.samples = 0
        self._values: dict[tuple[str, Unit, Basis], list[float]] = defaultdict(list)
        self._unchecked: Sample | None = None

    def warm_up(self) -> None:
        self.take_sample(0)
        self.check()
        if self.spent < _LONG_RUN_S:
            self.spent, self.samples = 0, 0
            self._values.clear()

    def take_sample(self, least_s: float) -> None:
        """The mean of as many runs as fill `least_s`."""
        until, runs = self.spent + least_s, [self._run()]
        while self.spent < until and not self.contender.latency:
            runs.append(self._run())
        for alike in zip(*runs, strict=True):
            kind = (alike[0].quantity, alike[0].unit, alike[0].basis)
            self._values[kind].append(fmean(reading.value for reading in alike))
        self.samples += 1

    def _run(self) -> list[Reading]:
        self._unchecked = None
        start = time.perf_counter()
        result = self.contender.run()
        elapsed = time.perf_counter() - start
        self.spent += elapsed
        sample = self._unchecked = result if isinstance(result, Sample) else Sample(result)
        seconds = elapsed if sample.seconds is None else sample.seconds
        own = Reading("time", seconds / self.contender.operations, "s", self.contender.basis)
        return [own, *sample.readings]

    def check(self) -> None:
        sample, self._unchecked = self._unchecked, None
        if sample and self.contender.check and not self.contender.check(sample.result):
            raise WrongResultError(f"{self.contender.name} gave a wrong result")

    def figures(self) -> list[Figure]:
        figures = []
        for (quantity, unit, basis), values in self._values.items():
            low, median, high = np.percentile(values, [25, 50, 75])
            figure = Figure(
                contender=self.contender.name,
                threads=self.contender.threads,
                quantity=quantity,
                unit=unit,
                basis=basis,
                median=median,
                low=low,
                high=high,
                samples=len(values),
                checked=self.contender.check is not None,
                note=self.contender.note if quantity == "time" else None,
            )
            figures.append(figure)
        return figures


def measure(contenders: Sequence[Contender], seconds: float) -> list[Figure]:
    """Give each contender about `seconds`, spread over the rounds. Check first and last results."""
    records = [_Record(contender) for contender in contenders]
    for record in records:
        record.warm_up()
    for number in range(1, _ROUNDS + 1):
        share = number / _ROUNDS
        for record in records:
            while record.spent < seconds * share or (
                record.samples < _LEAST_SAMPLES * share and record.spent < seconds * _MOST_OVERRUN
            ):
                record.take_sample(min(_LEAST_SAMPLE_S, seconds))
    for record in records:
        record.check()
    return [figure for record in records for figure in record.figures()]
