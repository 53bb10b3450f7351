"""`Local`, whose methods are the same flows as `Client`'s."""

from types import TracebackType

from ciphermill import _bits, _polynomials
from ciphermill._flows import blocking, publish
from ciphermill._local.executor import InProcess
from ciphermill._sessions import Sessions


@publish
class Local(Sessions, InProcess):
    """`Client`'s sessions and arithmetic, computed in this process with no service.

    Several threads may share one; their jobs take turns. Ctrl-C stops a job.
    """

    encrypt_bits = blocking(_bits.encrypt_bits)
    evaluate_bits = blocking(_bits.evaluate_bits)
    multiply_integers = blocking(_bits.multiply_integers)
    multiply_polynomials = blocking(_polynomials.multiply_polynomials)

    def __enter__(self) -> "Local":
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self.close()
