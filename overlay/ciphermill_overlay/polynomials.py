"""Products of polynomials modulo x^size + 1 and any q."""

import numpy as np

from ciphermill_core.backends.gmp import kronecker
from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.ring import limbs
from ciphermill_overlay.integer_engine import OverlayIntegerEngine
from ciphermill_overlay.programs import polynomials
from ciphermill_overlay.programs.places import ceil_div
from ciphermill_overlay.routine_cache import written
from ciphermill_overlay.runner import Runner

# Work by residues grows with the square of q's length, and so does what it holds in memory.
# Past either limit, the device multiplies two long integers and the host reduces modulo q.
_MAX_WORDS, _MAX_BYTES = 16, 48 << 20


def ring_product(runner: Runner, a: Words, b: Words, size: int, q: int, control: Control) -> Words:
    profile = runner.profile
    words = ceil_div((q - 1).bit_length(), profile.digit_bits)
    if words > _MAX_WORDS or size * (words + 3) ** 2 * profile.word.itemsize > _MAX_BYTES:
        return _by_integers(runner, a, b, size, q, control)

    # A ring smaller than two rows is the subring of the powers of x^spacing.
    n = max(size, 2 * profile.lanes)
    spacing, rows = n // size, n // profile.lanes
    planes = np.zeros((2, words, n), profile.word)
    for plane, operand in zip(planes, (a, b), strict=True):
        plane[:, : len(operand) * spacing : spacing] = operand.view(profile.digit)[:, :words].T
    digits = runner.run(written(polynomials.product, profile, rows, words, q), [planes], control)

    primes = polynomials.bases(profile, n, q).remainder
    spaced = np.zeros((len(digits), len(primes)), profile.word)
    spaced[:, 0] = digits
    join = written(polynomials.join, profile, primes, rows)
    whole = runner.run(join, [spaced], control).reshape(n, -1)
    result = np.zeros((size, limbs.count(q)), np.uint64)
    result.view(profile.digit)[:, :words] = whole[::spacing, :words]
    return result


def _by_integers(runner: Runner, a: Words, b: Words, size: int, q: int, control: Control) -> Words:
    bound = min(len(a), len(b)) * q * q
    width = kronecker.width_for(bound)
    x, y = kronecker.pack_words(a, width), kronecker.pack_words(b, width)
    product = OverlayIntegerEngine(runner).product(x, y, control)
    return limbs.from_integers(kronecker.unpack_offset(product, size, width, bound), q)
