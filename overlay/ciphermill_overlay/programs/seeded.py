"""Σ b_i·χ_i for a batch of rows of short multipliers b, with the χ_i expanded on the device.

Each χ_i is cut into blocks, with zeros after each that leave room for its product. A block is
transformed once for the whole batch, the sums are made of spectra, and each is transformed back
once. The blocks whose sums fit the scratchpad make a chunk, and each chunk is one run over all
the terms. The first run stores the multipliers' spectra for the others.
"""

import itertools
from dataclasses import dataclass, replace

from ciphermill_core.errors import UnsupportedError
from ciphermill_overlay.isa import Space
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.programs import integers, tables
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.programs.places import (
    Tile,
    Vector,
    Window,
    ceil_div,
    ceil_power,
    log2,
)
from ciphermill_overlay.routine import Launch, Routine

MAX_BATCH = 16
# Terms summed by one instruction, which takes a cycle a row for each and one for the addend.
_GROUP = 8
# What the multipliers' spectra may take of main memory.
_SPECTRA_BYTES = 32 << 20
# A coefficient is below 2^(3·word), so the last of a block carries into two more words.
_CARRY_WORDS = 2


@dataclass(frozen=True)
class Plan:
    """In rows, INPUT is (batch, terms, short) and OUTPUT is (chunks, batch, blocks, size)."""

    profile: Profile
    bits: int
    batch: int
    terms: int
    short: int
    primes: tuple[int, ...]
    size: int
    # The rows of χ_i in each block.
    step: int
    blocks_a_chunk: int
    # Whether the sums for every prime fit at once, so that χ_i is expanded only once.
    together: bool

    @property
    def blocks(self) -> int:
        return ceil_div(self.bits, self.step * self.profile.row_bits)

    @property
    def chunks(self) -> list[int]:
        """The number of blocks in each."""
        starts = range(0, self.blocks, self.blocks_a_chunk)
        return [min(self.blocks_a_chunk, self.blocks - start) for start in starts]

    @property
    def cost(self) -> float:
        """Roughly, the cycles for one term and one prime."""
        transform = log2(self.size * self.profile.lanes) / 2
        sums = self.batch * (1 + 1 / _GROUP)
        lanes = self.blocks * self.size * (transform + (1 / 3 if self.together else 1) + sums)
        beats = self.size * 8 * self.profile.row_bytes / self.profile.port_bits
        memory = len(self.chunks) * self.batch * beats * 0.75
        return max(lanes + self.batch * self.size * transform, memory)


