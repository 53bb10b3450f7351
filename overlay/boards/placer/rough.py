"""A first, rough placement, by gradient descent: the method of Lu and others' ePlace.

Nets pull their blocks together. Blocks that compete for the same sites repel each other like
electric charges, more strongly at each step, until few of them overlap.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from overlay.boards.placer.blocks import Block, Grid, Shape
from overlay.boards.placer.sites import ROW, Site

# Points have their x in row 0 and their y in row 1.
Reals: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]

_STEPS, _GROWTH, _OVERLAP = 600, 1.03, 0.1
# The share of the sites that may be used where the design is densest, if it is small enough.
_DENSITY = 0.8
# For each kind of site: the size of a bin, and the share of a site that each shape takes.
_RESOURCES: list[tuple[Grid, tuple[int, int], dict[Shape, float]]] = [
    (Grid.SLICES, (10, 9), {Shape.WHOLE: 1, Shape.LUT: 0.25}),
    (Grid.SLICES, (10, 9), {Shape.WHOLE: 1, Shape.FLIP_FLOP: 0.3}),
    (Grid.DSPS, (62, 15), {Shape.WHOLE: 1}),
    (Grid.RAMS, (62, 15), {Shape.WHOLE: 1}),
]


class _Field:
    """One kind of site. Unconnected fillers take up the room that the blocks do not need."""

    def __init__(self, places: Reals, size: Reals, bin_size: Sequence[int], used: float) -> None:
        self._bins = np.ceil(size[:, 0] / bin_size).astype(np.intp)
        self._pitch = size / self._bins[:, None]
        density = max(_DENSITY, 1.02 * used / places.shape[1])
        self._room = density * self._charge(places, np.ones(places.shape[1]))
        self.spare = max(0, int(self._room.sum() - used))
        # Poisson's equation, solved by cosine transforms.
        waves = [np.pi * np.arange(bins) / bins for bins in self._bins]
        self._cosines = [np.cos(np.outer(w, np.arange(len(w)) + 0.5)) for w in waves]
        self._cosines = [c / np.linalg.norm(c, axis=1, keepdims=True) for c in self._cosines]
        self._stiffness = np.add.outer(
            *((w / p) ** 2 for w, p in zip(waves, self._pitch, strict=True))
        )
        self._stiffness[0, 0] = np.inf

    def overlap(self, points: Reals, areas: Reals) -> float:
        return float(np.maximum(self._charge(points, areas) - self._room, 0).sum() / areas.sum())

    def gradient(self, points: Reals, areas: Reals) -> Reals:
        across, up = self._cosines
        excess = (self._charge(points, areas) - self._room) / self._pitch.prod()
        potential = across.T @ (across @ excess @ up.T / self._stiffness) @ up
        bins, shares = self._corners(points)
        slopes = np.gradient(potential, *self._pitch[:, 0])
        return np.array([(slope.ravel()[bins] * shares).sum(0) * areas for slope in slopes])

    def _charge(self, points: Reals, areas: Reals) -> Reals:
        bins, shares = self._corners(points)
        total = np.bincount(bins.ravel(), (shares * areas).ravel(), self._bins.prod())
        return np.asarray(total, float).reshape(self._bins)

    def _corners(self, points: Reals) -> tuple[Indices, Reals]:
        """The four bins around each point, and its share in each."""
        scaled = np.clip(points / self._pitch - 0.5, 0, self._bins[:, None] - 1.001)
        low = scaled.astype(np.intp)
        (x, y), height = scaled - low, self._bins[1]
        bins = low[0] * height + low[1] + np.array([[0], [1], [height], [height + 1]])
        return bins, np.array([(1 - x) * (1 - y), (1 - x) * y, x * (1 - y), x * y])


class _Wires:
    """The nets' half perimeters, smoothed by taking weighted averages for maxima."""

    def __init__(self, nets: Sequence[Sequence[int]]) -> None:
        self.pins, sizes = np.concatenate(nets), np.array([len(net) for net in nets])
        self._nets, self._starts = np.repeat(np.arange(len(nets)), sizes), np.cumsum(sizes) - sizes
        # A tree that joins many pins is longer than their half perimeter.
        self._weights = np.maximum(1, np.sqrt(sizes / 4))[self._nets]

    def gradient(self, points: Reals, softness: float) -> Reals:
        total = np.zeros_like(points)
        for axis in (0, 1):
            for sign in (1, -1):
                at = sign / softness * points[axis, self.pins]
                at -= np.maximum.reduceat(at, self._starts)[self._nets]
                shares = np.exp(at)
                shares /= np.bincount(self._nets, shares)[self._nets]
                pull = shares * (1 + at - np.bincount(self._nets, shares * at)[self._nets])
                total[axis] += sign * np.bincount(self.pins, self._weights * pull, points.shape[1])
        return total


