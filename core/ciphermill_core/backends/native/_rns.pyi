def instruction_sets() -> list[str]:
    """The paths that this processor runs, slowest first."""

def choose_instruction_set() -> str:
    """The path that `CIPHERMILL_SIMD` names, or else the fastest."""
