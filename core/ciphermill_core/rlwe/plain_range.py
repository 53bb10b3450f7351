"""Which integers come back from encryption as they were given, read with a sign or without."""

from collections.abc import Sequence


def range_warning(values: Sequence[int], t: int) -> str | None:
    """What to tell the caller, if a value is outside −t/2 to t − 1."""
    lowest = -(t // 2)
    if not values or (min(values) >= lowest and max(values) < t):
        return None
    first, *others = (value for value in values if not lowest <= value < t)
    shown = first if first.bit_length() <= 128 else f"an integer of {first.bit_length()} bits"
    rest = f"; {len(others)} more of the values are outside it too" if others else ""
    return (
        f"{shown} is outside {lowest} to {t - 1}, the range of t = {t}, and becomes "
        f"{first % t}{rest}"
    )