def place(
    blocks: Sequence[Block],
    fixed: Sequence[tuple[int, int]],
    nets: Sequence[Sequence[int]],
    sites: Sequence[Site],
    seed: int,
) -> Reals:
    """Each block's point. The nets number the blocks first, and then the fixed points."""
    rng, wires = np.random.default_rng(seed), _Wires(nets)
    size = np.array([[max(s.x for s in sites) + 1.0], [max(s.y for s in sites) + 1.0]])
    bodies, heights = _rigid_bodies(blocks)
    count = bodies.max() + 1
    starts = [size * rng.normal(0.55, 0.01, (2, count))]
    fields = []
    for grid, bin_size, shares in _RESOURCES:
        areas = np.array([shares.get(b.shape, 0) * (b.grid is grid) for b in blocks], float)
        if (members := np.flatnonzero(areas)).size:
            places = np.array([(s.x, s.y) for s in sites if s.grid is grid], float).T
            field = _Field(places, size, bin_size, areas.sum())
            starts.append(
                rng.choice(places, field.spare, axis=1) + rng.normal(0, 2, (2, field.spare))
            )
            movers = np.r_[bodies[members], count + np.arange(field.spare)]
            offsets = np.pad(heights[members], (0, field.spare)) * [[0], [1]]
            fields.append((field, movers, offsets, np.r_[areas[members], np.ones(field.spare)]))
            count += field.spare

    def gather(movers: Indices, values: Reals) -> Reals:
        return np.array([np.bincount(movers, row, count) for row in values])

    def points(at: Reals) -> Reals:
        return np.hstack([at[:, bodies] + heights * [[0], [1]], np.reshape(fixed, (-1, 2)).T])

    pins = np.bincount(bodies[wires.pins[wires.pins < len(blocks)]], minlength=count)
    masses = sum(np.bincount(movers, areas, count) for _, movers, _, areas in fields)
    # Nesterov's method: `at` is the solution, and the gradient is taken `ahead` of it.
    at = ahead = np.hstack(starts)
    strengths, overlap, step, before = np.zeros(len(fields)), 1.0, 1.0, None
    for number in range(_STEPS):
        softness = 3 * 10 ** (1.5 * overlap)
        pull = gather(bodies, wires.gradient(points(ahead), softness)[:, : len(blocks)])
        gradient, inertia, overlaps = pull.copy(), pins + 1e-3 * masses, []
        for i, (field, movers, offsets, areas) in enumerate(fields):
            where, real = ahead[:, movers] + offsets, len(movers) - field.spare
            push = field.gradient(where, areas)
            if number == 0:
                strengths[i] = 0.05 * abs(pull[:, movers[:real]]).mean() / abs(push).mean()
            overlaps.append(field.overlap(where[:, :real], areas[:real]))
            strengths[i] *= _GROWTH if overlaps[-1] > _OVERLAP / 2 else 1
            gradient += strengths[i] * gather(movers, push)
            inertia = inertia + strengths[i] * np.bincount(movers, areas, count)
        gradient /= inertia
        if (overlap := overlaps[0]) < _OVERLAP and max(overlaps) < 2 * _OVERLAP:
            break
        if before:
            step = float(np.linalg.norm(ahead - before[0]) / np.linalg.norm(gradient - before[1]))
        before = (ahead, gradient)
        moved = np.clip(ahead - step * gradient, 0, size)
        at, ahead = moved, np.clip(moved + number / (number + 3) * (moved - at), 0, size)
    return points(at)[:, : len(blocks)]


def _rigid_bodies(blocks: Sequence[Block]) -> tuple[Indices, Reals]:
    """A carry chain moves as one. Each block's body, and its height above that body's middle."""
    numbers = {block: number for number, block in enumerate(blocks)}
    upper = {block.above for block in blocks}
    bodies, heights = np.zeros(len(blocks), np.intp), np.zeros(len(blocks))
    for body, block in enumerate(block for block in blocks if block not in upper):
        chain = [block]
        while above := chain[-1].above:
            chain.append(above)
        for level, link in enumerate(chain):
            bodies[numbers[link]], heights[numbers[link]] = body, ROW * (level - len(chain) // 2)
    return bodies, heights
