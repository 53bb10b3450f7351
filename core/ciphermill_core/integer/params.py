"""The published parameter sets of the two schemes."""

from dataclasses import dataclass
from typing import ClassVar, TypeAlias

from ciphermill_core.errors import BadInputError

SIZES = ("toy", "small", "medium", "large")

# The squashed secret key is θ boxes of bits, with one bit set in each.
BOXES = 15
# A wrong result of n bits is a multiple of at most n/60 of the 2^54 primes of this size.
CHECK_PRIME_BITS = 61


@dataclass(frozen=True)
class _Sizes:
    name: str
    security_bits: int  # λ
    rho: int  # bits of noise in the public key
    eta: int  # bits of the secret p
    gamma: int  # bits of x_0 and of a ciphertext
    alpha: int  # bits of the random multipliers

    @property
    def correction_bits(self) -> int:
        """δ = (χ mod p) + ξ·p − r is below 2^(λ+η) + 2^(ρ+1)."""
        return self.security_bits + self.eta + 1


@dataclass(frozen=True)
class CntParams(_Sizes):
    """Coron, Naccache and Tibouchi. A key's elements are τ zeros, then Θ secret bits."""

    scheme: ClassVar[str] = "cnt"

    tau: int
    secret_bits: int  # Θ

    @property
    def elements(self) -> int:
        return self.tau + self.secret_bits

    @property
    def mask_bits(self) -> int:
        """The size of an encryption's own noise r."""
        return self.alpha + self.rho + self.tau.bit_length()

    @property
    def box_size(self) -> int:
        return self.secret_bits // BOXES

    @property
    def kappa(self) -> int:
        """Bits after the point in each y_i."""
        return self.gamma + 63


@dataclass(frozen=True)
class CmntParams(_Sizes):
    """Coron, Mandal, Naccache and Tibouchi. A key's elements are β x_i0, then β x_j1."""

    scheme: ClassVar[str] = "cmnt"

    beta: int

    @property
    def elements(self) -> int:
        return 2 * self.beta

    @property
    def mask_bits(self) -> int:
        """The size of an encryption's own noise r."""
        return 4 * self.alpha


Params: TypeAlias = CntParams | CmntParams

CNT = {
    "toy": CntParams("toy", 42, 26, 988, 147_456, 936, 158, 150),
    "small": CntParams("small", 52, 41, 1558, 843_033, 1476, 572, 555),
    "medium": CntParams("medium", 62, 56, 2128, 4_251_866, 2016, 2110, 2070),
    "large": CntParams("large", 72, 71, 2698, 19_575_950, 2556, 7659, 7965),
}
CMNT = {
    "toy": CmntParams("toy", 42, 16, 1088, 160_000, 42, 12),
    "small": CmntParams("small", 52, 24, 1632, 860_000, 52, 23),
    "medium": CmntParams("medium", 62, 32, 2176, 4_200_000, 62, 44),
    "large": CmntParams("large", 72, 39, 2652, 19_000_000, 72, 88),
}


def named_params(scheme: str, name: str) -> Params:
    if scheme not in ("cnt", "cmnt"):
        raise BadInputError("unknown-params", f"the integer schemes are cnt and cmnt, not {scheme}")
    if name not in SIZES:
        raise BadInputError(
            "unknown-params", f"{scheme} has the parameter sets {', '.join(SIZES)}, not {name!r}"
        )
    return CNT[name] if scheme == "cnt" else CMNT[name]


def security_warning(params: Params, *, low_weight: bool = False) -> str:
    """What a job or a new key should tell its user."""
    warning = (
        f"{params.scheme.upper()} {params.name} is rated at {params.security_bits} bits of "
        "security, which is research strength"
    )
    if low_weight:
        warning += "; low-weight multipliers have less entropy than the scheme's proof assumes"
    return warning