def plan(profile: Profile, bits: int, batch: int, terms: int, short_bits: int) -> Plan:
    """The cheapest plan. Its `terms` may be fewer than asked, in which case it runs many times."""
    words, lanes, half = ceil_div(short_bits, profile.digit_bits), profile.lanes, profile.rows // 2
    gap = ceil_div(words - 1 + _CARRY_WORDS, lanes)
    short = max(2, ceil_power(ceil_div(words, lanes)))
    bound = terms * words << profile.digit_bits + min(short_bits, profile.digit_bits)
    plans = []
    for size in (short << shift for shift in range(1, 6)):
        primes = tables.basis(profile, size * lanes, bound)
        most = max(1, _SPECTRA_BYTES // (batch * len(primes) * size * profile.row_bytes))
        share = ceil_div(terms, ceil_div(terms, most))
        for together in (False, True):
            live = len(primes) if together else 1
            # In blocks. The data half holds χ before and after its transform, and multipliers.
            data = (half // size - 3 * _GROUP - len(primes)) // (2 * _GROUP)
            factors = (half * 15 // 16 // size - 2 * _GROUP - len(primes)) // (batch * live)
            if (room := min(data, factors)) > 0 and 2 * gap <= size:
                found = Plan(
                    profile, bits, batch, share, short, primes, size, size - gap, room, together
                )
                even = ceil_div(found.blocks, len(found.chunks))
                plans.append(replace(found, blocks_a_chunk=even))
    if not plans:
        raise UnsupportedError(f"multipliers of {short_bits} bits are too long for the overlay")
    return min(plans, key=lambda found: found.cost)


def routine(plan: Plan) -> Routine:
    row = plan.profile.row_bytes
    runs: dict[tuple[int, bool], Routine] = {}
    launches: list[Launch] = []
    done = 0
    for blocks in plan.chunks:
        kind = blocks, done == 0
        if kind not in runs:
            runs[kind] = _Chunk(plan, *kind).run()
        start = done * plan.step * plan.profile.row_bits
        launches += [
            replace(
                launch,
                output_offset=done * plan.batch * plan.size * row,
                stream_block=start // 128,
                stream_bits=min(plan.bits - start, blocks * plan.step * plan.profile.row_bits),
            )
            for launch in runs[kind].launches
        ]
        done += blocks
    work = max(run.work_bytes for run in runs.values())
    return Routine(tuple(launches), work, done * plan.batch * plan.size * row)


class _Chunk:
    def __init__(self, plan: Plan, blocks: int, first: bool) -> None:
        self._plan, self._blocks, self._first = plan, blocks, first
        self._m = m = Machine(plan.profile)
        size, count = plan.size, len(plan.primes)
        self._rows = rows = blocks * size
        self._stages = range(log2(size * plan.profile.lanes))
        self._multipliers = m.vectors(Space.INPUT, plan.batch, plan.terms * plan.short)
        kept = plan.terms * size if len(plan.chunks) > 1 else 0
        self._spectra = [m.vectors(Space.WORK, plan.batch, kept) for _ in range(count)]
        self._residues = [m.vectors(Space.WORK, plan.batch, rows) for _ in range(count)]

    def run(self) -> Routine:
        m, plan = self._m, self._plan
        size, rows, indices = plan.size, self._rows, range(len(plan.primes))
        passes = [indices] if plan.together else [indices[i : i + 1] for i in indices]
        data = [m.data.take(_GROUP * rows, size) for _ in range(2)]
        data += [m.data.take(length, size) for length in (3 * _GROUP * size, len(indices) * size)]
        raw, transformed = data[0].split(_GROUP), data[1].split(_GROUP)
        *shorts, begun = data[2].split(3)
        sums = m.factors.take(len(passes[0]) * plan.batch * rows, size).split(len(passes[0]))
        factors = itertools.cycle(m.factors.take(2 * _GROUP * size, size).split(2))
        twiddles = m.factors.take(len(indices) * size, size).split(len(indices))
        inverse_twiddles = data[3].split(len(indices))
        for prime, *tiles in zip(plan.primes, twiddles, inverse_twiddles, strict=True):
            for tile in tiles:
                m.table(tile, tables.twiddles(plan.profile, prime, size * plan.profile.lanes))
        for tile in raw[: plan.terms]:
            m.clear(tile)
        staging = itertools.cycle(shorts)

        for live in passes:
            for start in range(0, plan.terms, _GROUP):
                terms = range(start, min(plan.terms, start + _GROUP))
                for tile, term in zip(raw, terms, strict=False):
                    m.expand(tile.cut(0, plan.step), self._blocks, size, term)
                for i, totals in zip(live, sums, strict=True):
                    prime, table, chis = plan.primes[i], twiddles[i], transformed[: len(terms)]
                    for chi, source in zip(chis, raw, strict=False):
                        m.stages(chi, source, size, prime, table, self._stages)
                    for row, total in enumerate(totals.split(plan.batch)):
                        spectra = next(factors).cut(0, len(terms) * size)
                        self._fetch(spectra, i, row, start, table, (next(staging), begun))
                        addend = total if start else None
                        m.multiply(total, chis, spectra.split(len(terms)), prime, addend)
                        if terms.stop == plan.terms:
                            back = self._stages[::-1]
                            m.stages(total, total, size, prime, inverse_twiddles[i], back)
                            m.store(total, self._residues[i][row])

        m.data.free(*data)
        for row, output in enumerate(m.vectors(Space.OUTPUT, plan.batch, rows)):
            residues = [vectors[row] for vectors in self._residues]
            integers.recombine(m, plan.primes, size * plan.profile.lanes, residues, output)
        return m.finish()

    def _fetch(
        self, spectra: Tile, i: int, row: int, start: int, table: Tile, room: tuple[Tile, Tile]
    ) -> None:
        """The spectra of one row's multipliers modulo prime `i`, from term `start` on."""
        m, plan = self._m, self._plan
        kept: Vector = self._spectra[i][row]
        window = Window(start * plan.size, spectra.rows)
        if not self._first:
            m.load(spectra, kept, window)
            return
        shorts, begun = (tile.cut(0, spectra.rows) for tile in room)
        source = Window(start * plan.short, plan.short, spectra.rows // plan.size, plan.short)
        m.scatter(shorts, plan.size, self._multipliers[row], source)
        stages = self._stages[log2(plan.size // plan.short) :]
        m.stages(begun, shorts, plan.size, plan.primes[i], table, stages[:-1], spread=True)
        m.stages(spectra, begun, plan.size, plan.primes[i], table, stages[-1:])
        if kept.rows:
            m.store(spectra, kept, window)
