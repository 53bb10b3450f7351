"""What a job says of its outputs' noise: FV's and BGV's budget, or CKKS's precision."""

import math

from ciphermill_core.evaluator.run import JobWarning
from ciphermill_core.rlwe.params import RlweParams

# With fewer bits than this, an error may be a sixteenth of a value of 1.
_LEAST_PRECISION_BITS = 4


def metric(params: RlweParams) -> str:
    return "precision_bits" if params.scheme == "ckks" else "noise_budget_bits"


def least_bits(params: RlweParams) -> float:
    """An estimate below this gets a warning."""
    return _LEAST_PRECISION_BITS if params.scheme == "ckks" else 0


def warning(params: RlweParams, bits: float, output: str) -> JobWarning:
    """For an output whose estimate is below `least_bits`."""
    if params.scheme == "ckks":
        detail = (
            f"{output} is imprecise: its estimated error is up to 2^{math.ceil(-bits)}. Use a "
            "larger scale, with primes of its size"
        )
        return JobWarning(code="low-precision", detail=detail)
    detail = (
        f"{output} is unlikely to decrypt: its estimated noise is {math.ceil(-bits)} bits too "
        "large. Use a larger q, a smaller t or fewer products in a row"
    )
    return JobWarning(code="noise-budget", detail=detail)


def headroom_bits(params: RlweParams, level: int, scale: float) -> float:
    """A CKKS ciphertext holds values up to 2 to this power, and larger ones wrap round."""
    return math.log2(params.modulus(level)) - 1 - math.log2(scale)


def headroom_warning(bits: float, output: str) -> JobWarning:
    detail = (
        f"{output} has room only for values within ±{2**bits:.3g}, since its scale takes up all "
        "its primes. Rescale sooner, or use more primes"
    )
    return JobWarning(code="low-headroom", detail=detail)
