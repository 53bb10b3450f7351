"""How `Client` and `Local` start work under one key set."""

from typing import Any

from ciphermill._executor import Executor
from ciphermill._rlwe.session import BgvSession, CkksSession, FvSession


class Sessions(Executor):
    def fv(
        self,
        context: Any,
        relin_keys: Any = None,
        galois_keys: Any = None,
        *,
        backend: str = "auto",
        profile: str | None = None,
    ) -> FvSession:
        """Start FV work under one key set.

        `context` is `FvKeys`, seal-python's context or parameters, a TenSEAL context, a Pyfhel
        object, or any of these saved, as bytes or a path. Only its public parts are ever sent.
        The keys are for contexts that do not hold them.
        """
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
        """Start BGV work under one key set, as `fv` does. Its handles manage their levels."""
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
        """Start CKKS work under one key set, as `fv` does. Its handles manage scales and levels.

        TenSEAL's results come back at their inputs' scale, which may take a level. Without
        `exact_scale` it never does: the scale is overwritten as in TenSEAL, with a warning.
        """
        return CkksSession(self, context, relin_keys, galois_keys, backend, profile, exact_scale)
