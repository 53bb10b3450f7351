"""Products of polynomials modulo any q, as one product of long integers."""

from ciphermill_core.backends.fv_engine import Words
from ciphermill_core.backends.gmp import kronecker
from ciphermill_core.control import Control
from ciphermill_core.poly import limbs
from ciphermill_overlay.integer_engine import OverlayIntegerEngine
from ciphermill_overlay.runner import Runner


def ring_product(runner: Runner, a: Words, b: Words, size: int, q: int, control: Control) -> Words:
    bound = min(len(a), len(b)) * q * q
    width = kronecker.width_for(bound)
    x, y = kronecker.pack_words(a, width), kronecker.pack_words(b, width)
    product = OverlayIntegerEngine(runner).product(x, y, control)
    return limbs.from_integers(kronecker.unpack_offset(product, size, width, bound), q)
