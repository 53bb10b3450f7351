"""Σ b_i·(χ_i − δ_i) for a batch of rows of short multipliers b, with χ_i expanded on the device.

Each χ_i is cut into blocks. A block is transformed once for the whole batch, the sums are made of
spectra, and each is transformed back once. The blocks whose sums fit the scratchpad make a chunk,
and each chunk is one run over all the terms. The first run stores the multipliers' spectra for the
others. It also subtracts δ_i from the lowest rows of χ_i.
"""

import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ciphermill_core.errors import UnsupportedError
from ciphermill_overlay.isa import Space
from ciphermill_overlay.profiles import Profile, board_for
from ciphermill_overlay.programs.long_blocks import Blocks, Multipliers, Recombiner, Transforms
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.programs.places import Tile, Vector, ceil_div, log2
from ciphermill_overlay.routine import Launch, Routine

MAX_BATCH = 16
# What the multipliers' spectra may take of main memory.
_SPECTRA_BYTES = 32 << 20
# The choices of `Plan.group`. Summing a group takes a cycle a row for each term, and one more.
_GROUPS = (1, 2, 4, 6, 8, 12, 16)
# Roughly, the cycles lost where an instruction needs the last one's result, and in a launch.
_STALL_CYCLES, _LAUNCH_CYCLES = 25, 4000


@dataclass(frozen=True)
class Task:
    """`factor` times the sums of `terms` terms, for χ_i of `bits` and multipliers of `short_bits`.

    INPUT is (groups, batch, group, short_rows) rows of multipliers, and OUTPUT (batch, sum_rows)
    rows. The first part of KEY is (terms, correction_rows) rows of −δ_i.
    """

    profile: Profile
    bits: int
    batch: int
    terms: int
    short_bits: int
    correction_rows: int = 0
    factor: int = 1

    @property
    def short_rows(self) -> int:
        return ceil_div(self.short_bits, self.profile.row_bits)


