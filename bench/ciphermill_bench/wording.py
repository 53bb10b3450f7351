"""Figures and verdicts in words, for the terminal and the docs alike."""

from ciphermill_bench.report import Figure, Host, Verdict
from ciphermill_bench.targets import label

_SCALES = {
    "s": ((1, "s"), (1e-3, "ms"), (1e-6, "µs")),
    "bytes": ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")),
}
# Above this load average for each core, other work takes a visible part of every time.
_BUSY = 0.75


def amount(value: float, unit: str) -> str:
    """Three significant digits, or all those before the point."""
    if unit in _SCALES:
        scales = _SCALES[unit]
        scale, unit = next((pair for pair in scales if abs(value) >= pair[0]), scales[-1])
        value /= scale
    digits = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{digits}×" if unit == "×" else f"{digits} {unit}"


def subject(figure: Figure) -> str:
    name = label(figure.contender, figure.threads)
    return name if figure.quantity == "time" else f"{name}: {figure.quantity}"


def spread(figure: Figure) -> str:
    """Half the distance between the quartiles, as a share of the median."""
    if figure.low == figure.high or figure.median <= 0:
        return ""
    return f"±{(figure.high - figure.low) / 2 / figure.median:.0%}"


def goal(verdict: Verdict) -> str:
    return f"{verdict.bound} {amount(verdict.goal, verdict.unit)}"


def found(verdict: Verdict) -> str:
    """A miss is never rounded to its goal."""
    if verdict.value is None:
        return ""
    text = amount(verdict.value, verdict.unit)
    if not verdict.met and text == amount(verdict.goal, verdict.unit):
        return f"just {'under' if verdict.value < verdict.goal else 'over'} {text}"
    return text


def outcome(verdict: Verdict) -> str:
    return {True: "met", False: "missed", None: "not measured"}[verdict.met]


def cautions(host: Host) -> list[str]:
    busy = f"The load average was {host.load:.1f}: other work distorted these figures."
    return [busy] if host.load > _BUSY * host.cores else []


def machine(host: Host) -> str:
    memory = amount(host.memory_bytes, "bytes")
    return f"{host.processor}, {host.cores} cores, {memory}, {host.system}"
