"""The exact division of spectra by a prime p, in key switching and in going down a level.

x − δ is a multiple of p for δ = r + w·k, where r is a remainder modulo p.

- Without t, r = (x + half) mod p, k = 1 and w = −half, so the quotient is rounded to nearest.
- With t, r = x mod p, k = −r/p mod t and w = p, so δ is also a multiple of t.
"""

from collections.abc import Sequence

from ciphermill_overlay.isa import STEP_BITS, Space
from ciphermill_overlay.profiles import Profile
from ciphermill_overlay.programs import conversion, tables
from ciphermill_overlay.programs.linear import filled
from ciphermill_overlay.programs.machine import Machine
from ciphermill_overlay.programs.places import Tile, Vector
from ciphermill_overlay.programs.products import Mixture


def takes(profile: Profile, t: int) -> bool:
    """Whether the lanes can find k: with t as their modulus, or for a small t in fixed point."""
    return _is_modulus(profile, t) or t <= largest_small_t(profile)


def largest_small_t(profile: Profile) -> int:
    """A power of two up to which `_multiply_in_fixed_point` is exact."""

    def is_exact(t: int) -> bool:
        bound = 4 * (t + (profile.radix >> profile.kept_bits)) ** 2
        return bound * t < profile.radix and bound < _widest_prime(profile)

    return max(filter(is_exact, (1 << bits for bits in range(profile.kept_bits))))


def excess(m: Machine, p: int, t: int | None, x: Vector, scale: int) -> Mixture:
    """δ, for a polynomial that is scale·x modulo p. `x` is replaced by r."""
    [multiples] = m.vectors(Space.WORK, 1, x.rows)
    for window in conversion.windows(m, x.rows, 4):
        tile = m.data.take(4 * window.rows, 1)
        planes = rest, ones, _, k = tile.split(4)
        m.load(rest, x, window)
        if t is None:
            k = filled(m, ones, 1)
            m.combine(rest, [rest, ones], [scale, p // 2], p)
        else:
            m.combine(rest, [rest], [scale], p)
            if _is_modulus(m.profile, t):
                m.combine(k, [rest], [-pow(p, -1, t)], t)
            else:
                _multiply_in_fixed_point(m, planes, -pow(p, -1, t) % t, t)
        m.store(rest, x, window)
        m.store(k, multiples, window)
        m.data.free(tile)
    return Mixture([x, multiples], [-(p // 2) if t is None else p])


def _multiply_in_fixed_point(m: Machine, planes: Sequence[Tile], c: int, t: int) -> None:
    """Set the last of four planes to c·r mod t, where r is the first.

    d is a multiple of t. With g ≈ r/d, y = c·(r − d·g) + t·d is congruent to c·r, and lies between
    0 and 2·t·d. Then ⌊y/t⌋ is z/2d rounded, for z = (2y − t + 1)·d/t. That is at least 1/2t from a
    tie, and the lanes err by at most z/2R, which is less since z < 4d² < R/t. All these numbers
    are below the widest prime, so arithmetic modulo that gives them exactly.
    """
    _, ones, g, last = planes
    d, prime = _long_divisor(m.profile, t), _widest_prime(m.profile)
    filled(m, ones, 1)
    m.round_fractions(g, planes[:1], [d])
    y = [c, t * d, -c * d]
    z = [2 * y[0], 2 * y[1] - t + 1, 2 * y[2]]
    m.combine(last, planes[:3], [weight * (d // t) for weight in z], prime)
    m.round_fractions(last, [last], [2 * d])
    m.combine(last, planes, [*y, -t], prime)


def _is_modulus(profile: Profile, t: int) -> bool:
    return t % (1 << STEP_BITS) == 1 and t.bit_length() <= profile.prime_bits


def _long_divisor(profile: Profile, t: int) -> int:
    """The least multiple d of t for which R/d fits a word."""
    return ((profile.radix >> profile.kept_bits) // t + 1) * t


def _widest_prime(profile: Profile) -> int:
    return tables.basis(profile, 1, 1)[0]
