"""Times in bins that are 2% wide, so that percentiles come from counts."""

import math
from collections.abc import Mapping

_RATIO = 1.02
_LEAST_S = 1e-6


def time_bin(seconds: float) -> int:
    return round(math.log(max(seconds, _LEAST_S), _RATIO))


def percentile(counts: Mapping[int, int], share: float) -> float | None:
    """The nearest-rank percentile, within 1%."""
    rank = math.ceil(share * sum(counts.values()))
    for index in sorted(counts):
        rank -= counts[index]
        if rank <= 0:
            return _RATIO**index
    return None
