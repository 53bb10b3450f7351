"""The steps that need no transform. Operands and results have shape (parts, level, n)."""

from collections.abc import Sequence

import numpy as np

from ciphermill_core.ring.params import RingParams
from ciphermill_overlay.isa import Space
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.programs import conversion
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.programs.places import Tile, Vector
from ciphermill_overlay.routine import Routine


def polynomials(m: Machine, space: Space, parts: int, level: int, n: int) -> list[list[Vector]]:
    """The next value of a space: for each part, a vector for each prime."""
    return [m.vectors(space, level, n // m.profile.lanes) for _ in range(parts)]


def filled(m: Machine, tile: Tile, word: int) -> Tile:
    return m.table(tile, np.full(m.profile.lanes, word, np.uint64), repeat=True)


def weighted_sum(
    profile: Profile, ring: RingParams, level: int, terms: Sequence[tuple[int, int]]
) -> Routine:
    """One or two operands, each given by its parts and its weight. Missing parts count as zeros."""
    m = Machine(profile)
    operands = [polynomials(m, Space.INPUT, parts, level, ring.n) for parts, _ in terms]
    results = polynomials(m, Space.OUTPUT, max(map(len, operands)), level, ring.n)
    for part, result in enumerate(results):
        present = [k for k, operand in enumerate(operands) if part < len(operand)]
        weights = [terms[k][1] for k in present]
        for i, prime in enumerate(ring.primes[:level]):
            for window in conversion.windows(m, result[i].rows, len(present)):
                sources = (operands[k][part][i] for k in present)
                tiles = [m.load(m.data.take(window.rows), source, window) for source in sources]
                m.store(m.combine(tiles[0], tiles, weights, prime), result[i], window)
                m.data.free(*tiles)
    return m.finish()


def switch_down(profile: Profile, ring: RingParams, level: int, parts: int) -> Routine:
    """Divide coefficients by the last prime p: (x + half − r) / p, where r = (x + half) mod p."""
    m = Machine(profile)
    *primes, last = ring.primes[:level]
    sources = polynomials(m, Space.INPUT, parts, level, ring.n)
    results = polynomials(m, Space.OUTPUT, parts, level - 1, ring.n)
    windows = conversion.windows(m, ring.n // profile.lanes, 3)
    halves = filled(m, m.data.take(windows[0].rows), last // 2)
    for source, result in zip(sources, results, strict=True):
        for window in windows:
            rest = m.load(m.data.take(window.rows), source[-1], window)
            m.combine(rest, [halves], [1], last, rest)
            for i, prime in enumerate(primes):
                inverse = pow(last, -1, prime)
                tile = m.load(m.data.take(window.rows), source[i], window)
                m.combine(tile, [tile, rest], [inverse, -inverse], prime)
                m.store(m.combine(tile, [halves], [inverse], prime, tile), result[i], window)
                m.data.free(tile)
            m.data.free(rest)
    return m.finish()


def with_constant(
    profile: Profile, ring: RingParams, level: int, parts: int, adds: bool
) -> Routine:
    """Multiply by a constant or, if it `adds`, add one to every word of the first part.

    INPUT is the value, and then for each prime a row that is filled with R times the constant.
    """
    m = Machine(profile)
    sources = polynomials(m, Space.INPUT, parts, level, ring.n)
    [rows] = m.vectors(Space.INPUT, 1, level)
    results = polynomials(m, Space.OUTPUT, parts, level, ring.n)
    constants = m.load(m.factors.take(level), rows).split(level)
    windows = conversion.windows(m, ring.n // profile.lanes, 2)
    ones = filled(m, m.data.take(windows[0].rows), 1) if adds else None
    for part, (source, result) in enumerate(zip(sources, results, strict=True)):
        for i, prime in enumerate(ring.primes[:level]):
            for window in windows:
                tile = m.load(m.data.take(window.rows), source[i], window)
                if not ones:
                    m.multiply(tile, [tile], [constants[i]], prime)
                elif part == 0:
                    m.multiply(tile, [ones], [constants[i]], prime, tile)
                m.store(tile, result[i], window)
                m.data.free(tile)
    return m.finish()


def drop(profile: Profile, ring: RingParams, level: int, parts: int, kept: int) -> Routine:
    """Keep the residues of the first `kept` primes."""
    m = Machine(profile)
    for source in polynomials(m, Space.INPUT, parts, level, ring.n):
        for vector in source[:kept]:
            [result] = m.vectors(Space.OUTPUT, 1, vector.rows)
            for window in conversion.windows(m, vector.rows, 1):
                tile = m.load(m.data.take(window.rows), vector, window)
                m.store(tile, result, window)
                m.data.free(tile)
    return m.finish()
