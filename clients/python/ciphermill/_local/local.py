"""`Local`, whose methods are the same flows as `Client`'s."""

from types import TracebackType
from typing import Any

from ciphermill import _bits, _polynomials
from ciphermill._flows import blocking, publish
from ciphermill._local.executor import InProcess
from ciphermill._rlwe.session import BgvSession, CkksSession, FvSession


@publish
class Local(InProcess):
    """`Client`'s sessions and arithmetic, computed in this process with no service.

    Several threads may share one; their jobs take turns. Ctrl-C stops a job.
    """

    encrypt_bits = blocking(_bits.encrypt_bits)
    evaluate_bits = blocking(_bits.evaluate_bits)
    multiply_integers = blocking(_bits.multiply_integers)
    multiply_polynomials = blocking(_polynomials.multiply_polynomials)

    def fv(
        self,
        context: Any,
        relin_keys: Any = None,
        galois_keys: Any = None,
        *,
        backend: str = "auto",
        profile: str | None = None,
    ) -> FvSession:
        """Start FV work under one key set, as `Client.fv` does."""
        return FvSession(self, context, relin_keys, galois_keys, backend, profile)

    def bgv(
        self,
        context: Any,
        relin_keys: Any = None,
        galois_keys: Any = None,
        *,
        backend: str = "auto",
        profile: str | None = None,
    ) -> BgvSession:
        """Start BGV work under one key set, as `Client.bgv` does."""
        return BgvSession(self, context, relin_keys, galois_keys, backend, profile)

    def ckks(
        self,
        context: Any,
        relin_keys: Any = None,
        galois_keys: Any = None,
        *,
        backend: str = "auto",
        profile: str | None = None,
        exact_scale: bool = True,
    ) -> CkksSession:
        """Start CKKS work under one key set, as `Client.ckks` does."""
        return CkksSession(self, context, relin_keys, galois_keys, backend, profile, exact_scale)

    def __enter__(self) -> "Local":
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self.close()
