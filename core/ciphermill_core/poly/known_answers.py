"""A backend's ring product against plain integers."""

from ciphermill_core.backends.interface import Backend
from ciphermill_core.control import Control
from ciphermill_core.errors import BackendFaultError
from ciphermill_core.ring import limbs

_Q = 2**70 - 35
# A ring smaller than any transform, and one long enough for every vector path.
_SIZES = (4, 128)


def check_poly(backend: Backend) -> None:
    for size in _SIZES:
        a, b = ([pow(base, 100 + i, _Q) for i in range(size)] for base in (3, 5))
        expected = [
            sum(x * b[k - i] * (-1 if i > k else 1) for i, x in enumerate(a)) % _Q
            for k in range(size)
        ]
        operands = limbs.from_integers(a, _Q), limbs.from_integers(b, _Q)
        if limbs.to_integers(backend.ring_product(*operands, size, _Q, Control())) != expected:
            raise BackendFaultError(
                f"{backend.name} failed its known-answer test of a polynomial product"
            )