@dataclass(frozen=True)
class Plan:
    task: Task
    shape: Blocks
    blocks_a_chunk: int
    # The terms that one instruction sums.
    group: int
    # The rows of the batch whose multipliers are transformed at once.
    rows_at_once: int
    # Whether the sums for every prime fit at once, so that χ_i is expanded only once.
    together: bool

    @property
    def groups(self) -> int:
        return ceil_div(self.task.terms, self.group)

    @property
    def chunks(self) -> list[int]:
        """The number of blocks in each."""
        blocks = self.shape.count(self.task.bits)
        starts = range(0, blocks, self.blocks_a_chunk)
        return [min(self.blocks_a_chunk, blocks - start) for start in starts]

    @property
    def multiplier_rows(self) -> int:
        return self.groups * self.task.batch * self.group * self.task.short_rows

    @property
    def sum_rows(self) -> int:
        shape = self.shape
        return 2 * (shape.count(self.task.bits) * shape.step + shape.gap)

    @property
    def live_primes(self) -> int:
        return len(self.shape.primes) if self.together else 1

    @property
    def room(self) -> int:
        """The most blocks that a chunk can have."""
        shape, half = self.shape, self.task.profile.rows // 2
        at_once, twiddles = self.rows_at_once * self.group, len(shape.primes) * shape.size
        # Two groups of χ_i's spectra, two χ_i as digits, and two groups of corrections.
        data = half - twiddles - Multipliers.room(shape, at_once)
        data -= 2 * self.group * self.task.correction_rows
        data //= 2 * self.live_primes * self.group + 4
        factors = half * 15 // 16 - twiddles - 2 * at_once * shape.size
        factors //= self.live_primes * self.task.batch
        return min(min(data, factors) // shape.size, shape.most_at_once())

    @property
    def cost(self) -> float:
        """Roughly, the cycles for one term."""
        task, shape, profile = self.task, self.shape, self.task.profile
        chunks = ceil_div(shape.count(task.bits), self.blocks_a_chunk)
        rows = shape.count(task.bits) * shape.size / chunks
        lanes = rows * (1 + len(shape.stages) / 2 + task.batch * (1 + 1 / self.group))
        # The key stream's rows take a step from the lanes when they arrive during a transform.
        lanes += rows * len(shape.stages) / (len(shape.stages) + 2 * task.batch) / self.live_primes
        lanes += _STALL_CYCLES * (1 / self.live_primes + 2 / self.group)
        stream = rows * 2 * profile.row_bits / 128 * profile.cipher_cycles / self.live_primes
        stages = len(shape.stages) - log2(shape.size // shape.short)
        stalls = 4 * _STALL_CYCLES / (self.rows_at_once * self.group)
        transforms = task.batch * (shape.short + shape.size * stages / 2 + stalls)
        spectra = task.batch * shape.size * profile.row_bytes * (chunks > 1)
        bandwidth = 1e3 * board_for(profile).gigabytes_per_second / profile.clock_mhz
        first = max(lanes + transforms, stream, spectra / (profile.port_bits / 8))
        later = max(lanes + task.batch * shape.size / 4, stream, 1.2 * spectra / bandwidth)
        launches = chunks * _LAUNCH_CYCLES / task.terms
        return len(shape.primes) * (first + (chunks - 1) * later) + launches


def plan(task: Task) -> Plan:
    """The cheapest plan. It may have fewer terms than asked, in which case it runs many times."""
    if not (plans := list(_plans(task))):
        raise UnsupportedError(
            f"multipliers of {task.short_bits} bits are too long for the overlay"
        )
    return min(plans, key=lambda found: found.cost)


def _plans(task: Task) -> Iterator[Plan]:
    profile = task.profile
    for size in (2 << shift for shift in range(8)):
        shape = Blocks.of(profile, size, task.short_bits, task.terms * task.factor)
        if shape.step < max(shape.gap, ceil_div(task.correction_rows, 2)):
            continue
        spectrum_bytes = task.batch * len(shape.primes) * size * profile.row_bytes
        runs = ceil_div(task.terms, max(1, _SPECTRA_BYTES // spectrum_bytes))
        share = replace(task, terms=ceil_div(task.terms, runs))
        shape = Blocks.of(profile, size, task.short_bits, share.terms * task.factor)
        for most, at_once, together in itertools.product(_GROUPS, (1, 2, 4, 8), (False, True)):
            group = ceil_div(share.terms, ceil_div(share.terms, most))
            found = Plan(share, shape, 1, group, min(at_once, task.batch), together)
            if (room := found.room) > 0:
                blocks = shape.count(task.bits)
                yield replace(found, blocks_a_chunk=ceil_div(blocks, ceil_div(blocks, room)))


def routine(plan: Plan) -> Routine:
    task, profile = plan.task, plan.task.profile
    runs: dict[tuple[int, bool], Routine] = {}
    launches: list[Launch] = []
    done = 0
    for blocks in plan.chunks:
        kind, rows = (blocks, done == 0), 2 * blocks * plan.shape.step
        if kind not in runs:
            runs[kind] = _Chunk(plan, *kind).run()
        start = done * profile.row_bits
        launches += [
            replace(
                launch,
                output_offset=done * profile.row_bytes,
                stream_block=start // 128,
                stream_bits=min(task.bits - start, rows * profile.row_bits),
            )
            for launch in runs[kind].launches
        ]
        done += rows
    work = max(run.work_bytes for run in runs.values())
    return Routine(tuple(launches), work, task.batch * plan.sum_rows * profile.row_bytes)


class _Round(NamedTuple):
    """One group of terms, modulo some of the primes. Each of those has a tile of χ_i's blocks."""

    primes: range
    terms: range
    tiles: Sequence[Tile]
    corrections: Tile


class _Chunk:
    def __init__(self, plan: Plan, blocks: int, first: bool) -> None:
        self._plan, self._blocks, self._first = plan, blocks, first
        self._m = m = Machine(plan.task.profile)
        self._task, self._shape = task, shape = plan.task, plan.shape
        self._rows, count = blocks * shape.size, len(shape.primes)
        [self._multipliers] = m.vectors(Space.INPUT, 1, plan.multiplier_rows)
        self._corrections = Vector(Space.KEY, 0, task.terms * task.correction_rows)
        kept = plan.groups * task.batch * plan.group * shape.size * (len(plan.chunks) > 1)
        self._spectra = m.vectors(Space.WORK, count, kept)
        self._residues = m.vectors(Space.WORK, task.batch, count * self._rows)

    def run(self) -> Routine:
        self._sum()
        m, count = self._m, len(self._shape.primes)
        recombiner = Recombiner(m, self._shape, self._blocks)
        outputs = m.vectors(Space.OUTPUT, self._task.batch, self._plan.sum_rows)
        tiles = itertools.cycle([m.data.take_last(count * self._rows) for _ in range(2)])
        for residues, output, tile in zip(self._residues, outputs, tiles, strict=False):
            blocks = recombiner.blocks(m.load(tile, residues).split(count), self._task.factor)
            total = recombiner.add_up(blocks, None if self._first else output)
            m.store(total, output)
            m.factors.free(total)
        return m.finish()

    def _sum(self) -> None:
        """Leave the residues of every sum in WORK, and the scratchpad free."""
        m, plan, task, shape, rows = self._m, self._plan, self._task, self._shape, self._rows
        live, at_once = plan.live_primes, plan.rows_at_once * plan.group
        self._transforms = Transforms(m, shape)
        data = [m.data.take_last(length * rows) for length in (2 * live * plan.group, 4)]
        self._shorts = Multipliers(m, shape, at_once, task.short_rows)
        data += [self._shorts.tile, m.data.take_last(2 * plan.group * task.correction_rows)]
        factors = [
            m.factors.take_last(length)
            for length in (live * task.batch * rows, 2 * at_once * shape.size)
        ]
        self._digits = itertools.cycle(m.clear(data[1]).split(2))
        self._spectrum_tiles = itertools.cycle(factors[1].split(2))
        buffers = itertools.cycle(zip(data[0].split(2), data[3].split(2), strict=True))
        starts = itertools.product(
            range(0, len(shape.primes), live), range(0, task.terms, plan.group)
        )
        rounds = [
            _Round(range(i, i + live), range(task.terms)[t:][: plan.group], chis.split(live), fixes)
            for (i, t), (chis, fixes) in zip(starts, buffers, strict=False)
        ]

        for term in rounds[0].terms:
            self._expand(rounds[0], term)
        for now, coming in itertools.zip_longest(rounds, rounds[1:]):
            # The next round's terms are expanded at an even pace, between this round's products.
            waiting = deque(coming.terms if coming else ())
            count = len(waiting)
            for done, whole in self._products(now, factors[0].split(live)):
                while len(waiting) * whole > count * (whole - done):
                    self._expand(coming, waiting.popleft())
        self._transforms.free()
        m.data.free(*data)
        m.factors.free(*factors)

    def _expand(self, into: _Round, term: int) -> None:
        m, shape, digits = self._m, self._shape, next(self._digits)
        place = term - into.terms.start
        m.expand(digits.cut(0, 2 * shape.step), self._blocks, 2 * shape.size, term)
        if rows := self._task.correction_rows * self._first:
            if not place:
                some = self._corrections.cut(term * rows, len(into.terms) * rows)
                m.load(into.corrections.cut(0, some.rows), some)
            low = digits.cut(0, rows)
            m.carry(low, [low, into.corrections.cut(place * rows, rows)], [1, 1])
        for i, tile in zip(into.primes, into.tiles, strict=True):
            m.join(tile.cut(place * self._rows, self._rows), digits, shape.primes[i])

    def _products(self, now: _Round, sums: Sequence[Tile]) -> Iterator[tuple[int, int]]:
        """Add a round to the sums. Where the cipher may run, yield the work done and the whole.

        That is before each product, which leaves banks free. A slow cipher cannot wait so long, and
        also runs beside each piece of the transforms.
        """
        m, plan, batch, count = self._m, self._plan, self._task.batch, len(now.terms)
        slow = m.profile.cipher_cycles > 1
        # In half cycles for each row.
        transform, product = len(self._shape.stages) * slow, 2 * count + 2
        # A transform of fewer rows than this would wait between its stages.
        pieces = max(1, slow * count // ceil_div(4 * m.profile.latency, self._rows))
        cuts = [piece * count // pieces for piece in range(pieces + 1)]
        done, whole = 0, len(now.primes) * (count * transform + batch * product)
        for i, tile, totals in zip(now.primes, now.tiles, sums, strict=True):
            chis = tile.split(plan.group)[:count]
            for start, stop in itertools.pairwise(cuts):
                yield (done := done + transform * (stop - start)), whole
                self._transforms.forward(chis[start].cut(0, (stop - start) * self._rows), i)
            for row, total in enumerate(totals.split(batch)):
                if row % plan.rows_at_once == 0:
                    spectra = iter(self._fetch(i, now.terms.start, range(row, batch)))
                yield (done := done + product), whole
                factors = next(spectra).split(plan.group)[:count]
                addend = total if now.terms.start else None
                m.multiply(total, chis, factors, self._shape.primes[i], addend)
                if now.terms.stop == self._task.terms:
                    residues = self._residues[row].cut(i * self._rows, self._rows)
                    m.store(self._transforms.inverse(total, i), residues)

    def _fetch(self, i: int, term: int, rows: range) -> list[Tile]:
        """For the first few of these rows, the spectra of a group's multipliers modulo a prime."""
        m, plan, size = self._m, self._plan, self._shape.size
        rows = rows[: plan.rows_at_once]
        first, count = term * self._task.batch + rows.start * plan.group, len(rows) * plan.group
        tile = next(self._spectrum_tiles).cut(0, count * size)
        kept: Vector = self._spectra[i].cut(first * size, tile.rows)
        if not self._first:
            return m.load(tile, kept).split(len(rows))
        length = self._task.short_rows
        self._shorts.load(self._multipliers.cut(first * length, count * length), count, length)
        self._transforms.of_multipliers(tile, self._shorts, i)
        if len(plan.chunks) > 1:
            m.store(tile, kept)
        return tile.split(len(rows))
