"""Quantities in words."""

_SCALES = {
    "s": ((1, "s"), (1e-3, "ms"), (1e-6, "µs")),
    "bytes": ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")),
}


def amount(value: float, unit: str) -> str:
    """Three significant digits, or all those before the point."""
    if unit in _SCALES:
        scales = _SCALES[unit]
        scale, unit = next((pair for pair in scales if abs(value) >= pair[0]), scales[-1])
        value /= scale
    digits = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{digits}×" if unit == "×" else f"{digits} {unit}"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def on_threads(contender: str, threads: int | None) -> str:
    return contender if threads is None else f"{contender} on {plural(threads, 'thread')}"
